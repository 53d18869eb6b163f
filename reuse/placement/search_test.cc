#include "tensorstow/reuse/placement/search.h"

#include <algorithm>

#include "tensorstow/base/testing.h"
#include "tensorstow/reuse/testing/brute_force.h"
#include "tensorstow/reuse/testing/problems.h"
#include "tensorstow/reuse/testing/reduced_problem.h"

namespace tensorstow::placement {
namespace {

using Outcome = Search::Outcome;

// The search alone, with no heuristic to hide a plan that it misses.
Outcome Decide(const ReducedProblem& reduced, int64_t target, int seed,
               int tries) {
  Effort effort(INT64_MAX);
  const ConflictGraph graph(reduced.model(), effort);
  Search search(graph, seed);
  const Outcome outcome = search.TryRepeatedly(target, tries, effort);
  if (outcome == Outcome::kFound)
    EXPECT_LE(reduced.Verified(search.offsets()), target);
  return outcome;
}

TEST(Search, DecidesAsBruteForceDoes) {
  for (int seed = 0; seed < 4000; ++seed) {
    SCOPED_TRACE(seed);
    const ReducedProblem reduced =
        ReducedProblem::Random(seed, {.buffers = 3 + seed % 4});
    const int64_t best = *SmallestArenaByBruteForce(reduced.problem(), 200);
    ASSERT_LE(LowerBound(reduced.model()), best);
    ASSERT_EQ(best % Granule(reduced.model()), 0);
    ASSERT_EQ(Decide(reduced, best, seed, INT32_MAX), Outcome::kFound);
    ASSERT_EQ(Decide(reduced, best - 1, seed, INT32_MAX), Outcome::kImpossible);
  }
}

// Too large for brute force, and deep enough for a wrong jump to show: a known
// plan keeps all these constraints, with little or no room to spare.
TEST(Search, NeverDisprovesAPlantedPlan) {
  int found = 0;
  for (int seed = 0; seed < 1500; ++seed) {
    const Draw draw = SeededDraw(seed);
    Problem problem = RandomTiling(draw, 30, 14, 40);
    std::erase_if(problem.buffers,
                  [&](const Buffer&) { return draw(0, 9) < seed % 3; });
    for (Buffer& buffer : problem.buffers) {
      const int64_t alignment = draw(1, 4);
      if (seed % 2 == 0 && *buffer.hint % alignment == 0)
        buffer.alignment = alignment;
      if (seed % 5 < 2 && draw(0, 7) == 0) buffer.offset = buffer.hint;
    }
    const Outcome outcome =
        Decide(*ReducedProblem::From(problem), 40, seed, 16);
    ASSERT_NE(outcome, Outcome::kImpossible) << seed;
    found += outcome == Outcome::kFound ? 1 : 0;
  }
  EXPECT_GT(found, 1400);
}

TEST(Search, StopsWhenItsEffortIsSpent) {
  const auto reduced =
      ReducedProblem::From(RandomTiling(SeededDraw(1), 600, 64, 1024));
  Effort effort(5 * kMillisecond);
  const ConflictGraph graph(reduced->model(), effort);
  EXPECT_EQ(Search(graph, 1).TryRepeatedly(1024, INT32_MAX, effort),
            Outcome::kUnknown);
  EXPECT_LT(effort.spent(), 6 * kMillisecond);
}

}  // namespace
}  // namespace tensorstow::placement
