// The library's stages on generated problems. perf/placement compares the whole
// command with its peers.

#include "benchmark/benchmark.h"
#include "tensorstow/reuse/problem_csv.h"
#include "tensorstow/reuse/solver.h"
#include "tensorstow/reuse/testing/problems.h"
#include "tensorstow/reuse/verifier.h"

namespace tensorstow {
namespace {

const SolveOptions kFirstPlanOnly = {.time_limit = absl::ZeroDuration()};

Problem Intervals(const benchmark::State& state) {
  const int count = static_cast<int>(state.range(0));
  return RandomIntervals(
      SeededDraw(1),
      {.buffers = count, .times = count, .longest = 200, .largest = 1 << 20});
}

void TimeSolve(benchmark::State& state, const Problem& problem,
               const SolveOptions& options) {
  Plan plan;
  for (auto _ : state) plan = *Solve(problem, options);
  state.counters["waste_%"] = 100.0 *
                              (plan.arena_bytes - plan.lower_bound_bytes) /
                              plan.lower_bound_bytes;
  state.SetItemsProcessed(state.iterations() * std::ssize(problem.buffers));
}

void FirstPlan(benchmark::State& state) {
  TimeSolve(state, Intervals(state), kFirstPlanOnly);
}

void DefaultEffort(benchmark::State& state) {
  TimeSolve(state, Intervals(state), {});
}

void Tiling(benchmark::State& state) {
  const int count = static_cast<int>(state.range(0));
  TimeSolve(state,
            WithoutHints(RandomTiling(SeededDraw(1), count, count / 2, 1024)),
            {});
}

void VerifyPlan(benchmark::State& state) {
  const Problem problem = Intervals(state);
  const Plan plan = *Solve(problem, kFirstPlanOnly);
  for (auto _ : state) benchmark::DoNotOptimize(Verify(problem, plan));
  state.SetItemsProcessed(state.iterations() * state.range(0));
}

void ParseCsv(benchmark::State& state) {
  const std::string text = FormatProblemCsv(Intervals(state));
  for (auto _ : state) benchmark::DoNotOptimize(ParseProblemCsv(text));
  state.SetItemsProcessed(state.iterations() * state.range(0));
}

void Sizes(benchmark::Benchmark* benchmark) {
  benchmark->RangeMultiplier(100)
      ->Range(100, 1'000'000)
      ->UseRealTime()
      ->Unit(benchmark::kMillisecond);
}

BENCHMARK(FirstPlan)->Apply(Sizes);
BENCHMARK(DefaultEffort)->Apply(Sizes);
BENCHMARK(Tiling)
    ->Arg(50)
    ->Arg(100)
    ->Arg(300)
    ->Arg(1000)
    ->Arg(5000)
    ->UseRealTime()
    ->Unit(benchmark::kMillisecond);
BENCHMARK(VerifyPlan)->Apply(Sizes);
BENCHMARK(ParseCsv)->Apply(Sizes);

}  // namespace
}  // namespace tensorstow
