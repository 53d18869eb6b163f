#include "tensorstow/reuse/onnx/dims.h"

#include <optional>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "tensorstow/reuse/onnx/element_type.h"

namespace tensorstow {
namespace {

std::optional<ModelDims::Range> ParseRange(std::string_view text) {
  const size_t dots = text.find("..");
  const std::string_view last =
      dots == text.npos ? text : text.substr(dots + 2);
  ModelDims::Range range;
  if (!absl::SimpleAtoi(text.substr(0, dots), &range.lo) ||
      !absl::SimpleAtoi(last, &range.hi) || range.lo < 0 ||
      range.lo > range.hi) {
    return std::nullopt;
  }
  return range;
}

std::optional<ModelDims::Shape> ParseShape(std::string_view text) {
  const size_t open = text.find('[');
  const std::optional<int> type = onnx_import::TypeNamed(text.substr(0, open));
  if (!type || open == text.npos || !absl::ConsumeSuffix(&text, "]")) {
    return std::nullopt;
  }
  ModelDims::Shape shape = {.element_type = *type};
  for (const std::string_view dim :
       absl::StrSplit(text.substr(open + 1), ',', absl::SkipEmpty())) {
    const std::optional<ModelDims::Range> range = ParseRange(dim);
    if (!range) return std::nullopt;
    shape.dims.push_back(*range);
  }
  return shape;
}

template <typename Map>
absl::Status Insert(Map& map, std::string_view name,
                    const typename Map::mapped_type& value) {
  if (map.emplace(name, value).first->second == value) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(name, " is given two values"));
}

}  // namespace

absl::Status ModelDims::Add(std::string_view text) {
  if (text == "*=max") {
    worst_case = true;
    return absl::OkStatus();
  }
  const size_t equals = text.rfind('=');
  std::string_view name = text.substr(0, equals);
  const bool at_most = absl::ConsumeSuffix(&name, "<");
  if (equals != text.npos && !name.empty()) {
    const std::string value =
        absl::StrCat(at_most ? "0.." : "", text.substr(equals + 1));
    if (const auto range = ParseRange(value))
      return Insert(ranges, name, *range);
    if (const auto shape = ParseShape(value))
      return Insert(shapes, name, *shape);
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "'", text, "' is not NAME=N, NAME<=N, NAME=LO..HI (with numbers of zero ",
      "or more) or TENSOR=TYPE[N,...]"));
}

}  // namespace tensorstow
