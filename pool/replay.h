// Runs a trace on a pool, and measures what the pool needed.

#ifndef TENSORSTOW_POOL_REPLAY_H_
#define TENSORSTOW_POOL_REPLAY_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensorstow/pool/pool.h"
#include "tensorstow/pool/resource.h"
#include "tensorstow/pool/trace.h"

namespace tensorstow {

enum class ReplayContents {
  kUntouched,
  kTouched,  // Writes to each page, so that the memory becomes resident.
  kChecked,  // Fills each block, and checks it when it is freed.
};

struct ReplayResult {
  // Why the pool refused, if it did. The figures are then those up to there.
  absl::Status refusal;
  std::optional<int64_t> refused_event;
  uint64_t allocations = 0;
  // Of the sizes in the whole trace, with no rounding.
  uint64_t peak_live_bytes = 0;
  uint64_t peak_reserved_bytes = 0;
  uint64_t moved_bytes = 0;
  uint64_t backing_calls = 0;
  // The time of the last event that called the backing.
  std::optional<int64_t> last_backing_call_event;
  double seconds = 0;
  // One for each block of the trace. Zero if it was given no memory.
  std::vector<uint64_t> addresses;
};

// A pool, as a replay sees it.
class ReplayTarget {
 public:
  virtual ~ReplayTarget() = default;

  virtual absl::StatusOr<void*> Allocate(const TraceBlock& row) = 0;
  virtual absl::Status Free(const TraceBlock& row, void* block) = 0;
  virtual uint64_t backing_calls() = 0;
  virtual bool host_accessible() const = 0;
  virtual Resource& resource() = 0;
};

// Replays on the calling thread, in order of time, and frees every block. The
// pool's figures include its past, so give it a new one, with a frozen clock.
// Contents that change under kChecked are kDataLoss.
absl::StatusOr<ReplayResult> Replay(
    const Trace& trace, Pool& pool,
    ReplayContents contents = ReplayContents::kUntouched);
absl::StatusOr<ReplayResult> Replay(
    const Trace& trace, ReplayTarget& pool,
    ReplayContents contents = ReplayContents::kUntouched);

// Each block's address, less all the bytes below it that no block ever used,
// except for gaps of up to `kept_gap` bytes. Zero for an address of zero.
std::vector<int64_t> CloseGaps(const Trace& trace,
                               const std::vector<uint64_t>& addresses,
                               uint64_t kept_gap);

// A clock that stands still, so that no memory is ever idle.
inline std::chrono::steady_clock::time_point FrozenClock() { return {}; }

// The most bytes that are live at once, or an error if that passes 2^63.
absl::StatusOr<uint64_t> PeakLiveBytes(const Trace& trace);

}  // namespace tensorstow

#endif  // TENSORSTOW_POOL_REPLAY_H_
