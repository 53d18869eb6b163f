#include "tensorstow/varmgr/road.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <string_view>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace tensorstow {
namespace {

using Kind = RoadStep::Kind;

bool IsCastable(Dtype type) {
  return type == Dtype::kF32 || type == Dtype::kF16 || type == Dtype::kBf16;
}

bool IsPermutation(std::span<const int64_t> axes, size_t rank) {
  Extents identity(rank);
  std::ranges::iota(identity, 0);
  return std::ranges::is_permutation(axes, identity);
}

Extents Permuted(const Extents& shape, std::span<const int64_t> axes) {
  Extents permuted;
  for (const int64_t axis : axes) permuted.push_back(shape[axis]);
  return permuted;
}

Extents ShapeIn(Layout layout, const Descriptor& from) {
  if (from.layout == Layout::kPlain ||
      (from.layout == Layout::kNhwc) == (layout == Layout::kNhwc)) {
    return from.shape;
  }
  return Permuted(from.shape, layout == Layout::kNhwc ? Extents{0, 2, 3, 1}
                                                      : Extents{0, 3, 1, 2});
}

// What is wrong with a step between valid descriptors, or nothing.
std::string_view Fault(const RoadStep& step) {
  const auto& [kind, from, to, axes] = step;
  if (kind != Kind::kTranspose && !axes.empty()) {
    return "only a transpose has axes";
  }
  if (kind == Kind::kCast) {
    if (from.shape != to.shape || from.layout != to.layout) {
      return "a cast changes only the type";
    }
    return from == to || (IsCastable(from.type) && IsCastable(to.type))
               ? ""
               : "casts are among F32, F16 and BF16";
  }
  if (from.type != to.type) return "only a cast changes the type";
  if (kind == Kind::kRelabel) {
    return *ByteSize(from) == *ByteSize(to) ? "" : "the sizes differ";
  }
  if (DtypeBits(from.type) < 8) return "elements under a byte cannot be moved";
  if (kind == Kind::kTranspose) {
    if (from.layout != Layout::kPlain || to.layout != Layout::kPlain) {
      return "a transpose needs the plain layout";
    }
    return IsPermutation(axes, from.shape.size()) &&
                   to.shape == Permuted(from.shape, axes)
               ? ""
               : "the axes do not give that shape";
  }
  if (kind != Kind::kLayout) return "the kind of step is unknown";
  if (from.layout == Layout::kPlain || to.layout == Layout::kPlain) {
    return "a plain tensor has no channels; relabel it as NCHW or NHWC";
  }
  return to.shape == ShapeIn(to.layout, from) ? "" : "the shapes differ";
}

RoadStep InverseOf(const RoadStep& step) {
  RoadStep inverse = {step.kind, step.to, step.from, step.axes};
  for (size_t i = 0; i < step.axes.size(); ++i) inverse.axes[step.axes[i]] = i;
  return inverse;
}

}  // namespace

absl::StatusOr<Road> Road::From(Descriptor start) {
  ABSL_RETURN_IF_ERROR(ByteSize(start).status());
  return Road(std::move(start));
}

absl::Status Road::Cast(Dtype type) {
  return Append({Kind::kCast, to(), {type, to().shape, to().layout}});
}

absl::Status Road::Transpose(std::span<const int64_t> axes) {
  if (!IsPermutation(axes, to().shape.size())) {
    return absl::InvalidArgumentError(
        absl::StrCat("[", absl::StrJoin(axes, ", "),
                     "] is not an order of the axes of ", ToString(to())));
  }
  return Append({Kind::kTranspose,
                 to(),
                 {to().type, Permuted(to().shape, axes)},
                 Extents(axes.begin(), axes.end())});
}

absl::Status Road::ToLayout(Layout layout) {
  return Append(
      {Kind::kLayout, to(), {to().type, ShapeIn(layout, to()), layout}});
}

absl::Status Road::Relabel(Extents shape, Layout layout) {
  return Append({Kind::kRelabel, to(), {to().type, std::move(shape), layout}});
}

absl::Status Road::Append(const RoadStep& step) {
  if (step.from != to()) {
    return absl::InvalidArgumentError(
        absl::StrCat("a step from ", ToString(step.from),
                     " does not join a road that ends at ", ToString(to())));
  }
  ABSL_RETURN_IF_ERROR(ByteSize(step.to).status());
  if (const std::string_view fault = Fault(step); !fault.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat("cannot convert ", ToString(step.from), " to ",
                     ToString(step.to), ": ", fault));
  }
  if (step.from == step.to && std::ranges::is_sorted(step.axes)) {
    return absl::OkStatus();
  }
  if (steps_.size() == kMaxSteps) {
    return absl::InvalidArgumentError(
        absl::StrCat("a road has at most ", kMaxSteps, " steps"));
  }
  steps_.push_back(step);
  return absl::OkStatus();
}

bool Road::moves_data() const {
  return std::ranges::any_of(
      steps_, [](const RoadStep& step) { return step.kind != Kind::kRelabel; });
}

Road Road::Inverse() const {
  Road back(to());
  for (const RoadStep& step : std::views::reverse(steps_)) {
    back.steps_.push_back(InverseOf(step));
  }
  return back;
}

absl::StatusOr<Road> ChooseRoad(
    const Descriptor& variable, std::span<const std::vector<RoadStep>> readers,
    std::span<const std::vector<RoadStep>> writers) {
  ABSL_ASSIGN_OR_RETURN(Road road, Road::From(variable));
  for (size_t i = 0; !readers.empty() && i < readers[0].size(); ++i) {
    const RoadStep& step = readers[0][i];
    Road longer = road;
    if (!longer.Append(step).ok() || longer == road) break;
    const RoadStep back = InverseOf(step);
    const auto begins = [&](const std::vector<RoadStep>& reader) {
      return i < reader.size() && reader[i] == step;
    };
    const auto ends = [&](const std::vector<RoadStep>& writer) {
      return i < writer.size() && writer[writer.size() - 1 - i] == back;
    };
    if (!std::ranges::all_of(readers, begins) ||
        !std::ranges::all_of(writers, ends)) {
      break;
    }
    road = std::move(longer);
  }
  return road;
}

}  // namespace tensorstow
