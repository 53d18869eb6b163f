// A kernel graph as plain data: what runs, on which stream, on which tensors.
// GraphBuilder (builder.h) and ParseGraph (graph_json.h) make one.

#ifndef TENSORSTOW_REUSE_GRAPH_GRAPH_H_
#define TENSORSTOW_REUSE_GRAPH_GRAPH_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace tensorstow {

// Most kernels in a graph, and most tensors.
inline constexpr int64_t kMaxGraphItems = int64_t{1} << 23;
// Most kernels, or tensors, times the streams in use.
inline constexpr int64_t kMaxGraphStreamCells = 30'000'000;
// Most bytes in all of a graph's tensors, paddings and guards together.
inline constexpr int64_t kMaxGraphBytes = int64_t{1} << 58;

// Only kArena is planned. The others already have an address.
enum class TensorSpace { kArena, kInput, kOutput, kConstant };

std::string_view SpaceName(TensorSpace space);
std::optional<TensorSpace> SpaceNamed(std::string_view name);

// The bytes of another tensor, from `offset` on.
struct TensorAlias {
  int tensor = -1;
  int64_t offset = 0;

  explicit operator bool() const { return tensor >= 0; }
  bool operator==(const TensorAlias&) const = default;
};

struct GraphTensor {
  std::string name;
  int64_t size = 0;
  TensorSpace space = TensorSpace::kArena;
  bool from_start = false;  // Nothing uses its bytes before it, in a step.
  bool until_end = false;   // It stays, for the caller to read after the step.
  int memory = -1;          // Into KernelGraph::memories; -1 lets it go in any.
  // It is some or all of an input of its producer, which writes nothing there.
  TensorAlias view_of = {};
  // Its producer writes it over this input, which nothing may need afterwards.
  TensorAlias overwrites = {};
  // It is written straight into this output of a kernel that reads it, and that
  // kernel leaves those bytes alone.
  TensorAlias part_of = {};

  // The input whose bytes it has, if any.
  const TensorAlias& source() const { return view_of ? view_of : overwrites; }
  bool operator==(const GraphTensor&) const = default;
};

struct Kernel {
  std::string name;
  int stream = 0;
  std::vector<int> inputs = {};  // These three index KernelGraph::tensors.
  std::vector<int> outputs = {};
  std::vector<int> workspaces = {};
  std::vector<int> after = {};  // Control edges: kernels that finish first.
  // For collectives: the list's tensors lie end to end, each padded, between
  // two guards of `guard` bytes that nothing else uses while the kernel runs.
  bool contiguous_inputs = false;
  bool contiguous_outputs = false;
  int64_t guard = 0;

  bool operator==(const Kernel&) const = default;
};

struct GraphMemory {
  std::string name;
  std::optional<int64_t> capacity = {};
  std::optional<int64_t> max_chunk = {};  // The largest single allocation.

  bool operator==(const GraphMemory&) const = default;
};

// A kernel starts after the one listed before it on its stream, the producers
// of its inputs and its control edges have finished. Nothing else is assumed.
struct KernelGraph {
  std::vector<GraphTensor> tensors;
  std::vector<Kernel> kernels;
  std::vector<GraphMemory> memories = {{.name = "main"}};  // Fastest first.
  // In each list, a stream starts once the one before it has finished.
  std::vector<std::vector<int>> stream_orders;
  int64_t alignment = 64;
  int64_t padding = 0;  // Spare bytes after each tensor that is not empty.

  int64_t Aligned(int64_t bytes) const {
    return (bytes + alignment - 1) / alignment * alignment;
  }
  // The room that a tensor of `size` bytes takes.
  int64_t Padded(int64_t size) const {
    return size == 0 ? 0 : Aligned(size + padding);
  }
  bool operator==(const KernelGraph&) const = default;
};

// Checks names, indices, sizes, producers and aliases, in linear time. Cycles
// and constraints that contradict each other are found by planning.
absl::Status CheckGraph(const KernelGraph& graph);

// A hash of all that a plan depends on, the same on every machine. Capacities
// are left out: a plan is compared with those when it is verified.
uint64_t Fingerprint(const KernelGraph& graph);

// What a checked graph takes with no reuse, padded.
struct GraphTotals {
  int64_t output_bytes = 0;
  int64_t workspace_bytes = 0;
  // The N largest workspaces, where N is the most that one kernel has.
  int64_t workspace_estimate = 0;
};
GraphTotals Totals(const KernelGraph& graph);

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_GRAPH_GRAPH_H_
