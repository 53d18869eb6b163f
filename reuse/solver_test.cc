#include "tensorstow/reuse/solver.h"

#include <algorithm>
#include <atomic>

#include "tensorstow/base/testing.h"
#include "tensorstow/reuse/testing/brute_force.h"
#include "tensorstow/reuse/testing/problems.h"
#include "tensorstow/reuse/verifier.h"

namespace tensorstow {
namespace {

using testing::ElementsAre;

// Its bound is 1024, which no quick search reaches.
Problem HardProblem() {
  return WithoutHints(RandomTiling(SeededDraw(1), 600, 64, 1024));
}

// At most 6 bytes are live at once, but "b" cannot be where "a" and "c" need
// it.
Problem NeedsMoreThanItsLoad() {
  return {
      .buffers = {{.id = "a", .lower = 0, .upper = 1, .size = 4, .offset = 0},
                  {.id = "b", .lower = 0, .upper = 2, .size = 2},
                  {.id = "c", .lower = 1, .upper = 2, .size = 4, .offset = 2}}};
}

TEST(Solve, AnEmptyProblemNeedsNoArena) { EXPECT_EQ(*Solve({}), Plan()); }

TEST(Solve, UsesTheHoleBelowTheFirstLiveBuffer) {
  ASSERT_OK_AND_ASSIGN(
      const Plan plan,
      Solve({.buffers = {{.lower = 0, .upper = 2, .size = 100},
                         {.lower = 1, .upper = 3, .size = 80},
                         {.lower = 2, .upper = 4, .size = 60}}}));
  EXPECT_EQ(plan.arena_bytes, 180);
  EXPECT_TRUE(plan.optimal());
}

TEST(Solve, ProvesABoundAboveTheLiveBytes) {
  ASSERT_OK_AND_ASSIGN(const Plan plan, Solve(NeedsMoreThanItsLoad()));
  EXPECT_EQ(plan, (Plan{{0, 6, 2}, 8, 8}));
}

TEST(Solve, ProvesThatNothingFits) {
  Problem problem = NeedsMoreThanItsLoad();
  problem.capacity = 7;
  EXPECT_GT(Solve(problem)->lower_bound_bytes, 7);
}

TEST(Solve, TheTopBuffersPaddingIsOutsideTheArena) {
  const Problem problem = {
      .buffers = {{.upper = 1, .size = 65, .alignment = 64},
                  {.upper = 1, .size = 190, .alignment = 64}}};
  EXPECT_EQ(*Solve(problem), (Plan{{192, 0}, 257, 257}));
}

TEST(Solve, TheBoundCountsThePaddingOfEachAlignment) {
  Problem problem = {.buffers = std::vector<Buffer>(
                         3000, {.upper = 1, .size = 100, .alignment = 256})};
  problem.buffers.push_back({.upper = 1, .size = 4, .alignment = 4});
  EXPECT_EQ(
      Solve(problem, {.time_limit = absl::ZeroDuration()})->lower_bound_bytes,
      2999 * 256 + 100);
}

TEST(Solve, EvenTheFirstPlanUsesGaps) {
  const Problem problem = {
      .buffers = {{.upper = 3, .size = 1000, .gaps = {{1, 2}}},
                  {.lower = 1, .upper = 2, .size = 600}}};
  EXPECT_EQ(Solve(problem, {.time_limit = absl::ZeroDuration()})->arena_bytes,
            1000);
}

TEST(Solve, AGrowingBufferMayHaveManyWindows) {
  Problem problem = {.buffers = {{.upper = 50'000, .size = 50'000},
                                 {.upper = 25'000, .size = 25'000}}};
  for (int time = 0; time < 50'000; ++time)
    problem.buffers[0].gaps.push_back({time, time + 1, 0, time + 1});
  EXPECT_EQ(Solve(problem)->arena_bytes, 50'000);
}

TEST(Solve, FillsTheHolesBetweenManyFixedBuffers) {
  Problem problem;
  for (int i = 0; i < 30'000; ++i) {
    problem.buffers.push_back({.upper = 1, .size = 33 + i % 31});
    problem.buffers.push_back({.upper = 1, .size = 64, .offset = 128 * i + 64});
  }
  EXPECT_EQ(Solve(problem)->arena_bytes, 128 * 30'000);
}

TEST(Solve, FitsABufferInsideAGroupsHole) {
  const Problem problem = {.buffers = {{.upper = 1, .size = 4},
                                       {.upper = 1, .size = 4},
                                       {.upper = 1, .size = 3}},
                           .ties = {{.buffer = 1, .base = 0, .distance = 7}}};
  EXPECT_THAT(Solve(problem)->offsets, ElementsAre(0, 7, 4));
}

TEST(Solve, KeepsHintsThatAreAsGoodAsAnyPlan) {
  const Problem problem = RandomTiling(SeededDraw(1), 600, 64, 1024);
  ASSERT_OK_AND_ASSIGN(const Plan plan, Solve(problem));
  for (size_t i = 0; i < plan.offsets.size(); ++i)
    EXPECT_EQ(plan.offsets[i], problem.buffers[i].hint);
}

TEST(Solve, HandlesTheLargestSizesAndTimes) {
  const int64_t size = kMaxProblemBytes / 4;
  Problem problem = {
      .buffers = {{.lower = INT64_MIN, .upper = 1, .size = size},
                  {.lower = 0, .upper = INT64_MAX, .size = size + 1},
                  {.lower = 1, .upper = 2, .size = size - 1}},
      .capacity = INT64_MAX};
  EXPECT_OK(Solve(problem));
  problem.capacity.reset();
  EXPECT_EQ(Solve(problem)->arena_bytes, 2 * size + 1);
  problem.buffers.push_back({.id = "d", .size = size + 1});
  EXPECT_THAT(Solve(problem), FailsWith("sizes overflow at 'd'"));
}

TEST(Solve, NamesContradictions) {
  const Problem two = {.buffers = {{.id = "a", .upper = 1, .size = 4},
                                   {.id = "b", .upper = 1, .size = 4}}};
  Problem problem = two;
  problem.buffers[0].offset = 0;
  problem.buffers[1].offset = 3;
  EXPECT_THAT(Solve(problem), FailsWith("contradict each other: 'a' and 'b'"));
  EXPECT_EQ(ClashingBuffers(Solve(problem).status()), std::pair(0, 1));
  problem.ties = {{1, 0, 4}};
  EXPECT_THAT(Solve(problem), FailsWith("fixed offset of 'b' contradicts"));
  EXPECT_EQ(ClashingBuffers(Solve(problem).status()), std::nullopt);
  problem = two;
  problem.ties = {{1, 0, 4}, {0, 1, 4}};
  EXPECT_THAT(Solve(problem), FailsWith("tie of 'a' to 'b' contradicts"));
  problem.ties.pop_back();
  problem.buffers[0].alignment = problem.buffers[1].alignment = 8;
  EXPECT_THAT(Solve(problem), FailsWith("alignment of 'b' contradicts"));
}

TEST(Solve, RefusesMalformedProblems) {
  EXPECT_THAT(Solve({.buffers = {{.id = "a", .lower = 1}}}),
              FailsWith("[1, 0) of 'a' is backwards"));
  EXPECT_THAT(Solve({.buffers = {{.size = -1}}}), FailsWith("is negative"));
  EXPECT_THAT(Solve({.claims = {{}}}), FailsWith("names buffer 0 of 0"));
  EXPECT_THAT(Solve({.ties = {{}}}), FailsWith("a tie names buffers"));
  EXPECT_THAT(Solve({.capacity = -1}), FailsWith("capacity is negative"));
}

TEST(Solve, AZeroDeadlineGivesAValidPlanAndItsGap) {
  Problem problem = HardProblem();
  problem.buffers[0].offset = 1;
  problem.capacity = 1024;
  ASSERT_OK_AND_ASSIGN(const Plan plan,
                       Solve(problem, {.time_limit = absl::ZeroDuration()}));
  EXPECT_EQ(*VerifyOffsets(problem, plan.offsets), plan.arena_bytes);
  EXPECT_GT(plan.arena_bytes, 1024);
  EXPECT_LE(plan.lower_bound_bytes, 1024);
}

TEST(Solve, AnInterruptGivesTheBestPlanSoFar) {
  std::atomic<bool> interrupt = false;
  std::vector<int64_t> seen;
  const auto progress = [&](int64_t bytes, int64_t /*bound*/) {
    seen.push_back(bytes);
    interrupt = bytes < seen.front();
  };
  ASSERT_OK_AND_ASSIGN(
      const Plan plan,
      Solve(HardProblem(), {.time_limit = absl::InfiniteDuration(),
                            .interrupt = &interrupt,
                            .progress = progress}));
  EXPECT_LE(plan.arena_bytes, seen.back());
  EXPECT_EQ(plan.lower_bound_bytes, 1024);
}

TEST(Solve, ThreadsDoNotChangeThePlan) {
  for (int seed = 0; seed < 8; ++seed) {
    const Problem problem =
        WithoutHints(RandomTiling(SeededDraw(seed), 60, 40, 1024));
    ASSERT_OK_AND_ASSIGN(const Plan plan, Solve(problem, {.threads = 1}));
    EXPECT_EQ(plan.arena_bytes, 1024);
    EXPECT_EQ(*Solve(problem, {.threads = 4}), plan);
  }
}

TEST(Solve, ImprovesALargeProblemOnAnyThreads) {
  Problem problem = RandomIntervals(
      SeededDraw(1),
      {.buffers = 4000, .times = 3000, .longest = 60, .largest = 1000});
  ASSERT_OK_AND_ASSIGN(const Plan first,
                       Solve(problem, {.time_limit = absl::ZeroDuration()}));
  ASSERT_FALSE(first.optimal());
  problem.capacity = (first.arena_bytes + first.lower_bound_bytes) / 2;
  ASSERT_OK_AND_ASSIGN(const Plan plan, Solve(problem, {.threads = 1}));
  EXPECT_OK(Verify(problem, plan));
  EXPECT_EQ(*Solve(problem, {.threads = 4}), plan);
}

TEST(Solve, StreamsThatNeverMeetEachGetTheirOwnBytes) {
  Problem problem;
  int64_t needed = 0;
  for (int track = 0; track < 3; ++track) {
    const Problem stream = RandomIntervals(
        SeededDraw(track), {.buffers = 1000, .times = 1000, .largest = 100});
    needed += Solve(stream)->arena_bytes;
    for (const Buffer& buffer : stream.buffers) {
      if (buffer.lower == buffer.upper) continue;
      const int index = static_cast<int>(problem.buffers.size());
      problem.buffers.push_back({.size = buffer.size});
      problem.claims.push_back({index, track, buffer.lower, buffer.lower + 1});
      for (int other = 0; other < 3; ++other) {
        problem.claims.push_back(
            other == track
                ? Claim{index, other, buffer.lower, buffer.upper, true}
                : Claim{index, other, 0, 1000, true});
      }
    }
  }
  problem.capacity = needed + needed / 20;
  ASSERT_OK_AND_ASSIGN(const Plan plan, Solve(problem));
  EXPECT_OK(Verify(problem, plan));
  EXPECT_GE(plan.arena_bytes, needed);
}

TEST(Solve, MatchesBruteForceWithEveryConstraintKind) {
  int solved = 0;
  for (int seed = 0; seed < 3000; ++seed) {
    SCOPED_TRACE(seed);
    const Draw draw = SeededDraw(seed);
    Problem problem = RandomIntervals(draw, {.buffers = 2 + seed % 5});
    AddConstraints(draw, problem);
    const absl::StatusOr<Plan> plan = Solve(problem, {.threads = 1});
    if (!plan.ok()) {
      ASSERT_THAT(plan, FailsWith("contradict"));
      ASSERT_EQ(SmallestArenaByBruteForce(problem, 20), std::nullopt);
      continue;
    }
    ASSERT_TRUE(IsValidByBruteForce(problem, plan->offsets));
    ASSERT_EQ(SmallestArenaByBruteForce(problem, plan->arena_bytes),
              plan->arena_bytes);
    ASSERT_TRUE(plan->optimal());
    ++solved;

    problem.capacity = plan->arena_bytes;
    ASSERT_EQ(Solve(problem, {.threads = 1})->arena_bytes, plan->arena_bytes);
    if (--*problem.capacity < 0) continue;
    ASSERT_EQ(Solve(problem, {.threads = 1})->lower_bound_bytes,
              plan->arena_bytes);
  }
  EXPECT_GT(solved, 2000);
}

}  // namespace
}  // namespace tensorstow
