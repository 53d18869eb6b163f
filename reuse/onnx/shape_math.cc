#include "tensorstow/reuse/onnx/shape_math.h"

#include <algorithm>
#include <numeric>
#include <string_view>

#include "absl/strings/str_cat.h"

namespace tensorstow::onnx_import {
namespace {

Expr BroadcastDim(Operation& op, const Expr& a, const Expr& b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  if (a.exact() && b.exact()) {
    op.Fail(absl::StrCat("the dimensions ", a.hi(), " and ", b.hi(),
                         " do not broadcast"));
  }
  if (a.exact()) return a;
  if (b.exact()) return b;
  // A run succeeds only if the other is the same or 1.
  if (a.lo() > 1) return a;
  if (b.lo() > 1) return b;
  return Max(a, b);
}

// An index that may count from the end, held within [first, last].
Expr Locate(const Expr& index, const Expr& dim, const Expr& first,
            const Expr& last) {
  if (index == kInfinite) return last;
  if (index.hi() < 0) return Max(Min(index + dim, last), first);
  if (index.lo() >= 0) return Min(index, last);
  return Expr::Opaque(absl::StrCat("locate", first.Key(), ",", last.Key()),
                      index, dim, first.lo(), last.hi());
}

// The node's axes, or the first `count` if it lists none.
std::optional<std::vector<int64_t>> AxesOrFirst(Operation& op, size_t count) {
  std::optional<std::vector<int64_t>> axes = op.ExactList(3, "axes");
  if (axes && axes->empty()) {
    axes->resize(count);
    std::ranges::iota(*axes, 0);
  }
  return axes;
}

}  // namespace

Shape Broadcast(Operation& op, const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  for (int i = 1; i <= std::min(a.size(), b.size()); ++i) {
    result.end()[-i] = BroadcastDim(op, a.end()[-i], b.end()[-i]);
  }
  return result;
}

Shape MatMulShape(Operation& op, Shape a, Shape b) {
  if (a.empty() || b.empty()) {
    op.Fail("a scalar is no matrix");
    return {};
  }
  Shape tail;
  if (a.size() > 1) tail.push_back(a.end()[-2]);
  if (b.size() > 1) tail.push_back(b.back());
  a.resize(std::max<size_t>(a.size(), 2) - 2);
  b.resize(std::max<size_t>(b.size(), 2) - 2);
  Shape result = Broadcast(op, a, b);
  result.append_range(tail);
  return result;
}

Shape WindowShape(Operation& op, const Shape& input, const Shape& kernel) {
  if (input.size() < 3 || (!kernel.empty() && kernel.size() != input.size())) {
    op.Fail("its input and its window do not agree in rank");
    return {};
  }
  const int axes = input.size() - 2;
  const auto attribute = [&](std::string_view name, int i, int64_t fallback) {
    const auto list = op.Ints(name);
    return Expr(list && i < list->size() ? (*list)[i] : fallback);
  };
  const bool transposed = op.type == "ConvTranspose";
  const std::string_view auto_pad = op.Text("auto_pad");
  Shape result = input;
  if (!kernel.empty()) {
    result[1] =
        transposed ? kernel[1] * op.Int("group").value_or(1) : kernel[0];
  }
  for (int i = 0; i < axes; ++i) {
    const Expr& size = input[i + 2];
    const Expr stride = attribute("strides", i, 1);
    const Expr before = attribute("pads", i, 0);
    const Expr pads = before + attribute("pads", i + axes, 0);
    const Expr width =
        kernel.empty() ? attribute("kernel_shape", i, 1) : kernel[i + 2];
    const Expr span = (width - 1) * attribute("dilations", i, 1) + 1;
    Expr& out = result[i + 2];
    if (auto_pad.starts_with("SAME")) {
      out = transposed ? size * stride : DivideUp(size, stride);
    } else if (transposed) {
      out =
          stride * (size - 1) + attribute("output_padding", i, 0) + span - pads;
    } else if (op.Int("ceil_mode").value_or(0) != 0) {
      // No window starts in the padding at the end.
      out = Min(DivideUp(size + pads - span, stride) + 1,
                DivideUp(size + before, stride));
    } else {
      out = Divide(size + pads - span + stride, stride);
    }
  }
  return result;
}

std::optional<std::vector<AxisSlice>> Slices(Operation& op) {
  const auto starts = op.List(1, "starts");
  const auto ends = op.List(2, "ends");
  const auto steps = op.ExactList(4);
  if (!starts || !ends || !steps) return std::nullopt;
  const auto axes = AxesOrFirst(op, starts->size());
  if (!axes) return std::nullopt;
  if (ends->size() != starts->size() || axes->size() != starts->size() ||
      (!steps->empty() && steps->size() != starts->size()) ||
      std::ranges::contains(*steps, 0)) {
    op.Fail("its lists differ in length, or a step is 0");
    return std::nullopt;
  }
  std::vector<AxisSlice> slices;
  for (const Expr& dim : op.ShapeOf(0)) slices.push_back({.length = dim});
  for (int i = 0; i < axes->size(); ++i) {
    const std::optional<int> axis = op.Axis((*axes)[i], slices.size());
    if (!axis) return std::nullopt;
    const Expr& dim = op.ShapeOf(0)[*axis];
    const int64_t step = steps->empty() ? 1 : (*steps)[i];
    const Expr last = step > 0 ? dim : dim - 1;
    const Expr start = Locate((*starts)[i], dim, 0, last);
    const Expr end = Locate((*ends)[i], dim, step > 0 ? 0 : -1, last);
    Expr reach = step > 0 ? end - start : start - end;
    // Forward, with both ends counted from the same side, clamping only
    // shortens.
    const bool same_side = std::min((*starts)[i].lo(), (*ends)[i].lo()) >= 0 ||
                           std::max((*starts)[i].hi(), (*ends)[i].hi()) < 0;
    if (step > 0 && same_side && (*ends)[i] != kInfinite) {
      reach = Min(reach, (*ends)[i] - (*starts)[i]);
    }
    const Expr length = Min(Max(reach, 0), dim);
    slices[*axis] = {start, step,
                     length == 0 ? 0 : DivideUp(length, std::abs(step))};
  }
  return slices;
}

std::optional<std::vector<Expr>> Pads(Operation& op) {
  const int rank = op.Rank(0);
  const auto listed = op.List(1, "pads");
  const auto axes = AxesOrFirst(op, rank);
  if (!listed || !axes || listed->size() != 2 * axes->size())
    return std::nullopt;
  std::vector<Expr> pads(2 * rank);
  for (int i = 0; i < axes->size(); ++i) {
    const std::optional<int> axis = op.Axis((*axes)[i], rank);
    if (!axis) return std::nullopt;
    pads[*axis] = (*listed)[i];
    pads[*axis + rank] = (*listed)[i + axes->size()];
  }
  return pads;
}

}  // namespace tensorstow::onnx_import
