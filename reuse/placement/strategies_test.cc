// Each heuristic alone: the portfolio keeps only the best plan, and would hide
// an invalid one that loses.

#include <algorithm>
#include <numeric>

#include "tensorstow/base/testing.h"
#include "tensorstow/reuse/placement/construction.h"
#include "tensorstow/reuse/placement/eviction.h"
#include "tensorstow/reuse/placement/first_fit.h"
#include "tensorstow/reuse/placement/glue.h"
#include "tensorstow/reuse/placement/parts.h"
#include "tensorstow/reuse/placement/peak_first.h"
#include "tensorstow/reuse/testing/brute_force.h"
#include "tensorstow/reuse/testing/reduced_problem.h"

namespace tensorstow::placement {
namespace {

constexpr ProblemShape kMedium = {
    .buffers = 150, .times = 100, .longest = 12, .largest = 8};

ReducedProblem Plain(int seed) {
  return *ReducedProblem::From(RandomIntervals(SeededDraw(seed), kMedium));
}

TEST(Construct, EveryRecipeKeepsEveryConstraintOnAnyEffort) {
  for (int seed = 0; seed < 300; ++seed) {
    const ReducedProblem reduced = ReducedProblem::Random(seed, kMedium);
    const Model& model = reduced.model();
    Effort effort(seed % 4 == 0 ? 100 * seed : INT64_MAX);
    const Offsets offsets = Construct(model, seed % 11, effort);
    EXPECT_GE(reduced.Verified(offsets), LowerBound(model));
    reduced.Verified(Flip(model, offsets, effort));
    reduced.Verified(FollowHints(model, effort));
  }
}

TEST(FirstFit, LeavesNoItemAboveAHoleThatItFits) {
  for (int seed = 0; seed < 300; ++seed) {
    const ReducedProblem reduced =
        ReducedProblem::Random(seed, {.buffers = 10});
    Effort effort(INT64_MAX);
    std::vector<int> order(reduced.model().size());
    std::ranges::iota(order, 0);
    const Offsets offsets = FirstFit(reduced.model(), order, effort);
    for (const int item : order) {
      for (Offsets lower = offsets; --lower[item] >= 0;) {
        ASSERT_FALSE(IsValidByBruteForce(reduced.problem(),
                                         reduced.BufferOffsets(lower)))
            << seed;
      }
    }
  }
}

TEST(Flip, NeverGrowsAPlanOfPlainItemsAndOftenShrinksIt) {
  int shrunk = 0;
  for (int seed = 0; seed < 100; ++seed) {
    const ReducedProblem reduced = Plain(seed);
    Effort effort(INT64_MAX);
    const Offsets before = Construct(reduced.model(), seed, effort);
    const int64_t after =
        reduced.Verified(Flip(reduced.model(), before, effort));
    EXPECT_LE(after, reduced.Verified(before));
    shrunk += after < reduced.Verified(before) ? 1 : 0;
  }
  EXPECT_GT(shrunk, 20);
}

TEST(Glue, PlansOfTheGluedModelArePlansOfTheOriginal) {
  int glued_away = 0;
  for (int seed = 0; seed < 300; ++seed) {
    const ReducedProblem reduced = ReducedProblem::Random(seed, kMedium);
    Random random(seed);
    Effort effort(INT64_MAX);
    const Glued glued = Glue(reduced.model(), random);
    const Offsets offsets = Construct(glued.model, 0, effort);
    EXPECT_EQ(reduced.Verified(MemberOffsets(glued.members, offsets)),
              ArenaBytes(glued.model, offsets));
    glued_away += reduced.model().size() - glued.model.size();
  }
  EXPECT_GT(glued_away, 3000);
}

TEST(Evictor, FillsByFirstFitWithNoEffort) {
  for (int seed = 0; seed < 200; ++seed) {
    const ReducedProblem reduced = ReducedProblem::Random(seed, kMedium);
    const Model& model = reduced.model();
    Effort effort(INT64_MAX);
    std::vector<int> order(model.size());
    std::ranges::iota(order, 0);
    const Neighbours neighbours(model);
    Effort none(0);
    ASSERT_EQ(Evictor(model, neighbours, seed).Fill(order, 0, none),
              FirstFit(model, order, effort));
  }
}

TEST(FillLargestFirst, KeepsEveryConstraintAndGainsByEvicting) {
  int gains = 0;
  for (int seed = 0; seed < 200; ++seed) {
    const ReducedProblem reduced = ReducedProblem::Random(seed, kMedium);
    const Neighbours neighbours(reduced.model());
    const auto fill = [&](int64_t work) {
      Effort effort(work);
      return reduced.Verified(
          FillLargestFirst(reduced.model(), neighbours, 0, effort));
    };
    const int64_t change = fill(INT64_MAX) - fill(0);
    gains += int{change < 0} - int{change > 0};
  }
  EXPECT_GT(gains, 40);
}

TEST(FirstPlan, EvictsNothingOnceStoppedOrWithinTheGoal) {
  int searched = 0;
  for (int seed = 0; seed < 200; ++seed) {
    const ReducedProblem reduced = ReducedProblem::Random(seed, kMedium);
    const Model& model = reduced.model();
    const Offsets stopped =
        FirstPlan(model, 0, {.deadline = Stop::Clock::now()});
    EXPECT_EQ(FirstPlan(model, reduced.Verified(stopped), {}), stopped) << seed;
    searched += FirstPlan(model, 0, {}) != stopped ? 1 : 0;
  }
  EXPECT_GT(searched, 10);
}

TEST(Evictor, KeepsThePlanValidAndLowersIt) {
  int lowered = 0;
  for (int seed = 0; seed < 200; ++seed) {
    const ReducedProblem reduced = ReducedProblem::Random(seed, kMedium);
    const Model& model = reduced.model();
    Effort effort(kMillisecond);
    const Offsets before = Construct(model, 3, effort);
    const Neighbours neighbours(model);
    Evictor evictor(model, neighbours, seed);
    evictor.Load(before);
    evictor.Lower(0, kMillisecond, effort);
    EXPECT_EQ(reduced.Verified(evictor.offsets()), evictor.bytes());
    EXPECT_LE(evictor.bytes(), ArenaBytes(model, before));
    lowered += evictor.bytes() < ArenaBytes(model, before) ? 1 : 0;
  }
  EXPECT_GT(lowered, 40);
}

TEST(PlacePeakFirst, ItsPlansAreValidAndItsBoundsAreTrue) {
  int disproved = 0;
  for (int seed = 0; seed < 1500; ++seed) {
    const ReducedProblem reduced = ReducedProblem::Random(seed, {});
    const Model& model = reduced.model();
    const int64_t best = *SmallestArenaByBruteForce(reduced.problem(), 200);
    Effort effort(INT64_MAX);
    const PeakFirstResult result =
        PlacePeakFirst(model, 0, std::min(2, model.timeline_cells),
                       2 + seed % 5, best - seed % 2, seed, effort);
    ASSERT_LE(result.bound, best) << seed;
    if (result.offsets) reduced.Verified(*result.offsets);
    disproved += result.bound == best ? 1 : 0;
  }
  EXPECT_GT(disproved, 50);
}

TEST(Split, TakesNestedLifetimesApartCompletely) {
  Problem problem;
  for (int i = 0; i < 50'000; ++i) {
    problem.buffers.push_back(
        {.lower = 2 * i, .upper = 200'000 - i, .size = 1});
    problem.buffers.push_back(
        {.lower = 2 * i + 1, .upper = 2 * i + 2, .size = 5});
  }
  const ReducedProblem reduced = *ReducedProblem::From(problem);
  const Partition partition = Split(reduced.model());
  EXPECT_THAT(partition.parts, testing::IsEmpty());
  EXPECT_EQ(reduced.Verified(partition.offsets), 50'005);
}

}  // namespace
}  // namespace tensorstow::placement
