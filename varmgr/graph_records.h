// What a session knows of its graphs.

#ifndef TENSORSTOW_VARMGR_GRAPH_RECORDS_H_
#define TENSORSTOW_VARMGR_GRAPH_RECORDS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "tensorstow/varmgr/memory.h"

namespace tensorstow {

using GraphId = int64_t;

struct VariableHistory {
  std::optional<GraphId> allocated_by;  // The first to give it storage.
  std::optional<GraphId> changed_by;    // The one that converted it.
  bool converted = false;               // If so, it cannot be again.
};

// A collective that starts all ranks with the same value of a variable.
struct BroadcastRecord {
  std::string variable;
  std::string op;
  int input_index = 0;
  // The op's buffers, within the graph's block.
  uint64_t input_offset = 0;
  uint64_t input_size = 0;
  uint64_t output_offset = 0;
  uint64_t output_size = 0;

  bool operator==(const BroadcastRecord&) const = default;
};

// The memory of a loaded graph.
struct GraphBlock {
  void* data = nullptr;
  uint64_t size = 0;
  MemoryKind kind = MemoryKind::kHost;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_VARMGR_GRAPH_RECORDS_H_
