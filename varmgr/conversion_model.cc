#include "tensorstow/varmgr/conversion_model.h"

#include <array>
#include <cstring>
#include <functional>
#include <numeric>
#include <random>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/varmgr/cast.h"
#include "tensorstow/varmgr/convert.h"

namespace tensorstow::varmgr {
namespace {

using Bytes = std::vector<std::byte>;

int64_t Count(const Extents& shape) {
  return std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

// Where the element with this row-major number in the old form goes.
int64_t Transposed(const RoadStep& step, int64_t element) {
  const Extents& shape = step.from.shape;
  Extents index(shape.size());
  for (size_t i = shape.size(); i-- > 0; element /= shape[i]) {
    index[i] = element % shape[i];
  }
  for (const int64_t axis : step.axes) {
    element = element * shape[axis] + index[axis];
  }
  return element;
}

// Where an image's element is, given its number in NCHW order.
int64_t PlaceIn(const Descriptor& form, int64_t element) {
  const bool last = form.layout == Layout::kNhwc;
  const int64_t channels = form.shape[last ? 3 : 1];
  const int64_t pixels = form.shape[2] * form.shape[last ? 1 : 3];
  const int64_t block = last ? channels : ChannelBlock(form.layout);
  const int64_t n = element / pixels / channels;
  const int64_t c = element / pixels % channels;
  const int64_t blocks = n * ((channels + block - 1) / block) + c / block;
  return (blocks * pixels + element % pixels) * block + c % block;
}

Bytes Expected(const RoadStep& step, const Bytes& from) {
  if (step.kind == RoadStep::Kind::kRelabel) return from;
  Bytes to(*ByteSize(step.to));
  if (step.kind == RoadStep::Kind::kCast) {
    CastElementsPortably(step.from.type, from.data(), step.to.type, to.data(),
                         Count(StorageShape(step.from)));
    return to;
  }
  const int width = DtypeBits(step.from.type) / 8;
  const bool images = step.kind == RoadStep::Kind::kLayout;
  for (int64_t i = Count(step.from.shape); i-- > 0;) {
    std::memcpy(
        &to[width * (images ? PlaceIn(step.to, i) : Transposed(step, i))],
        &from[width * (images ? PlaceIn(step.from, i) : i)], width);
  }
  return to;
}

absl::Status Convert(const Road& road, Bytes& bytes) {
  Bytes to(*ByteSize(road.to()) + 1, std::byte{0xdd});
  ABSL_RETURN_IF_ERROR(ConvertData(road, bytes, std::span(to).subspan(1)));
  to.erase(to.begin());
  for (const RoadStep& step : road.steps()) bytes = Expected(step, bytes);
  if (to == bytes) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat(
      "wrong bytes from ", ToString(road.from()), " to ", ToString(road.to())));
}

Extents RandomAxes(Program& program, size_t rank) {
  Extents axes(rank);
  for (size_t i = 0; i < rank; ++i) {
    axes[i] = i;
    std::swap(axes[i], axes[program.Below(i + 1)]);
  }
  return axes;
}

}  // namespace

Road RandomRoad(Program& program, int max_bits) {
  constexpr std::array kTypes = {Dtype::kF32, Dtype::kF16, Dtype::kBf16,
                                 Dtype::kU8, Dtype::kF64};
  const auto layout = [&] {
    return static_cast<Layout>(program.Below(kLayouts));
  };
  Descriptor form = {.type = kTypes[program.Below(kTypes.size())],
                     .layout = program.Below(2) ? layout() : Layout::kPlain};
  form.shape.resize(form.layout == Layout::kPlain ? program.Below(6) : 4);
  for (const int64_t axis : RandomAxes(program, form.shape.size())) {
    const int bits = program.Below(max_bits + 1);
    max_bits -= bits;
    form.shape[axis] = program.Below(32) == 31
                           ? 0
                           : (1 << bits) - program.Below((1 << bits) / 2 + 1);
  }
  Road road = *Road::From(form);
  for (int tries = 1 + program.Below(8); tries > 0; --tries) {
    const Extents shape = road.to().shape;
    const uint64_t kind = program.Below(7);
    (kind < 2   ? road.Transpose(RandomAxes(program, shape.size()))
     : kind < 4 ? road.ToLayout(layout())
     : kind < 6 ? road.Cast(kTypes[program.Below(kTypes.size())])
                : road.Relabel({shape.rbegin(), shape.rend()}, layout()))
        .IgnoreError();
  }
  return road;
}

absl::Status CheckConversion(const Road& road, uint64_t seed) {
  std::minstd_rand random(seed);
  Bytes bytes(*ByteSize(road.from()));
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random() >> 8);
  ABSL_RETURN_IF_ERROR(Convert(road, bytes));
  return Convert(road.Inverse(), bytes);
}

}  // namespace tensorstow::varmgr
