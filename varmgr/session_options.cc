#include "tensorstow/varmgr/session_options.h"

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/base/size.h"

namespace tensorstow {
namespace {

template <typename T>
absl::Status SetId(std::optional<T>& field, std::string_view text) {
  T value = 0;
  if (!absl::SimpleAtoi(text, &value) || value < 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("\"", text, "\" is not an id: a whole number from 0"));
  }
  field = value;
  return absl::OkStatus();
}

absl::Status SetSize(std::optional<uint64_t>& field, std::string_view text) {
  ABSL_ASSIGN_OR_RETURN(field, ParseSize(text));
  return absl::OkStatus();
}

}  // namespace

absl::Status SessionOptions::Set(std::string_view field,
                                 std::string_view text) {
  if (field == "device_id") return SetId(device_id, text);
  if (field == "job_id") return SetId(job_id, text);
  if (field == "version") return SetId(version, text);
  if (field == "variable_budget") return SetSize(variable_budget, text);
  if (field == "graph_budget") return SetSize(graph_budget, text);
  if (field == "device_bytes") return SetSize(device_bytes, text);
  return absl::InvalidArgumentError(
      absl::StrCat("a session has no option \"", field, "\""));
}

SessionOptions SessionOptions::Over(const SessionOptions& defaults) const {
  const auto pick = [&](auto field) {
    return this->*field ? this->*field : defaults.*field;
  };
  return {pick(&SessionOptions::device_id),
          pick(&SessionOptions::job_id),
          pick(&SessionOptions::version),
          pick(&SessionOptions::variable_budget),
          pick(&SessionOptions::graph_budget),
          pick(&SessionOptions::device_bytes),
          pick(&SessionOptions::memory)};
}

}  // namespace tensorstow
