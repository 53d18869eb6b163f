#include "tensorstow/reuse/peak.h"

#include "tensorstow/base/testing.h"

namespace tensorstow {
namespace {

using testing::ElementsAre;

TEST(FindPeak, GivesTheFirstMomentAndTheLargestBuffersFirst) {
  ASSERT_OK_AND_ASSIGN(
      const Peak peak,
      FindPeak(
          {.buffers = {
               {.lower = 0, .upper = 30, .size = 2, .alignment = 64},
               {.lower = 10, .upper = 20, .size = 5},
               {.lower = 20, .upper = 30, .size = 5},
               {.lower = 0, .upper = 30, .size = 1, .gaps = {{10, 30}}}}}));
  EXPECT_EQ(peak.time, 10);
  EXPECT_EQ(peak.bytes, 7);
  EXPECT_THAT(peak.buffers, ElementsAre(1, 0));
}

TEST(LiveBytes, StepsAtEachStartAndEnd) {
  EXPECT_THAT(*LiveBytes({.buffers = {{.lower = 1, .upper = 5, .size = 2},
                                      {.lower = 3, .upper = 9, .size = 4}}}),
              ElementsAre(LiveStep{1, 2}, LiveStep{3, 6}, LiveStep{5, 4},
                          LiveStep{9, 0}));
}

TEST(FindPeak, CountsSharedBytesOnce) {
  EXPECT_EQ(
      FindPeak({.buffers = {{.upper = 1, .size = 8}, {.upper = 1, .size = 8}},
                .ties = {{1, 0, 2}}})
          ->bytes,
      10);
  EXPECT_EQ(FindPeak({})->bytes, 0);
}

}  // namespace
}  // namespace tensorstow
