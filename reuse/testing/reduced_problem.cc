#include "tensorstow/reuse/testing/reduced_problem.h"

#include "tensorstow/base/testing.h"
#include "tensorstow/reuse/solver.h"
#include "tensorstow/reuse/verifier.h"

namespace tensorstow::placement {

std::optional<ReducedProblem> ReducedProblem::From(const Problem& problem) {
  const auto first_plan =
      Solve(problem, {.time_limit = absl::ZeroDuration(), .threads = 1});
  if (absl::IsInvalidArgument(first_plan.status())) return std::nullopt;
  ReducedProblem reduced;
  reduced.problem_ = problem;
  reduced.reduction_ = *Reduce(problem, CommonAlignment(problem));
  CompressCells(reduced.reduction_.model);
  return reduced;
}

ReducedProblem ReducedProblem::Random(uint64_t seed,
                                      const ProblemShape& shape) {
  const Draw draw = SeededDraw(seed);
  while (true) {
    Problem problem = RandomIntervals(draw, shape);
    AddConstraints(draw, problem);
    if (auto reduced = From(problem)) return *std::move(reduced);
  }
}

int64_t ReducedProblem::Verified(const Offsets& offsets) const {
  const auto bytes = VerifyOffsets(problem_, BufferOffsets(offsets));
  EXPECT_OK(bytes);
  EXPECT_EQ(bytes.value_or(0), ArenaBytes(model(), offsets));
  return bytes.value_or(0);
}

}  // namespace tensorstow::placement
