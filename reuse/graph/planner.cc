#include "tensorstow/reuse/graph/planner.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tensorstow/reuse/graph/chunks.h"
#include "tensorstow/reuse/graph/verifier.h"

namespace tensorstow {
namespace {

absl::StatusOr<Plan> PlaceInOneChunk(const GraphProblem& lowered,
                                     const SolveOptions& options) {
  const Problem& problem = lowered.problem;
  if (lowered.clique.empty()) return Solve(problem, options);
  // On a track of its own, the clique gives the solver its bound.
  Problem bounded = problem;
  const int track =
      std::ranges::max(problem.claims, {}, &Claim::track).track + 1;
  for (const int buffer : lowered.clique)
    bounded.claims.push_back({buffer, track, 0, 1});
  return Solve(bounded, options);
}

absl::StatusOr<ChunkedPlan> Place(const KernelGraph& graph,
                                  GraphProblem& lowered,
                                  const SolveOptions& options) {
  const GraphMemory& memory = graph.memories[0];
  if (graph.memories.size() > 1 || memory.max_chunk) {
    return PlaceInChunks(graph, lowered, options);
  }
  lowered.problem.capacity = memory.capacity;
  ABSL_ASSIGN_OR_RETURN(const Plan plan, PlaceInOneChunk(lowered, options));
  ChunkedPlan result = {
      .chunks = {{.bytes = plan.arena_bytes}},
      .lower_bound_bytes = plan.lower_bound_bytes,
      .cannot_fit =
          memory.capacity && plan.lower_bound_bytes > *memory.capacity};
  for (const int64_t offset : plan.offsets) {
    result.places.push_back({.offset = offset});
  }
  return result;
}

Plan Stack(const ChunkedPlan& chunked) {
  Plan plan = {.lower_bound_bytes = chunked.lower_bound_bytes};
  std::vector<int64_t> base;
  for (const PlanChunk& chunk : chunked.chunks) {
    base.push_back(plan.arena_bytes);
    plan.arena_bytes += chunk.bytes;
  }
  for (const TensorPlace& place : chunked.places) {
    plan.offsets.push_back(base[place.chunk] + place.offset);
  }
  return plan;
}

}  // namespace

absl::StatusOr<GraphSolution> SolveGraph(const KernelGraph& graph,
                                         const SolveOptions& options) {
  const absl::Time start = absl::Now();
  GraphSolution solution;
  ABSL_ASSIGN_OR_RETURN(solution.lowered, AnalyzeLifetimes(graph));
  SolveOptions rest = options;
  if (rest.time_limit) {
    rest.time_limit = std::max(*rest.time_limit - (absl::Now() - start),
                               absl::ZeroDuration());
  }
  ABSL_ASSIGN_OR_RETURN(const ChunkedPlan chunked,
                        Place(graph, solution.lowered, rest));
  solution.placement = Stack(chunked);
  solution.cannot_fit = chunked.cannot_fit;
  solution.plan = {
      .fingerprint = Fingerprint(graph),
      .chunks = chunked.chunks,
      .places = PlaceTensors(graph, solution.lowered, chunked.places),
      .order = solution.lowered.order,
      .lower_bound_bytes = chunked.lower_bound_bytes};
  if (const absl::Status fault = VerifyPlaces(graph, solution.plan);
      !fault.ok()) {
    return absl::InternalError(absl::StrCat(
        "the verifier refused the plan, which is a bug: ", fault.message()));
  }
  solution.fit = VerifyFit(graph, solution.plan);
  return solution;
}

absl::StatusOr<GraphPlan> PlanGraph(const KernelGraph& graph,
                                    const SolveOptions& options) {
  ABSL_ASSIGN_OR_RETURN(GraphSolution solution, SolveGraph(graph, options));
  if (solution.fit.ok()) return std::move(solution.plan);
  return absl::ResourceExhaustedError(absl::StrCat(
      solution.cannot_fit ? "no plan fits: " : "no plan that fits was found: ",
      solution.fit.message()));
}

}  // namespace tensorstow
