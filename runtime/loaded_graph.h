// A graph that is ready to run: planned, given memory, and bound to a session's
// variables. Runtime::LoadGraph makes one.
//
//   ABSL_RETURN_IF_ERROR(graph->Bind(input, pixels));
//   ABSL_ASSIGN_OR_RETURN(const GraphRun run, graph->StartRun(stream));
//   for (int k : graph->plan().order) {
//     Launch(k, graph->addresses().Input(k, 0), graph->addresses().Output(k,
//     0));
//   }

#ifndef TENSORSTOW_RUNTIME_LOADED_GRAPH_H_
#define TENSORSTOW_RUNTIME_LOADED_GRAPH_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensorstow/arena/cuda/device.h"
#include "tensorstow/reuse/graph/bound_plan.h"
#include "tensorstow/reuse/graph/graph.h"
#include "tensorstow/reuse/graph/plan.h"
#include "tensorstow/reuse/solver.h"
#include "tensorstow/runtime/plan_memory.h"
#include "tensorstow/runtime/run_gate.h"
#include "tensorstow/varmgr/graph_records.h"
#include "tensorstow/varmgr/memory.h"
#include "tensorstow/varmgr/session.h"
#include "tensorstow/varmgr/variable.h"

namespace tensorstow {

class LoadedGraph;

// A constant, input or output is the session's variable of the same name, if
// there is one. A constant that is not needs an entry in `addresses`.
struct GraphSource {
  const KernelGraph* graph = nullptr;
  const GraphPlan* plan = nullptr;  // A saved one. Null means plan it now.
  std::map<std::string, void*> addresses = {};  // By the tensor's name.
  // The kind of each of the graph's memories. Any further one is kDevice.
  std::vector<MemoryKind> memories = {};
};

struct GraphLoadOptions {
  SolveOptions solve = {};
  // Takes no memory, but uses this graph's, which must be large enough.
  const LoadedGraph* share_with = nullptr;
};

// Holds a graph's memory for one run, and keeps the graph alive. It may end on
// any thread. On a GPU, end it once all its work is on its stream, or on
// streams that its stream has waited for.
class GraphRun {
 public:
  GraphRun(GraphRun&&) = default;
  GraphRun& operator=(GraphRun&&) = delete;
  ~GraphRun();

 private:
  friend LoadedGraph;
  GraphRun(std::shared_ptr<LoadedGraph> graph, CUstream stream)
      : graph_(std::move(graph)), stream_(stream) {}

  std::shared_ptr<LoadedGraph> graph_;
  CUstream stream_;
};

// Its addresses hold for its life, even if its variables are freed or its
// session is removed. Its end waits for the device. Thread-safe, but for Bind.
class LoadedGraph : public std::enable_shared_from_this<LoadedGraph> {
 public:
  // Loads all the graphs into one memory, or none.
  static absl::StatusOr<std::vector<std::shared_ptr<LoadedGraph>>> Load(
      const std::shared_ptr<Session>& session,
      const std::shared_ptr<CudaDevice>& cuda,
      const std::shared_ptr<RunGate>& gate,
      std::span<const GraphSource> sources, const GraphLoadOptions& options);
  LoadedGraph(const LoadedGraph&) = delete;
  LoadedGraph& operator=(const LoadedGraph&) = delete;
  ~LoadedGraph();

  // What the session calls it.
  GraphId id() const { return id_; }
  const GraphPlan& plan() const { return plan_; }
  const BoundPlan& addresses() const { return *bound_; }
  // The memory of each of the plan's chunks.
  const std::vector<GraphBlock>& blocks() const { return blocks_; }
  // Of the memory that it has alone, or shares.
  uint64_t memory_bytes() const { return memory_->bytes(); }

  // Gives the address of an input or output.
  absl::Status Bind(int tensor, void* address) {
    return bound_->Bind(tensor, address);
  }

  // It never waits: while a graph with the same memory runs, it is
  // kUnavailable. On a GPU the stream waits for the last run's work, so call it
  // around the launch of a CUDA graph, not within its capture. Once one of its
  // variables is converted, relabelled or freed it is kFailedPrecondition.
  absl::StatusOr<GraphRun> StartRun(CUstream stream = nullptr);

 private:
  friend GraphRun;
  LoadedGraph(std::shared_ptr<Session> session, std::shared_ptr<RunGate> gate,
              GraphPlan plan);

  absl::Status Place(const GraphSource& source, const PlanNeeds& needs,
                     std::shared_ptr<PlanMemory> memory);
  absl::Status BindExternals(const GraphSource& source);
  absl::Status TakeVariables(const GraphSource& source);

  const GraphId id_;
  const std::shared_ptr<Session> session_;
  const std::shared_ptr<RunGate> gate_;
  const GraphPlan plan_;
  std::vector<int> variable_tensors_;
  std::vector<Variable> variables_;
  std::shared_ptr<PlanMemory> memory_;
  std::vector<GraphBlock> blocks_;
  std::optional<BoundPlan> bound_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_RUNTIME_LOADED_GRAPH_H_
