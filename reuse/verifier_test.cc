#include "tensorstow/reuse/verifier.h"

#include <vector>

#include "tensorstow/base/testing.h"
#include "tensorstow/reuse/testing/brute_force.h"
#include "tensorstow/reuse/testing/problems.h"

namespace tensorstow {
namespace {

absl::StatusOr<int64_t> Check(const Problem& problem,
                              const std::vector<int64_t>& offsets) {
  return VerifyOffsets(problem, offsets);
}

Problem TwoBuffers() {
  return {.buffers = {{.id = "a", .lower = 0, .upper = 3, .size = 4},
                      {.id = "b", .lower = 2, .upper = 5, .size = 4}}};
}

TEST(Verifier, NamesTheBuffersTheBytesAndTheTime) {
  EXPECT_EQ(*Check(TwoBuffers(), {0, 4}), 8);
  EXPECT_THAT(Check(TwoBuffers(), {0, 3}),
              FailsWith("'a' and 'b' both use the bytes [3, 4) at time 2"));
}

TEST(Verifier, LifetimesAreHalfOpen) {
  Problem problem = TwoBuffers();
  problem.buffers[1].lower = 3;
  EXPECT_EQ(*Check(problem, {0, 0}), 4);
}

TEST(Verifier, ChecksEachBuffersOwnConstraints) {
  Problem problem = TwoBuffers();
  EXPECT_THAT(Check(problem, {0}), FailsWith("1 offsets for 2 buffers"));
  EXPECT_THAT(Check(problem, {-4, 0}), FailsWith("outside any arena"));
  EXPECT_THAT(Check(problem, {INT64_MAX, 0}), FailsWith("outside any arena"));
  problem.buffers[1].alignment = 3;
  EXPECT_THAT(Check(problem, {0, 4}), FailsWith("alignment 3"));
  problem.buffers[1].offset = 9;
  EXPECT_THAT(Check(problem, {0, 6}), FailsWith("is fixed at 9"));
  problem.ties = {{.buffer = 1, .base = 0, .distance = 2}};
  EXPECT_THAT(Check(problem, {0, 9}), FailsWith("not 2 bytes after 'a'"));
  EXPECT_OK(Check(problem, {7, 9}));
}

TEST(Verifier, ChecksTheArenaAndTheCapacity) {
  Problem problem = TwoBuffers();
  EXPECT_THAT(Verify(problem, {{0, 4}, 7}), FailsWith("past the arena of 7"));
  problem.capacity = 8;
  EXPECT_OK(Verify(problem, {{0, 4}, 8}));
  EXPECT_THAT(Verify(problem, {{0, 5}, 9}), FailsWith("exceeds the capacity"));
}

TEST(Verifier, AgreesWithBruteForce) {
  const Draw draw = SeededDraw(1);
  int valid = 0;
  for (int round = 0; round < 30'000; ++round) {
    Problem problem = RandomIntervals(
        draw, {.buffers = 2 + round % 7, .times = 12, .longest = 4});
    AddConstraints(draw, problem);
    std::vector<int64_t> offsets;
    offsets.reserve(problem.buffers.size());
    for (const Buffer& buffer : problem.buffers) {
      offsets.push_back(buffer.offset.value_or(buffer.alignment * draw(0, 6)));
    }
    for (const Tie& tie : problem.ties)
      offsets[tie.buffer] = offsets[tie.base] + tie.distance;
    const bool expected = IsValidByBruteForce(problem, offsets);
    ASSERT_EQ(Check(problem, offsets).ok(), expected) << round;
    valid += expected ? 1 : 0;
  }
  EXPECT_GT(valid, 5000);
  EXPECT_LT(valid, 25'000);
}

}  // namespace
}  // namespace tensorstow
