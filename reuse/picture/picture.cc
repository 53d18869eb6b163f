#include "tensorstow/reuse/picture/picture.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "nlohmann/json.hpp"
#include "tensorstow/reuse/peak.h"

namespace tensorstow {
namespace {

constexpr std::string_view kPage =
#include "reuse/picture/page.inc"
    ;

// JavaScript's numbers hold 53 bits, and times may be nanoseconds since 1970,
// so they count from the first.
class Clock {
 public:
  explicit Clock(const Problem& problem) {
    if (problem.buffers.empty()) return;
    origin_ =
        std::ranges::min_element(problem.buffers, {}, &Buffer::lower)->lower;
  }

  uint64_t operator()(int64_t time) const {
    return static_cast<uint64_t>(time) - static_cast<uint64_t>(origin_);
  }
  int64_t origin() const { return origin_; }

 private:
  int64_t origin_ = 0;
};

// One array for each field, which is a third of the size of one object each.
nlohmann::json Columns(const Problem& problem, std::span<const int64_t> offsets,
                       const Clock& clock) {
  std::vector<std::string_view> ids;
  std::vector<uint64_t> lowers, uppers;
  std::vector<int64_t> sizes;
  nlohmann::json gaps = nlohmann::json::object();
  for (const Buffer& buffer : problem.buffers) {
    for (const Gap& gap : buffer.gaps) {
      gaps[absl::StrCat(ids.size())].push_back(
          {clock(gap.lower), clock(gap.upper), gap.window_lower,
           gap.window_upper});
    }
    ids.push_back(buffer.id);
    lowers.push_back(clock(buffer.lower));
    uppers.push_back(clock(buffer.upper));
    sizes.push_back(buffer.size);
  }
  return {{"id", ids},     {"lower", lowers},   {"upper", uppers},
          {"size", sizes}, {"offset", offsets}, {"gaps", gaps}};
}

}  // namespace

absl::StatusOr<std::string> DrawHtml(const Problem& problem,
                                     std::span<const int64_t> offsets,
                                     const PictureOptions& options) {
  if (offsets.size() != problem.buffers.size()) {
    return absl::InvalidArgumentError(
        "there must be one offset for each buffer");
  }
  ABSL_ASSIGN_OR_RETURN(const std::vector<LiveStep> steps, LiveBytes(problem));
  const Clock clock(problem);
  std::vector<uint64_t> times;
  std::vector<int64_t> bytes;
  for (const LiveStep& step : steps) {
    times.push_back(clock(step.time));
    bytes.push_back(step.bytes);
  }
  nlohmann::json data = {{"title", options.title},
                         {"facts", nlohmann::json::array()},
                         {"timeUnit", options.time_unit},
                         {"timeNames", options.time_names},
                         {"origin", absl::StrCat(clock.origin())},
                         {"live", {{"time", times}, {"bytes", bytes}}}};
  for (const auto& [label, value] : options.facts) {
    data["facts"].push_back(nlohmann::json::array({label, value}));
  }
  data["buffers"] = Columns(problem, offsets, clock);
  const std::string json = data.dump(-1, ' ', /*ensure_ascii=*/false,
                                     nlohmann::json::error_handler_t::replace);
  // Only a "<" could end the script element that holds the data.
  return absl::StrReplaceAll(
      kPage, {{"@DATA@", absl::StrReplaceAll(json, {{"<", "\\u003c"}})}});
}

}  // namespace tensorstow
