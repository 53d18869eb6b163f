#include "tensorstow/varmgr/convert.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <functional>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/base/rounding.h"
#include "tensorstow/varmgr/cast.h"
#include "tensorstow/varmgr/parallel.h"
#include "tensorstow/varmgr/scratch.h"
#include "tensorstow/varmgr/strided_copy.h"

namespace tensorstow {
namespace {

using varmgr::CopyAxis;

int ElementBytes(const Descriptor& form) { return DtypeBits(form.type) / 8; }

Extents Strides(const Descriptor& form) {
  Extents strides = form.shape;
  int64_t stride = ElementBytes(form);
  for (int i = std::ssize(strides) - 1; i >= 0; --i) {
    stride *= std::exchange(strides[i], stride);
  }
  return strides;
}

void Transpose(const RoadStep& step, const std::byte* from, std::byte* to) {
  const Extents from_strides = Strides(step.from);
  const Extents to_strides = Strides(step.to);
  std::vector<CopyAxis> axes;
  axes.reserve(step.axes.size());
  for (size_t i = 0; i < step.axes.size(); ++i) {
    axes.push_back(
        {step.to.shape[i], from_strides[step.axes[i]], to_strides[i]});
  }
  varmgr::StridedCopy(from, to, ElementBytes(step.from), std::move(axes));
}

// Every layout is a blocked one: NCHW has blocks of one channel, and NHWC has
// one block of them all.
struct Images {
  explicit Images(const Descriptor& form) : element(ElementBytes(form)) {
    const bool last = form.layout == Layout::kNhwc;
    count = form.shape[0];
    channels = form.shape[last ? 3 : 1];
    pixels = form.shape[2] * form.shape[last ? 1 : 3];
    block = last ? channels : ChannelBlock(form.layout);
  }

  int64_t pixel_stride() const { return block * element; }
  int64_t block_stride() const { return pixels * pixel_stride(); }
  int64_t image_stride() const {
    return CeilDiv(channels, block) * block_stride();
  }
  int64_t OffsetOf(int64_t channel) const {
    return channel / block * block_stride() + channel % block * element;
  }

  int64_t element, count, channels, pixels, block;
};

void ChangeLayout(const RoadStep& step, const std::byte* from, std::byte* to) {
  const Images in(step.from);
  const Images out(step.to);
  if (out.channels % out.block != 0) {
    std::byte* last_block = to + out.image_stride() - out.block_stride();
    const int64_t grain = (int64_t{1} << 20) / out.block_stride() + 1;
    varmgr::ParallelRanges(out.count, grain, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        std::memset(last_block + i * out.image_stride(), 0, out.block_stride());
      }
    });
  }
  // Channels are taken in groups of each block size, largest first: within a
  // group, both sides have even strides.
  std::vector<int64_t> groups = {ChannelBlock(step.from.layout),
                                 ChannelBlock(step.to.layout), 1};
  std::ranges::sort(groups, std::greater());
  int64_t done = 0;
  for (size_t first = 0; first < groups.size(); ++first) {
    const int64_t whole = (in.channels - done) / groups[first];
    std::vector<CopyAxis> axes = {
        {in.count, in.image_stride(), out.image_stride()},
        {in.pixels, in.pixel_stride(), out.pixel_stride()}};
    for (size_t i = first; i < groups.size(); ++i) {
      axes.push_back({i == first ? whole : groups[i - 1] / groups[i],
                      in.OffsetOf(groups[i]), out.OffsetOf(groups[i])});
    }
    if (whole == 0) continue;
    varmgr::StridedCopy(from + in.OffsetOf(done), to + out.OffsetOf(done),
                        in.element, std::move(axes));
    done += whole * groups[first];
  }
}

void Apply(const RoadStep& step, std::span<const std::byte> from,
           std::byte* to) {
  if (step.kind == RoadStep::Kind::kCast) {
    varmgr::CastElements(step.from.type, from.data(), step.to.type, to,
                         from.size() / ElementBytes(step.from));
  } else if (step.kind == RoadStep::Kind::kTranspose) {
    Transpose(step, from.data(), to);
  } else {
    ChangeLayout(step, from.data(), to);
  }
}

}  // namespace

absl::Status ConvertData(const Road& road, std::span<const std::byte> from,
                         std::span<std::byte> to) {
  for (const auto& [form, size] : {std::pair(&road.from(), from.size()),
                                   std::pair(&road.to(), to.size())}) {
    if (const uint64_t needed = *ByteSize(*form); size != needed) {
      return absl::InvalidArgumentError(
          absl::StrCat(ToString(*form), " has ", needed,
                       " bytes, and its buffer has ", size));
    }
  }
  if (from.empty()) return absl::OkStatus();
  if (std::less()(from.data(), to.data() + to.size()) &&
      std::less<const std::byte*>()(to.data(), from.data() + from.size())) {
    return absl::InvalidArgumentError("the two buffers overlap");
  }
  std::vector<const RoadStep*> moves;
  for (const RoadStep& step : road.steps()) {
    if (step.kind != RoadStep::Kind::kRelabel) moves.push_back(&step);
  }
  if (moves.empty()) {
    varmgr::StridedCopy(from.data(), to.data(), 1, {{std::ssize(from), 1, 1}});
    return absl::OkStatus();
  }
  varmgr::Scratch held;
  for (const RoadStep* step : std::span(moves).first(moves.size() - 1)) {
    ABSL_ASSIGN_OR_RETURN(varmgr::Scratch next,
                          varmgr::Scratch::Allocate(*ByteSize(step->to)));
    Apply(*step, from, next.bytes().data());
    held = std::move(next);
    from = held.bytes();
  }
  Apply(*moves.back(), from, to.data());
  return absl::OkStatus();
}

}  // namespace tensorstow
