// Builds a kernel graph, one kernel at a time in launch order.
//
//   GraphBuilder builder;
//   const int x = builder.Input("x", 1024);
//   const int y =
//       builder.AddKernel("conv", {x}).Workspace(512).Output("y", 4096);
//   const int z = builder.AddKernel("relu", {y}).InPlace("z", y);
//   builder.Keep(z);
//   absl::StatusOr<GraphPlan> plan = PlanGraph(builder.graph());

#ifndef TENSORSTOW_REUSE_GRAPH_BUILDER_H_
#define TENSORSTOW_REUSE_GRAPH_BUILDER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tensorstow/reuse/graph/graph.h"

namespace tensorstow {

// Tensors and kernels are named by their indices in the graph. Mistakes are
// reported when the graph is checked or planned. Not thread-safe.
class GraphBuilder {
 public:
  // Describes one kernel. Valid for as long as its builder stays in place.
  class KernelBuilder {
   public:
    int index() const { return index_; }

    KernelBuilder& OnStream(int stream);
    KernelBuilder& After(int kernel);
    KernelBuilder& Workspace(int64_t size);
    // Makes its inputs contiguous, and its outputs, each between two guards.
    KernelBuilder& Collective(int64_t guard);
    // Its outputs and workspaces so far share bytes with nothing else, as when
    // a debugger watches it.
    KernelBuilder& ReuseNothing();

    // Each of these adds an output and returns it.
    int Output(std::string name, int64_t size,
               TensorSpace space = TensorSpace::kArena);
    // By default a view reaches to the end of `input`.
    int View(std::string name, int input, int64_t offset = 0,
             std::optional<int64_t> size = std::nullopt);
    int InPlace(std::string name, int input);

   private:
    friend class GraphBuilder;
    KernelBuilder(GraphBuilder& builder, int index)
        : builder_(&builder), index_(index) {}
    Kernel& kernel() { return builder_->graph_.kernels[index_]; }
    int AddOutput(GraphTensor tensor);

    GraphBuilder* builder_;
    int index_;
  };

  int Input(std::string name, int64_t size);
  int Constant(std::string name, int64_t size);
  KernelBuilder AddKernel(std::string name, std::vector<int> inputs = {});

  // Keeps a tensor that this builder returned until the step's end.
  void Keep(int tensor) { graph_.tensors[tensor].until_end = true; }

  // The graph so far. Its memories, padding and rarer roles are set directly.
  KernelGraph& graph() { return graph_; }

 private:
  int Add(GraphTensor tensor);
  int64_t SizeOf(int tensor) const;

  KernelGraph graph_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_GRAPH_BUILDER_H_
