#include "tensorstow/arena/growth_policy.h"

#include <cstdint>

#include "tensorstow/base/testing.h"

namespace tensorstow {
namespace {

constexpr uint64_t kPeak = 1'000'000;
constexpr uint64_t kRequest = kPeak / 10;

// A loop that misses at its peak in each round, and is served by a move.
// Returns the first round in which it may grow by a whole request instead.
int RoundsUntilRoom(GrowthPolicy& policy) {
  for (int round = 1;; ++round) {
    if (policy.NoteMiss(kRequest, kPeak - kRequest) >= kPeak + kRequest)
      return round;
    policy.NoteMoved(kRequest);
    policy.NoteUsed(kPeak);
  }
}

TEST(GrowthPolicy, AStuckLoopGetsRoomSoonWhereMovesAreDear) {
  GrowthPolicy policy(/*cheap_moves=*/false);
  EXPECT_EQ(RoundsUntilRoom(policy), 4);
}

TEST(GrowthPolicy, AStuckLoopFirstMovesItsPeakWhereMovesAreCheap) {
  GrowthPolicy policy(/*cheap_moves=*/true);
  EXPECT_EQ(RoundsUntilRoom(policy), 11);
}

TEST(GrowthPolicy, AResetTakesTheSlackBack) {
  GrowthPolicy policy(/*cheap_moves=*/true);
  RoundsUntilRoom(policy);
  policy.Reset(0);
  EXPECT_EQ(policy.NoteMiss(kRequest, kPeak - kRequest), kPeak);
}

}  // namespace
}  // namespace tensorstow
