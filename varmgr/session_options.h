// What a session is made with.

#ifndef TENSORSTOW_VARMGR_SESSION_OPTIONS_H_
#define TENSORSTOW_VARMGR_SESSION_OPTIONS_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "tensorstow/varmgr/memory.h"

namespace tensorstow {

// A field that is not set comes from the registry's defaults, if there are any.
struct SessionOptions {
  std::optional<int> device_id = {};   // Or else 0.
  std::optional<int64_t> job_id = {};  // Only recorded.
  std::optional<int> version = {};     // Only recorded.
  // Over all kinds of memory together.
  std::optional<uint64_t> variable_budget = {};
  std::optional<uint64_t> graph_budget = {};
  // If set, a budget that is not gets a fixed share of it: 5/32 for variables,
  // and 26/32 for graphs. Otherwise such a budget has no limit.
  std::optional<uint64_t> device_bytes = {};
  // Or else DefaultMemories(device_id).
  MemoryProvider memory = {};

  // Sets a number by its field's name: Set("variable_budget", "1.5GiB").
  absl::Status Set(std::string_view field, std::string_view text);
  // These options, with `defaults` where they are not set.
  SessionOptions Over(const SessionOptions& defaults) const;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_VARMGR_SESSION_OPTIONS_H_
