// The calls of Session about graphs and their broadcasts.

#include <algorithm>
#include <cstring>
#include <mutex>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/base/size.h"
#include "tensorstow/varmgr/session.h"
#include "tensorstow/varmgr/session_state.h"
#include "tensorstow/varmgr/zero_fill.h"

namespace tensorstow {
namespace {

using varmgr::Named;

absl::Status CheckSizes(const BroadcastRecord& record,
                        const Variable& variable) {
  if (record.input_size == variable.size() &&
      record.output_size == variable.size()) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat(
      Named(variable.name()), " has ", variable.size(), " bytes, and ",
      Named(record.op, "op"), " has an input of ", record.input_size,
      " and an output of ", record.output_size));
}

absl::Status NeedsRebuilding(GraphId graph) {
  return absl::FailedPreconditionError(absl::StrCat(
      "graph ", graph, " needs rebuilding: one of its variables changed"));
}

}  // namespace

absl::Status Session::AddGraph(GraphId graph,
                               std::vector<std::string> variables) {
  const std::lock_guard lock(state_->mutex);
  ABSL_RETURN_IF_ERROR(state_->CheckOpen());
  return state_->graphs.Add(graph, std::move(variables));
}

absl::Status Session::RemoveGraph(GraphId graph) {
  const std::lock_guard lock(state_->mutex);
  ABSL_RETURN_IF_ERROR(state_->CheckOpen());
  return state_->graphs.Remove(graph);
}

bool Session::NeedsRebuild(GraphId graph) const {
  const std::lock_guard lock(state_->mutex);
  const auto found = state_->graphs.Get(graph);
  return found.ok() && (*found)->stale;
}

std::vector<GraphId> Session::GraphsToRebuild() const {
  const std::lock_guard lock(state_->mutex);
  return state_->graphs.Stale();
}

absl::Status Session::FinishBuild(GraphId graph) {
  const std::lock_guard lock(state_->mutex);
  ABSL_ASSIGN_OR_RETURN(auto* found, state_->GraphOf(graph));
  found->stale = false;
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Variable>> Session::State::VariablesOf(
    GraphId graph) {
  ABSL_ASSIGN_OR_RETURN(const auto* found, GraphOf(graph));
  if (found->stale) return NeedsRebuilding(graph);
  std::vector<Variable> used;
  used.reserve(found->variables.size());
  for (const std::string& name : found->variables) {
    const auto* entry = variables.EntryOf(name);
    if (entry == nullptr) return NoSuchVariable(name);
    used.push_back(entry->copies.back());
  }
  return used;
}

absl::StatusOr<std::vector<Variable>> Session::LoadGraph(GraphId graph) {
  // Another graph may be giving memory to the same variables.
  while (true) {
    std::unique_lock lock(state_->mutex);
    ABSL_ASSIGN_OR_RETURN(std::vector<Variable> used,
                          state_->VariablesOf(graph));
    if (std::ranges::all_of(used, &Variable::has_memory)) {
      for (const Variable& variable : used) {
        auto& history = state_->variables.EntryOf(variable.name())->history;
        if (!history.allocated_by) history.allocated_by = graph;
      }
      return used;
    }
    lock.unlock();
    ABSL_RETURN_IF_ERROR(varmgr::FillDeclared(*this, used));
  }
}

absl::Status Session::SetBroadcast(GraphId graph, BroadcastRecord record) {
  ABSL_ASSIGN_OR_RETURN(const Variable variable, Get(record.variable));
  ABSL_RETURN_IF_ERROR(CheckSizes(record, variable));
  if (record.input_index < 0 ||
      !CheckedAdd(std::max(record.input_offset, record.output_offset),
                  variable.size())) {
    return absl::InvalidArgumentError(absl::StrCat(
        Named(record.op, "op"), " has an impossible input index or offset"));
  }
  const std::lock_guard lock(state_->mutex);
  ABSL_ASSIGN_OR_RETURN(auto* found, state_->GraphOf(graph));
  if (!state_->graphs.Uses(graph, record.variable)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "graph ", graph, " does not use ", Named(record.variable)));
  }
  found->broadcasts[variable.name()] = std::move(record);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<BroadcastRecord>> Session::Broadcasts(
    GraphId graph) const {
  const std::lock_guard lock(state_->mutex);
  ABSL_ASSIGN_OR_RETURN(const auto* found, state_->GraphOf(graph));
  std::vector<BroadcastRecord> records;
  for (const auto& [name, record] : found->broadcasts) {
    records.push_back(record);
  }
  return records;
}

absl::Status Session::State::CopyBroadcast(GraphId graph, std::string_view name,
                                           const GraphBlock& block,
                                           bool to_input) {
  std::unique_lock lock(mutex);
  ABSL_ASSIGN_OR_RETURN(const auto* found, GraphOf(graph));
  const auto entry = found->broadcasts.find(name);
  if (entry == found->broadcasts.end()) {
    return absl::NotFoundError(
        absl::StrCat("graph ", graph, " has no broadcast of ", Named(name)));
  }
  const BroadcastRecord record = entry->second;
  const bool stale = found->stale;
  const Variable variable = variables.Find(name);
  lock.unlock();

  if (!variable) return NoSuchVariable(name);
  ABSL_RETURN_IF_ERROR(CheckSizes(record, variable));
  // Its buffers have the earlier form, which may be of the same size.
  if (stale) return NeedsRebuilding(graph);
  const uint64_t size = variable.size();
  ABSL_RETURN_IF_ERROR(variable.CheckRange(0, size));
  const uint64_t offset = to_input ? record.input_offset : record.output_offset;
  const uint64_t room = block.data == nullptr ? 0 : block.size;
  if (offset + size > room) {
    return absl::OutOfRangeError(
        absl::StrCat("the buffer of ", Named(record.op, "op"), " ends at ",
                     offset + size, ", and the graph's block at ", room));
  }
  if (size == 0) return absl::OkStatus();

  void* to = static_cast<std::byte*>(block.data) + offset;
  void* from = variable.data();
  if (!to_input) std::swap(to, from);
  std::shared_ptr<VariableMemory> copier = variable.record().memory;
  if (copier->host_accessible()) {
    ABSL_ASSIGN_OR_RETURN(copier, Memory(block.kind));
  }
  if (!copier->host_accessible()) return copier->Copy(to, from, size);
  std::memmove(to, from, size);
  return absl::OkStatus();
}

absl::Status Session::CopyToBroadcast(GraphId graph, std::string_view name,
                                      const GraphBlock& block) {
  return state_->CopyBroadcast(graph, name, block, /*to_input=*/true);
}

absl::Status Session::CopyFromBroadcast(GraphId graph, std::string_view name,
                                        const GraphBlock& block) {
  return state_->CopyBroadcast(graph, name, block, /*to_input=*/false);
}

}  // namespace tensorstow
