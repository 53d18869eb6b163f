// Each stage of planning, on pipelines of (kernels, streams, cross_every).

#include <string>

#include "benchmark/benchmark.h"
#include "tensorstow/reuse/graph/bound_plan.h"
#include "tensorstow/reuse/graph/graph_json.h"
#include "tensorstow/reuse/graph/lifetimes.h"
#include "tensorstow/reuse/graph/planner.h"
#include "tensorstow/reuse/graph/random_graph.h"
#include "tensorstow/reuse/graph/ref_count.h"
#include "tensorstow/reuse/graph/verifier.h"

namespace tensorstow {
namespace {

KernelGraph GraphFor(const benchmark::State& state) {
  return RandomPipeline(state.range(0), state.range(1), state.range(2), 1);
}

void Pipelines(benchmark::Benchmark* benchmark) {
  benchmark->Args({10'000, 8, 8})
      ->Args({100'000, 1, 1})
      ->ArgsProduct({{100'000}, {8}, {1, 8, 200}})
      ->Unit(benchmark::kMillisecond)
      ->UseRealTime();
}

void Parse(benchmark::State& state) {
  const std::string text = FormatGraph(GraphFor(state));
  for (auto _ : state) benchmark::DoNotOptimize(ParseGraph(text).value());
}
BENCHMARK(Parse)->Args({100'000, 8, 8})->Unit(benchmark::kMillisecond);

void Lifetimes(benchmark::State& state) {
  const KernelGraph graph = GraphFor(state);
  for (auto _ : state)
    benchmark::DoNotOptimize(AnalyzeLifetimes(graph).value());
}
BENCHMARK(Lifetimes)->Apply(Pipelines)->Args({1'000'000, 8, 8});

void WholePlan(benchmark::State& state) {
  const KernelGraph graph = GraphFor(state);
  GraphPlan plan;
  for (auto _ : state) plan = PlanGraph(graph).value();
  state.counters["over_bound"] = static_cast<double>(plan.ArenaBytes()) /
                                 static_cast<double>(plan.lower_bound_bytes);
}
BENCHMARK(WholePlan)->Apply(Pipelines);

void Verification(benchmark::State& state) {
  const KernelGraph graph = GraphFor(state);
  const GraphPlan plan =
      PlanGraph(graph, {.time_limit = absl::ZeroDuration()}).value();
  for (auto _ : state) benchmark::DoNotOptimize(VerifyGraphPlan(graph, plan));
}
BENCHMARK(Verification)->Args({100'000, 8, 8})->Unit(benchmark::kMillisecond);

void OutputAddress(benchmark::State& state) {
  const KernelGraph graph = GraphFor(state);
  const GraphPlan plan =
      PlanGraph(graph, {.time_limit = absl::ZeroDuration()}).value();
  // A bound plan touches no memory, so any aligned address serves.
  const BoundPlan bound =
      BoundPlan::Create(graph, plan, {reinterpret_cast<void*>(4096)}).value();
  while (state.KeepRunningBatch(state.range(0))) {
    for (const int k : plan.order) benchmark::DoNotOptimize(bound.Output(k, 0));
  }
}
BENCHMARK(OutputAddress)->Args({1000, 8, 8})->Args({100'000, 8, 8});

void RefCountedKernel(benchmark::State& state) {
  const RefCountGraph graph = RefCountGraph::Create(GraphFor(state)).value();
  RefCountRun run(graph);
  while (state.KeepRunningBatch(state.range(0))) {
    for (const int k : graph.order()) {
      benchmark::DoNotOptimize(run.Start(k));
      benchmark::DoNotOptimize(run.Finish(k));
    }
    run.EndStep();
  }
}
BENCHMARK(RefCountedKernel)->Args({100'000, 8, 8});

}  // namespace
}  // namespace tensorstow
