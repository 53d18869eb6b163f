#include "tensorstow/reuse/solver.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/reuse/placement/portfolio.h"
#include "tensorstow/reuse/placement/reduction.h"
#include "tensorstow/reuse/verifier.h"

namespace tensorstow {
namespace {

// Verifies the fixed buffers alone: the others count as empty.
absl::Status CheckFixed(const Problem& problem,
                        const placement::Reduction& reduction) {
  const std::vector<placement::Item>& items = reduction.model.items;
  if (std::ranges::count_if(items, &placement::Item::is_fixed) < 2)
    return absl::OkStatus();
  placement::Offsets lowest;
  for (const placement::Item& item : items)
    lowest.push_back(std::max(item.fixed, item.residue));
  Problem fixed = problem;
  for (size_t i = 0; i < fixed.buffers.size(); ++i) {
    if (items[reduction.members[i].item].is_fixed()) continue;
    fixed.buffers[i].size = 0;
    fixed.buffers[i].gaps.clear();
  }
  const absl::Status status =
      VerifyOffsets(fixed, MemberOffsets(reduction.members, lowest)).status();
  if (status.ok()) return absl::OkStatus();
  absl::Status error = absl::InvalidArgumentError(
      absl::StrCat("fixed offsets contradict each other: ", status.message()));
  // For ClashingBuffers.
  status.ForEachPayload([&](std::string_view key, const absl::Cord& payload) {
    error.SetPayload(key, payload);
  });
  return error;
}

placement::Stop StopFor(const SolveOptions& options) {
  placement::Stop stop = {.interrupt = options.interrupt};
  // Clamped, so that the sum cannot overflow the clock.
  const absl::Duration century = absl::Hours(100 * 365 * 24);
  stop.deadline =
      placement::Stop::Clock::now() +
      absl::ToChronoNanoseconds(std::clamp(options.time_limit.value_or(century),
                                           absl::ZeroDuration(), century));
  return stop;
}

}  // namespace

absl::StatusOr<Plan> Solve(const Problem& problem,
                           const SolveOptions& options) {
  const placement::Stop stop = StopFor(options);
  ABSL_RETURN_IF_ERROR(CheckProblem(problem));
  ABSL_ASSIGN_OR_RETURN(
      placement::Reduction reduction,
      placement::Reduce(problem, placement::CommonAlignment(problem)));
  ABSL_RETURN_IF_ERROR(CheckFixed(problem, reduction));
  CompressCells(reduction.model);
  const placement::Incumbent best =
      RunPortfolio(reduction.model, {.capacity = problem.capacity,
                                     .timed = options.time_limit.has_value(),
                                     .stop = stop,
                                     .threads = options.threads,
                                     .progress = options.progress});

  Plan plan = {.offsets = MemberOffsets(reduction.members, best.offsets),
               .lower_bound_bytes = best.bound};
  const absl::StatusOr<int64_t> bytes = VerifyOffsets(problem, plan.offsets);
  if (!bytes.ok() || *bytes < best.bound) {
    return absl::InternalError(
        absl::StrCat("a fault in the solver, caught by its verifier: ",
                     bytes.ok() ? "the arena is below the bound"
                                : bytes.status().message()));
  }
  plan.arena_bytes = *bytes;
  return plan;
}

}  // namespace tensorstow
