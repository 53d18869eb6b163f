#include <string_view>

#include "absl/log/absl_check.h"
#include "tensorstow/pool/replay.h"
#include "tensorstow/pool/trace.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const auto trace = tensorstow::ParseTrace(std::string_view(data, size));
  if (!trace.ok()) return 0;
  ABSL_CHECK(tensorstow::ParseTrace(tensorstow::FormatTrace(*trace)) == trace);
  tensorstow::Pool pool(
      {.budget = std::make_shared<tensorstow::Budget>(1 << 20)});
  const auto result =
      tensorstow::Replay(*trace, pool, tensorstow::ReplayContents::kChecked);
  ABSL_CHECK(result.ok() || absl::IsInvalidArgument(result.status()));
  ABSL_CHECK_EQ(pool.Stats().live_blocks, 0);
  return 0;
}
