#include "tensorstow/varmgr/session_state.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/base/file.h"
#include "tensorstow/varmgr/arena_memory.h"
#include "tensorstow/varmgr/zero_fill.h"

namespace tensorstow {
namespace {

using varmgr::Named;

std::shared_ptr<Budget> MakeBudget(std::optional<uint64_t> limit,
                                   std::optional<uint64_t> device_bytes,
                                   int thirty_seconds) {
  return std::make_shared<Budget>(limit.value_or(
      device_bytes ? *device_bytes / 32 * thirty_seconds : Budget::kUnlimited));
}

absl::Status CheckKind(MemoryKind kind) {
  if (static_cast<int>(kind) < kMemoryKinds) return absl::OkStatus();
  return absl::InvalidArgumentError("the kind of memory is unknown");
}

}  // namespace

absl::Status NoSuchVariable(std::string_view name) {
  return absl::NotFoundError(absl::StrCat("there is no ", Named(name)));
}

Session::State::State(const SessionOptions& session_options, int64_t session_id)
    : id(session_id),
      options(session_options.Over(
          {.memory = DefaultMemories(session_options.device_id.value_or(0))})),
      ledger(std::make_shared<varmgr::Ledger>(
          MakeBudget(options.variable_budget, options.device_bytes, 5))),
      graph_budget(MakeBudget(options.graph_budget, options.device_bytes, 26)) {
}

absl::StatusOr<std::shared_ptr<VariableMemory>> Session::State::Memory(
    MemoryKind kind) {
  ABSL_RETURN_IF_ERROR(CheckKind(kind));
  LazyMemory& lazy = memories[static_cast<int>(kind)];
  const std::lock_guard lock(lazy.mutex);
  ABSL_RETURN_IF_ERROR(CheckOpen());
  if (lazy.memory == nullptr) {
    ABSL_ASSIGN_OR_RETURN(lazy.memory, options.memory(kind));
  }
  if (lazy.memory != nullptr) return lazy.memory;
  return absl::FailedPreconditionError(absl::StrCat(
      "the session was given no ", MemoryKindName(kind), " memory"));
}

absl::StatusOr<varmgr::Record> Session::State::Describe(
    std::string_view name, const Descriptor& descriptor, MemoryKind kind) {
  ABSL_RETURN_IF_ERROR(CheckKind(kind));
  if (name.size() > kMaxNameBytes) {
    return absl::InvalidArgumentError(absl::StrCat(
        Named(name), ": a name has at most ", kMaxNameBytes, " bytes"));
  }
  const absl::StatusOr<uint64_t> size = ByteSize(descriptor);
  if (!size.ok()) return InFile(Named(name), size.status());
  return Record{.spelling = {name.begin(), name.end()},
                .size = *size,
                .kind = kind,
                .descriptor = descriptor};
}

absl::Status Session::State::GiveCharge(Record& record) const {
  if (record.charge != nullptr) return absl::OkStatus();
  record.charge = std::make_shared<varmgr::Charge>(ledger, record.kind);
  return record.charge->Resize(record.name(), record.size);
}

absl::Status Session::State::GiveMemory(Record& record, bool zero) {
  ABSL_RETURN_IF_ERROR(GiveCharge(record));
  ABSL_ASSIGN_OR_RETURN(record.memory, Memory(record.kind));
  if (record.size == 0) return absl::OkStatus();
  const absl::StatusOr<void*> data =
      record.memory->Allocate(record.size, VariableAlignment(record.kind));
  if (!data.ok()) return InFile(Named(record.name()), data.status());
  record.data = *data;
  record.block = std::shared_ptr<void>(
      *data, [memory = record.memory, size = record.size](void* block) {
        memory->Free(block, size);
      });
  if (!zero) return absl::OkStatus();
  return varmgr::ZeroFill(record);
}

absl::Status Session::State::CheckOpen() const {
  if (!closed) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("session ", id, " is closed"));
}

absl::Status Session::State::CheckAddresses(const Record& record,
                                            uint64_t count) const {
  if (record.logical_address != 0 || addresses.HasRoom(record.size, count)) {
    return absl::OkStatus();
  }
  return absl::ResourceExhaustedError(absl::StrCat(
      "no logical address is left for the size of ", Named(record.name())));
}

absl::StatusOr<varmgr::GraphTable::Graph*> Session::State::GraphOf(
    GraphId graph) {
  ABSL_RETURN_IF_ERROR(CheckOpen());
  return graphs.Get(graph);
}

void Session::State::Set(std::string_view name, const Copies& copies,
                         varmgr::Garbage& garbage) {
  if (const auto* entry = variables.EntryOf(name)) {
    const Variable& old = entry->copies.back();
    if (copies.empty() ||
        copies.back().logical_address() != old.logical_address() ||
        copies.back().descriptor() != old.descriptor()) {
      graphs.MarkUsersStale(name);
    }
  }
  variables.Set(name, copies, garbage);
}

Session::State::Change::Change(State& state, std::string_view name)
    : state_(state), name_(name), lock_(state.mutex) {
  state_.change_ended.wait(
      lock_, [&] { return state_.changing.insert(name_).second; });
  if (const auto* entry = state_.variables.EntryOf(name_)) before_ = *entry;
  lock_.unlock();
}

Session::State::Change::~Change() {
  if (!lock_) lock_.lock();
  state_.changing.erase(name_);
  state_.change_ended.notify_all();
}

absl::StatusOr<Variable> Session::State::Change::Current() const {
  ABSL_RETURN_IF_ERROR(state_.CheckOpen());
  if (before_.copies.empty()) return NoSuchVariable(name_);
  return before_.copies.back();
}

Variable Session::State::Change::CopyOf(const Descriptor& stored) const {
  const auto found =
      std::ranges::find(before_.copies, stored, &Variable::descriptor);
  return found == before_.copies.end() ? Variable() : *found;
}

Session::State::Copies Session::State::Change::Without(
    const Variable& copy) const {
  Copies rest;
  std::ranges::remove_copy(before_.copies, std::back_inserter(rest), copy);
  return rest;
}

absl::Status Session::State::Change::Lock() {
  lock_.lock();
  absl::Status status = state_.CheckOpen();
  if (!status.ok()) lock_.unlock();
  return status;
}

absl::StatusOr<Variable> Session::State::Change::Publish(Record record,
                                                         const Variable& old) {
  if (absl::Status room = state_.CheckAddresses(record, 1); !room.ok()) {
    lock_.unlock();
    return room;
  }
  if (record.logical_address == 0) {
    record.logical_address = state_.addresses.Take(record.size);
  }
  Copies copies = Without(old);
  copies.emplace_back(std::move(record));
  Set(copies);
  return copies.back();
}

}  // namespace tensorstow
