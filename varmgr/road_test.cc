#include "tensorstow/varmgr/road.h"

#include <vector>

#include "tensorstow/base/testing.h"

namespace tensorstow {
namespace {

using Uses = std::vector<std::vector<RoadStep>>;

const Descriptor kFilter = {Dtype::kF32, {8, 3, 5, 7}, Layout::kNchw};

TEST(Road, RefusesStepsThatCannotBe) {
  Road road = *Road::From(kFilter);
  EXPECT_THAT(road.Cast(Dtype::kI8), FailsWith("casts are among"));
  EXPECT_THAT(road.Transpose(Extents{1, 0, 2, 3}), FailsWith("plain layout"));
  EXPECT_THAT(road.Transpose(Extents{0, 1, 2, 2}), FailsWith("not an order"));
  EXPECT_THAT(road.ToLayout(Layout::kPlain), FailsWith("no channels"));
  EXPECT_THAT(road.Relabel({8}), FailsWith("sizes differ"));
  EXPECT_THAT(road.Append({}), FailsWith("does not join"));
  EXPECT_OK(road.Cast(Dtype::kF32));
  EXPECT_EQ(road, *Road::From(kFilter));
  EXPECT_THAT(Road::From({Dtype::kF32, {-1}}), FailsWith("negative"));
  EXPECT_THAT(Road::From({Dtype::kF4, {2, 2}})->Transpose(Extents{1, 0}),
              FailsWith("under a byte"));
  EXPECT_THAT(Road::From({Dtype::kF32, {1L << 53, 1, 1, 1}, Layout::kNchw})
                  ->ToLayout(Layout::kNchw16c),
              FailsWith("over the limit"));
}

TEST(Road, IsWhatReadersShareAndWritersMirror) {
  Road layout = *Road::From(kFilter);
  ASSERT_OK(layout.ToLayout(Layout::kNchw16c));
  Road half = layout;
  ASSERT_OK(half.Cast(Dtype::kF16));
  Road brain = layout;
  ASSERT_OK(brain.Cast(Dtype::kBf16));
  const Road none = *Road::From(kFilter);
  const auto choose = [](const Uses& readers, const Uses& writers) {
    return *ChooseRoad(kFilter, readers, writers);
  };
  EXPECT_EQ(choose({layout.steps(), layout.steps()}, {}), layout);
  EXPECT_EQ(choose({half.steps()}, {half.Inverse().steps()}), half);
  EXPECT_EQ(choose({half.steps(), brain.steps()}, {}), layout);
  EXPECT_EQ(choose({half.steps()}, {brain.Inverse().steps()}), layout);
  EXPECT_EQ(choose({half.steps()}, {half.steps()}), none);
  EXPECT_EQ(choose({half.steps(), {}}, {}), none);
  EXPECT_EQ(choose({}, {half.Inverse().steps()}), none);
  EXPECT_EQ(choose({}, {}), none);
  Descriptor unknown = kFilter;
  unknown.shape[0] = -1;
  EXPECT_EQ(choose({{{RoadStep::Kind::kRelabel, kFilter, unknown}}}, {}), none);
}

}  // namespace
}  // namespace tensorstow
