#include "tensorstow/reuse/graph/random_graph.h"

#include <algorithm>
#include <random>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tensorstow/reuse/graph/builder.h"

namespace tensorstow {
namespace {

void AddSmallKernel(GraphBuilder& builder, int stream,
                    std::vector<int>& readable, Chooser choose) {
  KernelGraph& graph = builder.graph();
  std::vector<int> inputs;
  for (int n = choose(4); n > 0; --n) {
    const int recent = std::min<int>(readable.size(), 5);
    inputs.push_back(readable.end()[-1 - choose(recent)]);
  }
  const int k = graph.kernels.size();
  auto kernel =
      builder.AddKernel(absl::StrCat("k", k), inputs).OnStream(stream);
  if (k > 0 && choose(6) == 0) kernel.After(choose(k));
  if (choose(4) == 0) kernel.Workspace(choose(20));
  if (choose(12) == 0) kernel.Collective(choose(6));
  for (int n = 1 + choose(2); n > 0; --n) {
    const std::string name = absl::StrCat("t", graph.tensors.size());
    const int role = inputs.empty() ? 0 : choose(12);
    const int input = inputs.empty() ? 0 : inputs[0];
    const int64_t size = graph.tensors[input].size;
    int t = 0;
    if (role == 1) {
      const int offset = choose(size + 1);
      t = kernel.View(name, input, offset, choose(size - offset + 1));
    } else if (role == 2) {
      t = kernel.InPlace(name, input);
      if (input != 0) std::erase(readable, input);
    } else if (role == 3) {
      const int64_t offset = graph.alignment * choose(3);
      t = kernel.Output(name, offset + size + choose(9));
      graph.tensors[input].part_of = {t, offset};
    } else {
      t = kernel.Output(name, choose(30),
                        role == 4 ? TensorSpace::kOutput : TensorSpace::kArena);
      graph.tensors[t].from_start = choose(20) == 1;
      if (choose(10) == 1)
        graph.tensors[t].memory = choose(graph.memories.size());
    }
    if (choose(16) == 1) builder.Keep(t);
    readable.push_back(t);
  }
}

}  // namespace

KernelGraph RandomSmallGraph(Chooser choose) {
  GraphBuilder builder;
  KernelGraph& graph = builder.graph();
  graph.alignment = 1 + choose(4);
  graph.padding = choose(5) == 1 ? 3 : 0;
  if (choose(4) == 1) graph.memories[0].max_chunk = 40 + choose(60);
  if (choose(4) == 1) {
    graph.memories.insert(graph.memories.begin(),
                          {.name = "fast", .capacity = choose(80)});
  }
  const int streams = 1 + choose(4);
  if (choose(10) == 1) graph.stream_orders = {{0, 1}};
  std::vector<int> readable = {builder.Input("x", 16)};
  for (int n = 1 + choose(12); n > 0; --n) {
    AddSmallKernel(builder, choose(streams), readable, choose);
  }
  return std::move(graph);
}

KernelGraph RandomPipeline(int kernels, int streams, int cross_every,
                           uint64_t seed) {
  std::mt19937_64 random(seed);
  const auto size = [&] {
    return int64_t{1024} * (1 + random() % 16) << random() % 7;
  };
  GraphBuilder builder;
  std::vector<std::vector<int>> made(streams, {builder.Input("x", 1024)});
  for (int k = 0; k < kernels; ++k) {
    const int stream = random() % streams;
    std::vector<int> inputs = {made[stream].back()};
    const auto& other =
        made[random() % cross_every == 0 ? random() % streams : stream];
    inputs.push_back(
        other[other.size() - 1 - random() % std::min<size_t>(other.size(), 8)]);
    auto kernel =
        builder.AddKernel(absl::StrCat("k", k), inputs).OnStream(stream);
    if (random() % 4 == 0) kernel.Workspace(size());
    made[stream].push_back(kernel.Output(absl::StrCat("t", k), size()));
  }
  return std::move(builder.graph());
}

}  // namespace tensorstow
