#include "tensorstow/pool/replay.h"

#include <random>

#include "gtest/gtest.h"
#include "tensorstow/arena/fake_backing.h"
#include "tensorstow/base/testing.h"
#include "tensorstow/pool/trace.h"

namespace tensorstow {
namespace {

constexpr uint64_t kMiB = 1 << 20;

TEST(TraceTest, ReadsWhatItWritesAndNamesBadLines) {
  const Trace trace = {{0, 3, 100, 16, 0}, {1, 2, 0, 4096, 1}};
  EXPECT_EQ(*ParseTrace(FormatTrace(trace)), trace);
  EXPECT_THAT(ParseTrace("id,lower,upper,size,alignment\na,0,1,8,3\n"),
              FailsWith("line 2"));
}

TEST(ReplayTest, FreesComeFirstAndEmptyLifetimesNeedNothing) {
  Pool pool({std::make_shared<Budget>(kMiB), nullptr, FrozenClock});
  const Trace trace = {{5, 9, kMiB}, {0, 5, kMiB - 3}, {2, 2, kMiB}, {1, 3, 0}};
  ASSERT_OK_AND_ASSIGN(const auto result,
                       Replay(trace, pool, ReplayContents::kChecked));
  EXPECT_OK(result.refusal);
  EXPECT_EQ(result.peak_live_bytes, kMiB);
  EXPECT_EQ(result.last_backing_call_event, 0);
}

TEST(ReplayTest, ARefusalNamesItsEventAndLeavesNothingLive) {
  Pool pool({std::make_shared<Budget>(kMiB), nullptr, FrozenClock});
  ASSERT_OK_AND_ASSIGN(const auto result,
                       Replay({{0, 9, 100}, {4, 9, kMiB}}, pool));
  EXPECT_EQ(result.refused_event, 4);
  EXPECT_EQ(pool.Stats().live_blocks, 0);
  EXPECT_THAT(Replay({{0, 2, INT64_MAX}, {1, 2, 1}}, pool),
              FailsWith("overflow"));
}

TEST(ReplayTest, ClosesOnlyWideGapsThatNoBlockUsed) {
  const Trace trace = {
      {0, 1, 10}, {0, 1, 100}, {1, 2, 10}, {0, 1, 0}, {1, 2, 5}};
  EXPECT_THAT(CloseGaps(trace, {9000, 1000, 1050, 0, 1128}, 64),
              testing::ElementsAre(133, 0, 50, 0, 128));
}

TEST(ReplayTest, RepeatingStepsStopCallingTheBacking) {
  // Activations pile up and then unwind, with a temporary beside each.
  constexpr int kLayers = 50;
  constexpr int kStep = 4 * kLayers;
  for (int seed = 0; seed < 10; ++seed) {
    Trace trace;
    for (int start = 0; start < 30 * kStep; start += kStep) {
      std::mt19937 random(seed);
      for (int layer = 0; layer < kLayers; ++layer) {
        const int time = start + 2 * layer;
        trace.push_back({time, time + 2, (1 + random() % 64) * kMiB});
        trace.push_back(
            {time + 1, start + kStep - layer, (1 + random() % 64) * kMiB});
      }
    }
    Pool pool({nullptr, std::make_unique<FakeBacking>(2 * kMiB), FrozenClock});
    ASSERT_OK_AND_ASSIGN(const auto result, Replay(trace, pool));
    EXPECT_LE(result.peak_reserved_bytes, 1.13 * result.peak_live_bytes);
    EXPECT_LT(result.last_backing_call_event.value(), 15 * kStep);
  }
}

}  // namespace
}  // namespace tensorstow
