// perf/weights/peers_test.py holds the same code to NumPy's bits.

#include "tensorstow/varmgr/convert.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <random>
#include <vector>

#include "tensorstow/base/testing.h"
#include "tensorstow/varmgr/cast.h"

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

// Into a misaligned buffer that starts dirty.
Bytes Converted(const Road& road, const Bytes& from) {
  Bytes to(*ByteSize(road.to()) + 1, std::byte{0xdd});
  EXPECT_OK(ConvertData(road, from, std::span(to).subspan(1)));
  return {to.begin() + 1, to.end()};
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

void CheckTranspose(const Descriptor& form, const Extents& axes,
                    std::mt19937_64& random) {
  SCOPED_TRACE(ToString(form));
  Road road = *Road::From(form);
  ASSERT_OK(road.Transpose(axes));
  const int width = DtypeBits(form.type) / 8;
  const Bytes from = RandomBytes(*ByteSize(form), random);
  Bytes expected(from.size());
  Extents index(axes.size());
  for (size_t at = 0; at < from.size(); at += width) {
    int64_t target = 0;
    for (const int64_t axis : axes) {
      target = target * form.shape[axis] + index[axis];
    }
    std::memcpy(&expected[target * width], &from[at], width);
    for (int i = std::ssize(axes) - 1; i >= 0 && ++index[i] == form.shape[i];) {
      index[i--] = 0;
    }
  }
  ASSERT_TRUE(Converted(road, from) == expected);
  ASSERT_TRUE(Converted(road.Inverse(), expected) == from);
}

TEST(Convert, TransposesAnyAxes) {
  std::mt19937_64 random(2);
  for (int round = 0; round < 400; ++round) {
    Descriptor form = {kWidths[random() % 4], Extents(random() % 6)};
    for (int64_t& extent : form.shape) {
      extent = random() % std::array{1, 99, 300, 50, 18, 9}[form.shape.size()];
    }
    Extents axes(form.shape.size());
    std::iota(axes.begin(), axes.end(), 0);
    std::ranges::shuffle(axes, random);
    CheckTranspose(form, axes, random);
  }
  for (const Dtype type : kWidths) {
    CheckTranspose({type, {1031, 1100}}, {1, 0}, random);
    CheckTranspose({type, {3, 70'001}}, {1, 0}, random);
    CheckTranspose({type, {2, 3, 140'000}}, {1, 0, 2}, random);
  }
}

// Element (n, c, p) holds a number of its own, and padding holds zero.
Bytes Images(const Descriptor& form, int64_t channels, int64_t pixels) {
  const int width = DtypeBits(form.type) / 8;
  const int64_t block =
      form.layout == Layout::kNhwc ? channels : ChannelBlock(form.layout);
  Bytes bytes(*ByteSize(form));
  for (int64_t i = 0; i < form.shape[0] * channels * pixels; ++i) {
    const int64_t n = i / pixels / channels;
    const int64_t c = i / pixels % channels;
    const int64_t blocks = n * ((channels + block - 1) / block) + c / block;
    const uint64_t value = i * 0x9e3779b97f4a7c15 + 1;
    std::memcpy(
        &bytes[((blocks * pixels + i % pixels) * block + c % block) * width],
        &value, width);
  }
  return bytes;
}

TEST(Convert, GoesBetweenAnyTwoLayouts) {
  std::mt19937_64 random(3);
  for (int round = 0; round < 600; ++round) {
    const Extents shape = {static_cast<int64_t>(random() % 3 + 1),
                           static_cast<int64_t>(random() % 50),
                           static_cast<int64_t>(random() % 6 + 1),
                           static_cast<int64_t>(random() % 6 + 1)};
    Road start = *Road::From({kWidths[random() % 4], shape, Layout::kNchw});
    ASSERT_OK(start.ToLayout(static_cast<Layout>(random() % 4 + 1)));
    Road road = *Road::From(start.to());
    ASSERT_OK(road.ToLayout(static_cast<Layout>(random() % 4 + 1)));
    const int64_t pixels = shape[2] * shape[3];
    ASSERT_TRUE(Converted(road, Images(road.from(), shape[1], pixels)) ==
                Images(road.to(), shape[1], pixels))
        << ToString(road.from()) << " to " << ToString(road.to());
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
