#include "tensorstow/varmgr/graph_table.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace tensorstow::varmgr {

absl::Status GraphTable::Add(GraphId id, std::vector<std::string> variables) {
  if (graphs_.contains(id)) {
    return absl::AlreadyExistsError(
        absl::StrCat("graph ", id, " exists already"));
  }
  for (const std::string& variable : variables) users_[variable].insert(id);
  graphs_[id] = {std::move(variables)};
  return absl::OkStatus();
}

absl::Status GraphTable::Remove(GraphId id) {
  ABSL_ASSIGN_OR_RETURN(const Graph* graph, Get(id));
  for (const std::string& variable : graph->variables) {
    auto& users = users_[variable];
    users.erase(id);
    if (users.empty()) users_.erase(variable);
  }
  graphs_.erase(id);
  return absl::OkStatus();
}

absl::StatusOr<GraphTable::Graph*> GraphTable::Get(GraphId id) {
  const auto found = graphs_.find(id);
  if (found != graphs_.end()) return &found->second;
  return absl::NotFoundError(absl::StrCat("there is no graph ", id));
}

bool GraphTable::Uses(GraphId id, std::string_view variable) const {
  const auto users = users_.find(variable);
  return users != users_.end() && users->second.contains(id);
}

void GraphTable::MarkUsersStale(std::string_view variable) {
  const auto users = users_.find(variable);
  if (users == users_.end()) return;
  for (const GraphId id : users->second) graphs_[id].stale = true;
}

std::vector<GraphId> GraphTable::Stale() const {
  std::vector<GraphId> stale;
  for (const auto& [id, graph] : graphs_) {
    if (graph.stale) stale.push_back(id);
  }
  return stale;
}

}  // namespace tensorstow::varmgr
