// The calls of Session that change a variable's form.

#include <mutex>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/arena/cuda/device.h"
#include "tensorstow/base/file.h"
#include "tensorstow/varmgr/convert.h"
#include "tensorstow/varmgr/host_value.h"
#include "tensorstow/varmgr/scratch.h"
#include "tensorstow/varmgr/session.h"
#include "tensorstow/varmgr/session_state.h"

namespace tensorstow {
namespace {

using varmgr::HostValue;
using varmgr::Named;
using varmgr::Record;

// `occupant` is the copy that has the form which `current` is to take.
absl::Status CheckVacant(const Variable& occupant, const Variable& current) {
  if (!occupant || occupant == current) return absl::OkStatus();
  return absl::AlreadyExistsError(
      absl::StrCat(Named(current.name()), " has another copy as ",
                   ToString(occupant.descriptor())));
}

// `road` leads from `source`'s original form to `target`'s.
absl::Status Fill(const Variable& target, const Variable& source,
                  const Road& road) {
  ABSL_ASSIGN_OR_RETURN(const HostValue value, HostValue::Of(source));
  if (target.host_accessible() && target.stored_as_original()) {
    return ConvertData(road, value.bytes,
                       {static_cast<std::byte*>(target.data()), target.size()});
  }
  ABSL_ASSIGN_OR_RETURN(const varmgr::Scratch converted,
                        varmgr::Scratch::Allocate(target.original_size()));
  ABSL_RETURN_IF_ERROR(ConvertData(road, value.bytes, converted.bytes()));
  return target.Write(converted.bytes());
}

// A copy to a device can fail halfway, so the old value is kept meanwhile.
absl::Status Refill(const Variable& target, const Variable& source,
                    const Road& road) {
  if (target.host_accessible()) return Fill(target, source, road);
  ABSL_ASSIGN_OR_RETURN(const varmgr::Scratch old,
                        varmgr::Scratch::Allocate(target.size()));
  ABSL_RETURN_IF_ERROR(target.ReadStored(0, old.bytes()));
  absl::Status filled = Fill(target, source, road);
  if (!filled.ok()) Insist([&] { return target.WriteStored(0, old.bytes()); });
  return filled;
}

}  // namespace

absl::StatusOr<Variable> Session::Relabel(std::string_view name,
                                          const Descriptor& descriptor) {
  State::Change change(*state_, name);
  ABSL_ASSIGN_OR_RETURN(Variable current, change.Current());
  if (current.descriptor() == descriptor) return current;
  ABSL_ASSIGN_OR_RETURN(Road road, current.road() != nullptr
                                       ? *current.road()
                                       : Road::From(current.descriptor()));
  const absl::Status valid =
      road.Append({RoadStep::Kind::kRelabel, current.descriptor(), descriptor});
  if (!valid.ok()) return InFile(Named(name), valid);
  ABSL_RETURN_IF_ERROR(CheckVacant(change.CopyOf(descriptor), current));

  Record record = current.record();
  record.descriptor = descriptor;
  if (record.road) record.road = std::make_shared<Road>(std::move(road));
  ABSL_RETURN_IF_ERROR(change.Lock());
  return change.Publish(std::move(record), current);
}

absl::StatusOr<Variable> Session::Convert(std::string_view name,
                                          const Road& road,
                                          std::optional<GraphId> graph) {
  State::Change change(*state_, name);
  ABSL_ASSIGN_OR_RETURN(Variable current, change.Current());
  if (current.road() != nullptr && *current.road() == road) return current;
  if (change.before().history.converted && !road.steps().empty()) {
    return absl::FailedPreconditionError(absl::StrCat(
        Named(name), " was converted already, and changes form only once"));
  }
  if (road.from() != current.descriptor()) {
    return absl::InvalidArgumentError(
        absl::StrCat(Named(name), " is ", ToString(current.descriptor()),
                     ", and the road starts at ", ToString(road.from())));
  }
  if (road.steps().empty()) return current;
  ABSL_RETURN_IF_ERROR(CheckVacant(change.CopyOf(road.to()), current));

  Record record = current.record();
  record.descriptor = road.to();
  record.size = *ByteSize(road.to());
  record.road = std::make_shared<Road>(road);
  record.logical_address = 0;
  if (current.has_memory() && road.moves_data()) {
    record.charge = nullptr;
    ABSL_RETURN_IF_ERROR(state_->GiveMemory(record, /*zero=*/false));
    ABSL_ASSIGN_OR_RETURN(const HostValue value, HostValue::Of(current));
    ABSL_RETURN_IF_ERROR(Variable(record).Write(value.bytes));
  }

  ABSL_RETURN_IF_ERROR(change.Lock());
  if (!current.has_memory()) {
    // With no data to move, the two forms are never charged together.
    ABSL_RETURN_IF_ERROR(state_->CheckAddresses(record, 1));
    ABSL_RETURN_IF_ERROR(record.charge->Resize(name, record.size));
  }
  ABSL_ASSIGN_OR_RETURN(Variable converted,
                        change.Publish(std::move(record), current));
  change.after().history.changed_by = graph;
  change.after().history.converted = true;
  return converted;
}

absl::StatusOr<Variable> Session::Derive(std::string_view name,
                                         std::string_view source, Dtype type) {
  if (name == source) {
    return absl::InvalidArgumentError(
        absl::StrCat(Named(name), " cannot be derived from itself"));
  }
  ABSL_ASSIGN_OR_RETURN(const Variable master, Get(source));
  State::Change change(*state_, name);
  ABSL_ASSIGN_OR_RETURN(Road road, Road::From(master.original()));
  ABSL_RETURN_IF_ERROR(road.Cast(type));
  ABSL_ASSIGN_OR_RETURN(Record record,
                        State::Describe(name, road.to(), master.kind()));
  Variable old = change.Current().value_or(Variable());
  if (old) {
    const auto& earlier = change.before().derived_from;
    if (old.original() != road.to() || (earlier && *earlier != source)) {
      return absl::AlreadyExistsError(absl::StrCat(
          Named(name), " exists already, as ", ToString(old.original()),
          earlier ? " from " + Named(*earlier) : ""));
    }
    if (earlier && old.has_memory()) return old;
    record = old.record();
  }
  if (record.memory == nullptr) {
    ABSL_RETURN_IF_ERROR(state_->GiveMemory(record, /*zero=*/false));
    ABSL_RETURN_IF_ERROR(Fill(Variable(record), master, road));
  } else {
    ABSL_RETURN_IF_ERROR(Refill(old, master, road));
  }

  ABSL_RETURN_IF_ERROR(change.Lock());
  ABSL_ASSIGN_OR_RETURN(Variable derived,
                        change.Publish(std::move(record), old));
  change.after().derived_from = source;
  return derived;
}

absl::StatusOr<VariableHistory> Session::History(std::string_view name) const {
  const std::lock_guard lock(state_->mutex);
  ABSL_RETURN_IF_ERROR(state_->CheckOpen());
  const auto* entry = state_->variables.EntryOf(name);
  if (entry == nullptr) return NoSuchVariable(name);
  return entry->history;
}

}  // namespace tensorstow
