#include "tensorstow/varmgr/session.h"

#include <algorithm>
#include <array>
#include <bit>
#include <mutex>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tensorstow/varmgr/session_state.h"

namespace tensorstow {

using varmgr::Named;
using varmgr::Record;

static_assert(Session::kLogicalBase == varmgr::LogicalSpace::kBase);

Session::Session(const SessionOptions& options, int64_t id)
    : state_(std::make_unique<State>(options, id)) {}

Session::~Session() { Close(); }

int64_t Session::id() const { return state_->id; }
int Session::device_id() const { return state_->options.device_id.value_or(0); }
int64_t Session::job_id() const { return state_->options.job_id.value_or(0); }
int Session::version() const { return state_->options.version.value_or(0); }

const std::shared_ptr<Budget>& Session::variable_budget() const {
  return state_->ledger->budget;
}

const std::shared_ptr<Budget>& Session::graph_budget() const {
  return state_->graph_budget;
}

uint64_t Session::used_bytes(MemoryKind kind) const {
  const int index = static_cast<int>(kind);
  return index < kMemoryKinds ? state_->ledger->used[index].load() : 0;
}

absl::StatusOr<std::shared_ptr<VariableMemory>> Session::Memory(
    MemoryKind kind) {
  return state_->Memory(kind);
}

void Session::Close() {
  {
    varmgr::Garbage garbage;
    const std::lock_guard lock(state_->mutex);
    state_->closed = true;
    state_->graphs = {};
    for (const Variable& variable : state_->variables.List(false)) {
      state_->variables.Set(variable.name(), {}, garbage);
    }
  }
  for (State::LazyMemory& lazy : state_->memories) {
    std::shared_ptr<VariableMemory> dropped;
    const std::lock_guard lock(lazy.mutex);
    dropped.swap(lazy.memory);
  }
}

absl::Status Session::CheckOpen() const { return state_->CheckOpen(); }

absl::StatusOr<Variable> Session::State::Place(
    std::string_view name, const Descriptor& descriptor,
    const AssignOptions& assign,
    absl::FunctionRef<absl::Status(Record&)> provide) {
  ABSL_ASSIGN_OR_RETURN(Record record, Describe(name, descriptor, assign.kind));
  Change change(*this, name);
  const Variable old = change.CopyOf(descriptor);
  if (old) {
    if (old.kind() != assign.kind) {
      return absl::AlreadyExistsError(
          absl::StrCat(Named(name), " exists already, in ",
                       MemoryKindName(old.kind()), " memory"));
    }
    record = old.record();
  } else {
    const Copies& copies = change.before().copies;
    // A new copy would hide the converted one, and so lose its value.
    const auto converted =
        std::ranges::find(copies, descriptor, &Variable::original);
    if (converted != copies.end()) {
      return absl::FailedPreconditionError(
          absl::StrCat(Named(name), " was converted from that form to ",
                       ToString(converted->descriptor())));
    }
    if (copies.size() == kMaxCopies) {
      return absl::ResourceExhaustedError(absl::StrCat(
          Named(name), " has ", kMaxCopies, " copies, which is the limit"));
    }
  }
  ABSL_RETURN_IF_ERROR(provide(record));

  ABSL_RETURN_IF_ERROR(change.Lock());
  Variable placed = old;
  if (old && old.record().memory == record.memory) {
    Copies copies = change.Without(old);
    copies.push_back(old);
    change.Set(copies);
  } else {
    ABSL_ASSIGN_OR_RETURN(placed, change.Publish(std::move(record), old));
  }
  std::optional<GraphId>& allocated_by = change.after().history.allocated_by;
  if (!allocated_by) allocated_by = assign.graph;
  return placed;
}

absl::StatusOr<uint64_t> Session::Declare(std::string_view name,
                                          const Descriptor& descriptor,
                                          const AssignOptions& options) {
  const auto charge = [&](Record& record) {
    return record.memory ? absl::OkStatus() : state_->GiveCharge(record);
  };
  ABSL_ASSIGN_OR_RETURN(const Variable declared,
                        state_->Place(name, descriptor, options, charge));
  return declared.logical_address();
}

absl::StatusOr<Variable> Session::Assign(std::string_view name,
                                         const Descriptor& descriptor,
                                         const AssignOptions& options) {
  return state_->Place(name, descriptor, options, [&](Record& record) {
    return record.memory ? absl::OkStatus()
                         : state_->GiveMemory(record, options.zero);
  });
}

absl::StatusOr<Variable> Session::Bind(std::string_view name,
                                       const Descriptor& descriptor, void* data,
                                       uint64_t size,
                                       const AssignOptions& options,
                                       std::shared_ptr<void> owner) {
  const auto bind = [&](Record& record) -> absl::Status {
    if (record.memory != nullptr) {
      return absl::AlreadyExistsError(
          absl::StrCat(Named(name), " has memory already"));
    }
    if (record.size > (data == nullptr ? 0 : size)) {
      return absl::InvalidArgumentError(
          absl::StrFormat("%s needs %d bytes, and was given %d at %p",
                          Named(name), record.size, size, data));
    }
    ABSL_ASSIGN_OR_RETURN(record.memory, state_->Memory(options.kind));
    record.data = record.size == 0 ? nullptr : data;
    record.block = std::move(owner);
    record.charge = nullptr;
    return absl::OkStatus();
  };
  return state_->Place(name, descriptor, options, bind);
}

absl::StatusOr<Variable> Session::Stage(std::string_view name,
                                        const Descriptor& descriptor,
                                        MemoryKind kind) {
  ABSL_ASSIGN_OR_RETURN(Record record, State::Describe(name, descriptor, kind));
  if (const Variable declared = Find(name)) {
    if (declared.has_memory() || declared.original() != descriptor) {
      return absl::AlreadyExistsError(absl::StrCat(
          Named(name), " exists already, as ", ToString(declared.original())));
    }
    record = declared.record();
  }
  ABSL_RETURN_IF_ERROR(state_->GiveMemory(record, /*zero=*/false));
  return Variable(std::move(record));
}

absl::Status Session::Commit(std::span<const Variable> staged) {
  absl::flat_hash_set<std::string_view> names;
  names.reserve(staged.size());
  for (const Variable& variable : staged) {
    if (!variable || !variable.has_memory() ||
        variable.record().charge == nullptr ||
        &variable.record().charge->ledger() != state_->ledger.get()) {
      return absl::InvalidArgumentError(
          "only what this session has staged can be committed");
    }
    if (!names.insert(variable.name()).second) {
      return absl::InvalidArgumentError(
          absl::StrCat(Named(variable.name()), " is staged twice"));
    }
  }
  varmgr::Garbage garbage;
  std::unique_lock lock(state_->mutex);
  state_->change_ended.wait(lock, [&] {
    return std::ranges::none_of(state_->changing, [&](const std::string& name) {
      return names.contains(name);
    });
  });
  ABSL_RETURN_IF_ERROR(state_->CheckOpen());
  std::array<uint64_t, 65> of_size = {};
  for (const Variable& variable : staged) {
    ABSL_RETURN_IF_ERROR(state_->CheckAddresses(
        variable.record(), ++of_size[std::bit_width(variable.size())]));
    const Variable now = Find(variable.name());
    if (now ? now.has_memory() ||
                  now.logical_address() != variable.logical_address() ||
                  now.descriptor() != variable.descriptor()
            : variable.logical_address() != 0) {
      return absl::AbortedError(absl::StrCat(
          Named(variable.name()), " was changed by another call meanwhile"));
    }
  }
  for (const Variable& variable : staged) {
    Record record = variable.record();
    State::Copies copies = state_->variables.CopiesOf(variable.name());
    if (copies.empty()) {
      record.logical_address = state_->addresses.Take(record.size);
    } else {
      copies.pop_back();
    }
    copies.emplace_back(std::move(record));
    state_->Set(variable.name(), copies, garbage);
  }
  return absl::OkStatus();
}

Variable Session::Find(std::string_view name) const {
  return state_->variables.Find(name);
}

Variable Session::Find(std::string_view name, const Descriptor& stored) const {
  return state_->variables.Find(name, stored);
}

absl::StatusOr<Variable> Session::Get(std::string_view name) const {
  if (Variable found = Find(name)) return found;
  ABSL_RETURN_IF_ERROR(state_->CheckOpen());
  return NoSuchVariable(name);
}

std::vector<Variable> Session::List(bool every_copy) const {
  std::unique_lock lock(state_->mutex);
  std::vector<Variable> listed = state_->variables.List(every_copy);
  lock.unlock();
  std::ranges::stable_sort(listed, {}, &Variable::name);
  return listed;
}

absl::Status Session::Free(std::string_view name) {
  State::Change change(*state_, name);
  ABSL_RETURN_IF_ERROR(change.Current().status());
  ABSL_RETURN_IF_ERROR(change.Lock());
  change.Set({});
  return absl::OkStatus();
}

absl::Status Session::Free(std::string_view name, const Descriptor& stored) {
  State::Change change(*state_, name);
  ABSL_RETURN_IF_ERROR(change.Current().status());
  const Variable copy = change.CopyOf(stored);
  if (!copy) {
    return absl::NotFoundError(
        absl::StrCat(Named(name), " has no copy as ", ToString(stored)));
  }
  ABSL_RETURN_IF_ERROR(change.Lock());
  change.Set(change.Without(copy));
  return absl::OkStatus();
}

Variable Session::Locate(uint64_t logical_address) const {
  return state_->variables.Locate(logical_address);
}

absl::StatusOr<void*> Session::Translate(uint64_t logical_address,
                                         uint64_t size) const {
  const Variable variable = Locate(logical_address);
  if (!variable) {
    return absl::NotFoundError(absl::StrFormat(
        "no variable holds the logical address %#x", logical_address));
  }
  const uint64_t offset = logical_address - variable.logical_address();
  ABSL_RETURN_IF_ERROR(variable.CheckRange(offset, size));
  return static_cast<std::byte*>(variable.data()) + offset;
}

}  // namespace tensorstow
