// Reads JSON as a stream of values, in linear time and with no tree.

#ifndef TENSORSTOW_VARMGR_JSON_EVENTS_H_
#define TENSORSTOW_VARMGR_JSON_EVENTS_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace tensorstow::varmgr {

inline constexpr int kMaxJsonDepth = 32;

struct JsonEvent {
  enum class Type { kObject, kArray, kEnd, kString, kCount, kNull, kOther };

  // The keys that lead to the value. An array's elements have an empty key.
  std::span<const std::string> path;
  // An object or an array comes before its contents, and kEnd after them.
  Type type;
  std::string_view text = {};
  int64_t count = 0;  // A whole number that is not negative.
};

// Stops at the first failure.
absl::Status VisitJson(std::string_view text,
                       absl::FunctionRef<absl::Status(const JsonEvent&)> visit);

// Appends `text` as a JSON string. Fails unless it is UTF-8.
absl::Status AppendJsonString(std::string_view text, std::string& out);

}  // namespace tensorstow::varmgr

#endif  // TENSORSTOW_VARMGR_JSON_EVENTS_H_
