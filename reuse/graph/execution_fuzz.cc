// What an engine relies on while it runs a random graph. With reference
// counts, each tensor has memory whenever a kernel uses it, and each block is
// freed once. With a bound plan, each address is the planned one.

#include <fuzzer/FuzzedDataProvider.h>

#include <algorithm>
#include <cstdint>
#include <set>
#include <span>
#include <vector>

#include "absl/log/absl_check.h"
#include "absl/time/time.h"
#include "tensorstow/reuse/graph/bound_plan.h"
#include "tensorstow/reuse/graph/planner.h"
#include "tensorstow/reuse/graph/random_graph.h"
#include "tensorstow/reuse/graph/ref_count.h"

namespace tensorstow {
namespace {

// The block of each tensor, or -1.
std::vector<int> BlocksOf(const RefCountGraph& counted) {
  const std::vector<GraphTensor>& tensors = counted.graph().tensors;
  std::vector<int> blocks(tensors.size(), -1);
  for (int block = 0; block < counted.blocks(); ++block) {
    const auto layout =
        counted.LayOut(block, [&](int t) { return tensors[t].size; });
    ABSL_CHECK_OK(layout);
    for (const auto& [t, offset] : layout->members) {
      ABSL_CHECK(offset >= 0 && offset + tensors[t].size <= layout->bytes);
      ABSL_CHECK_EQ(blocks[t], -1);
      blocks[t] = block;
    }
  }
  return blocks;
}

// The first step may be abandoned, and the second must be whole all the same.
void CountReferences(const KernelGraph& graph, Chooser choose) {
  const RefCountGraph counted = RefCountGraph::Create(graph).value();
  const std::vector<int> blocks = BlocksOf(counted);
  std::set<int> held;
  const auto allocate = [&](std::span<const int> list) {
    for (const int block : list) ABSL_CHECK(held.insert(block).second);
  };
  const auto free = [&](std::span<const int> list) {
    for (const int block : list) ABSL_CHECK_EQ(held.erase(block), 1);
  };
  const auto usable = [&](int t) {
    return blocks[t] < 0 || held.contains(blocks[t]);
  };
  RefCountRun run(counted);
  const int count = graph.kernels.size();
  for (const int length : {choose(count + 1), count}) {
    allocate(run.BeginStep());
    for (const int k : counted.order().first(length)) {
      ABSL_CHECK(!run.Finish(k).ok());
      allocate(run.Start(k).value());
      const Kernel& kernel = graph.kernels[k];
      for (auto* list : {&kernel.inputs, &kernel.outputs, &kernel.workspaces}) {
        ABSL_CHECK(std::ranges::all_of(*list, usable));
      }
      free(run.Finish(k).value());
      for (const int t : kernel.outputs)
        ABSL_CHECK(!graph.tensors[t].until_end || usable(t));
      ABSL_CHECK(!run.Start(k).ok());
    }
    free(run.EndStep());
    ABSL_CHECK(held.empty());
  }
}

void Bind(const KernelGraph& graph, const GraphPlan& plan) {
  // A bound plan touches no memory, so any aligned address serves.
  const auto base = [&](int64_t index) {
    return reinterpret_cast<char*>(graph.Aligned((index + 1) << 32));
  };
  const int count = plan.chunks.size();
  std::vector<void*> chunks(count);
  for (int c = 0; c < count; ++c) chunks[c] = base(c);
  BoundPlan bound = BoundPlan::Create(graph, plan, chunks).value();
  for (int t = 0; t < graph.tensors.size(); ++t) {
    ABSL_CHECK_EQ(bound.Bind(t, base(count + t)).ok(),
                  graph.tensors[t].space != TensorSpace::kArena);
  }
  for (int k = 0; k < graph.kernels.size(); ++k) {
    const std::vector<int>& outputs = graph.kernels[k].outputs;
    for (int i = 0; i < outputs.size(); ++i) {
      const TensorPlace& place = plan.places[outputs[i]];
      const void* planned =
          base(place.within < 0 ? place.chunk : count + place.within) +
          place.offset;
      ABSL_CHECK(graph.tensors[outputs[i]].size == 0 ||
                 bound.Output(k, i) == planned);
    }
    ABSL_CHECK(bound.Output(k, outputs.size()) == nullptr);
  }
}

}  // namespace
}  // namespace tensorstow

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  const auto choose = [&](int n) {
    return input.ConsumeIntegralInRange(0, n - 1);
  };
  const tensorstow::KernelGraph graph = tensorstow::RandomSmallGraph(choose);
  const auto plan = tensorstow::PlanGraph(
      graph, {.time_limit = absl::ZeroDuration(), .threads = 1});
  if (!plan.ok()) return 0;
  tensorstow::CountReferences(graph, choose);
  tensorstow::Bind(graph, *plan);
  return 0;
}
