// A conversion road: the steps from the form in which the user sees a variable
// to the form in which its graphs want it.
//
//   ABSL_ASSIGN_OR_RETURN(Road road, Road::From(filter.descriptor()));
//   ABSL_RETURN_IF_ERROR(road.ToLayout(Layout::kNchw16c));
//   ABSL_RETURN_IF_ERROR(road.Cast(Dtype::kBf16));

#ifndef TENSORSTOW_VARMGR_ROAD_H_
#define TENSORSTOW_VARMGR_ROAD_H_

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensorstow/varmgr/descriptor.h"

namespace tensorstow {

struct RoadStep {
  enum class Kind : uint8_t {
    kCast,       // Among F32, F16 and BF16.
    kTranspose,  // Of a plain tensor.
    kLayout,     // Among NCHW, NHWC and the blocked layouts.
    kRelabel,    // Another shape or layout for the same bytes.
  };

  Kind kind = Kind::kRelabel;
  Descriptor from, to;
  Extents axes = {};  // For kTranspose: axis i of `to` is axes[i] of `from`.

  bool operator==(const RoadStep&) const = default;
};

// A value, whose steps are always valid and join up. A call that fails leaves
// it as it was, and a step that would change nothing is left out.
class Road {
 public:
  static constexpr int kMaxSteps = 64;

  static absl::StatusOr<Road> From(Descriptor start);

  absl::Status Cast(Dtype type);
  absl::Status Transpose(std::span<const int64_t> axes);
  absl::Status ToLayout(Layout layout);
  absl::Status Relabel(Extents shape, Layout layout = Layout::kPlain);
  absl::Status Append(const RoadStep& step);

  const Descriptor& from() const { return from_; }
  const Descriptor& to() const {
    return steps_.empty() ? from_ : steps_.back().to;
  }
  const std::vector<RoadStep>& steps() const { return steps_; }
  bool moves_data() const;
  // The way back. It cannot restore the precision that a cast dropped.
  Road Inverse() const;

  bool operator==(const Road&) const = default;

 private:
  explicit Road(Descriptor from) : from_(std::move(from)) {}

  Descriptor from_;
  std::vector<RoadStep> steps_;
};

// The conversions that a compiler can take out of its graphs, by storing the
// variable converted: the longest valid run of steps that every reader begins
// with, and whose inverse every write-back ends with. With no readers the road
// has no steps.
absl::StatusOr<Road> ChooseRoad(const Descriptor& variable,
                                std::span<const std::vector<RoadStep>> readers,
                                std::span<const std::vector<RoadStep>> writers);

}  // namespace tensorstow

#endif  // TENSORSTOW_VARMGR_ROAD_H_
