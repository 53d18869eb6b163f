// perf/weights/peers_test.py holds the same code to NumPy's bits.

#include "tensorstow/varmgr/convert.h"

#include <array>
#include <random>
#include <utility>
#include <vector>

#include "tensorstow/base/testing.h"
#include "tensorstow/varmgr/cast.h"
#include "tensorstow/varmgr/conversion_model.h"

namespace tensorstow {
namespace {

using Bytes = std::vector<std::byte>;

constexpr std::array kWidths = {Dtype::kU8, Dtype::kF16, Dtype::kF32,
                                Dtype::kF64};

Bytes RandomBytes(size_t size, std::mt19937_64& random) {
  Bytes bytes(size);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
  return bytes;
}

TEST(Convert, CastsRoundToNearestEven) {
  const auto narrow = [](float value, Dtype type) {
    uint16_t bits = 0;
    varmgr::CastElements(Dtype::kF32, reinterpret_cast<std::byte*>(&value),
                         type, reinterpret_cast<std::byte*>(&bits), 1);
    return bits;
  };
  EXPECT_EQ(narrow(2049, Dtype::kF16), 0x6800);
  EXPECT_EQ(narrow(2051, Dtype::kF16), 0x6802);
  EXPECT_EQ(narrow(65519, Dtype::kF16), 0x7bff);
  EXPECT_EQ(narrow(-65520, Dtype::kF16), 0xfc00);
  EXPECT_EQ(narrow(0x1p-25F, Dtype::kF16), 0);
  EXPECT_EQ(narrow(0x1.8p-24F, Dtype::kF16), 2);
  EXPECT_EQ(narrow(257, Dtype::kBf16), 0x4380);
  EXPECT_EQ(narrow(259, Dtype::kBf16), 0x4382);
}

TEST(Convert, VectorsGiveThePortableBits) {
  std::mt19937_64 random(1);
  constexpr int64_t kCount = 1'100'003;
  const Bytes from = RandomBytes(4 * kCount, random);
  for (const Dtype in : {Dtype::kF32, Dtype::kF16, Dtype::kBf16}) {
    for (const Dtype out : {Dtype::kF32, Dtype::kF16, Dtype::kBf16}) {
      if (in == out) continue;
      Bytes fast(4 * kCount + 1);
      Bytes plain = fast;
      varmgr::CastElements(in, from.data(), out, &fast[1], kCount);
      varmgr::CastElementsPortably(in, from.data(), out, &plain[1], kCount);
      EXPECT_TRUE(fast == plain) << DtypeName(in) << DtypeName(out);
    }
  }
}

TEST(Convert, RandomRoadsAgreeWithTheModel) {
  for (int seed = 0; seed < 2000; ++seed) {
    Program program(seed, 0);
    ASSERT_OK(varmgr::CheckConversion(varmgr::RandomRoad(program, 15), seed))
        << "seed " << seed;
  }
}

TEST(Convert, TransposesLargeTensors) {
  for (const Dtype type : kWidths) {
    for (const auto& [shape, axes] :
         {std::pair<Extents, Extents>{{1031, 1100}, {1, 0}},
          {{3, 70'001}, {1, 0}},
          {{2, 3, 140'000}, {1, 0, 2}}}) {
      Road road = *Road::From({type, shape});
      ASSERT_OK(road.Transpose(axes));
      EXPECT_OK(varmgr::CheckConversion(road, 1));
    }
  }
}

TEST(Convert, ChecksItsBuffers) {
  const Road road = *Road::From({Dtype::kF32, {2}});
  Bytes bytes(12);
  const std::span all(bytes);
  EXPECT_THAT(ConvertData(road, all.first(8), all.last(4)),
              FailsWith("its buffer has 4"));
  EXPECT_THAT(ConvertData(road, all.first(8), all.last(8)),
              FailsWith("overlap"));
}

}  // namespace
}  // namespace tensorstow
