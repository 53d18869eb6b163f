#include "tensorstow/reuse/solver.h"

#include <algorithm>
#include <numeric>

#include "absl/status/status_macros.h"
#include "tensorstow/reuse/placement/first_fit.h"
#include "tensorstow/reuse/placement/reduction.h"
#include "tensorstow/reuse/verifier.h"

namespace tensorstow {

absl::StatusOr<Plan> Solve(const Problem& problem,
                           const SolveOptions& options) {
  ABSL_RETURN_IF_ERROR(CheckProblem(problem));
  ABSL_ASSIGN_OR_RETURN(
      auto reduction,
      placement::Reduce(problem, placement::CommonAlignment(problem)));
  placement::Model& model = reduction.model;
  CompressCells(model);
  std::vector<int> order(model.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](int i) { return model.items[i].height; });
  placement::Effort effort(5000 * placement::kMillisecond,
                           {.interrupt = options.interrupt});
  Plan plan = {
      .offsets = reduction.BufferOffsets(FirstFit(model, order, effort)),
      .lower_bound_bytes = LowerBound(model)};
  ABSL_ASSIGN_OR_RETURN(plan.arena_bytes, VerifyOffsets(problem, plan.offsets));
  return plan;
}

}  // namespace tensorstow
