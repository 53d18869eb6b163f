// A session's graphs: what they use, and whether they need rebuilding.

#ifndef TENSORSTOW_VARMGR_GRAPH_TABLE_H_
#define TENSORSTOW_VARMGR_GRAPH_TABLE_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensorstow/varmgr/graph_records.h"

namespace tensorstow::varmgr {

// Thread-compatible.
class GraphTable {
 public:
  struct Graph {
    std::vector<std::string> variables;
    bool stale = false;
    absl::btree_map<std::string, BroadcastRecord> broadcasts = {};
  };

  absl::Status Add(GraphId id, std::vector<std::string> variables);
  absl::Status Remove(GraphId id);
  absl::StatusOr<Graph*> Get(GraphId id);

  bool Uses(GraphId id, std::string_view variable) const;
  void MarkUsersStale(std::string_view variable);
  std::vector<GraphId> Stale() const;

 private:
  absl::btree_map<GraphId, Graph> graphs_;
  absl::flat_hash_map<std::string, absl::flat_hash_set<GraphId>> users_;
};

}  // namespace tensorstow::varmgr

#endif  // TENSORSTOW_VARMGR_GRAPH_TABLE_H_
