#include <cstdint>
#include <string_view>

#include "absl/log/absl_check.h"
#include "tensorstow/pool/rmm_log.h"
#include "tensorstow/pool/trace.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto trace =
      tensorstow::ParseRmmLog({reinterpret_cast<const char*>(data), size});
  if (!trace.ok()) return 0;
  ABSL_CHECK_EQ(tensorstow::EventsOf(*trace).size(), 2 * trace->size());
  ABSL_CHECK_OK(tensorstow::ParseTrace(tensorstow::FormatTrace(*trace)));
  return 0;
}
