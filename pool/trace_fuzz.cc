// Any text is refused, or is a trace that survives being written, and that
// replays on the host and on streams with no two live blocks overlapping.

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/log/absl_check.h"
#include "tensorstow/arena/cuda/simulator/simulated_driver.h"
#include "tensorstow/pool/cuda/stream_replay.h"
#include "tensorstow/pool/replay.h"
#include "tensorstow/pool/trace.h"

namespace tensorstow {
namespace {

void Check(const Trace& trace, const absl::StatusOr<ReplayResult>& result,
           Resource& pool) {
  ABSL_CHECK_EQ(pool.Stats().live_blocks, 0);
  if (absl::IsInvalidArgument(result.status())) return;
  ABSL_CHECK_OK(result);
  ABSL_CHECK_EQ(result->peak_live_bytes, *PeakLiveBytes(trace));
  const std::vector<int64_t> offsets = CloseGaps(trace, result->addresses, 64);
  for (size_t a = 0; a < trace.size(); ++a) {
    for (size_t b = 0; b < trace.size(); ++b) {
      ABSL_CHECK(a == b || result->addresses[a] == 0 ||
                 result->addresses[b] == 0 ||
                 trace[a].upper <= trace[b].lower ||
                 trace[b].upper <= trace[a].lower || offsets[a] > offsets[b] ||
                 offsets[a] + trace[a].size <= offsets[b]);
    }
  }
}

void Run(std::string_view text) {
  const auto trace = ParseTrace(text);
  if (!trace.ok()) return;
  ABSL_CHECK(ParseTrace(FormatTrace(*trace)) == trace);
  Pool host({.budget = std::make_shared<Budget>(1 << 20)});
  Check(*trace,
        Replay(*trace, host, static_cast<ReplayContents>(text.size() % 3)),
        host);

  const auto simulator = SimulatedDriver::Create({.capacity = 8 << 20});
  CudaPool device(*CudaDevice::Open(0, simulator->driver()));
  Check(*trace, Replay(*trace, device), device);
  ABSL_CHECK(simulator->TakeViolations().empty());
}

}  // namespace
}  // namespace tensorstow

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  tensorstow::Run({data, size});
  return 0;
}
