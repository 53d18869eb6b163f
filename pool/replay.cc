#include "tensorstow/pool/replay.h"

#include <algorithm>
#include <chrono>
#include <span>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"

namespace tensorstow {

namespace {

constexpr uint64_t kTouchStride = 4096;

absl::StatusOr<uint64_t> PeakOf(const Trace& trace,
                                std::span<const TraceEvent> events) {
  uint64_t live = 0;
  uint64_t peak = 0;
  for (const TraceEvent& event : events) {
    const uint64_t size = trace[event.block].size;
    if (event.allocate && size > INT64_MAX - live) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "the bytes live at event %d overflow 64 bits", event.time));
    }
    live = event.allocate ? live + size : live - size;
    peak = std::max(peak, live);
  }
  return peak;
}

uint64_t PatternOf(uint32_t id) {
  return (id + uint64_t{1}) * 0x9e3779b97f4a7c15;
}

void Fill(void* block, uint64_t size, uint64_t pattern) {
  std::fill_n(static_cast<uint64_t*>(block), size / 8, pattern);
  std::fill_n(static_cast<uint8_t*>(block) + size / 8 * 8, size % 8,
              pattern >> 56);
}

bool Holds(const void* block, uint64_t size, uint64_t pattern) {
  uint64_t changed = 0;
  for (const uint64_t word :
       std::span(static_cast<const uint64_t*>(block), size / 8)) {
    changed |= word ^ pattern;
  }
  for (uint64_t i = size / 8 * 8; i < size; ++i) {
    changed |= static_cast<const uint8_t*>(block)[i] ^ pattern >> 56;
  }
  return changed == 0;
}

void Touch(void* block, uint64_t size) {
  for (uint64_t at = 0; at < size; at += kTouchStride) {
    static_cast<volatile char*>(block)[at] = 1;
  }
}

class PoolTarget final : public ReplayTarget {
 public:
  explicit PoolTarget(Pool& pool) : pool_(pool) {}

  absl::StatusOr<void*> Allocate(const TraceBlock& row) override {
    return pool_.Allocate(row.size, row.alignment);
  }
  absl::Status Free(const TraceBlock&, void* block) override {
    return pool_.Free(block);
  }
  uint64_t backing_calls() override { return pool_.backing_calls(); }
  bool host_accessible() const override { return pool_.host_accessible(); }
  Resource& resource() override { return pool_; }

 private:
  Pool& pool_;
};

}  // namespace

absl::StatusOr<uint64_t> PeakLiveBytes(const Trace& trace) {
  return PeakOf(trace, EventsOf(trace));
}

std::vector<int64_t> CloseGaps(const Trace& trace,
                               const std::vector<uint64_t>& addresses,
                               uint64_t kept_gap) {
  std::vector<size_t> order;
  for (size_t i = 0; i < trace.size(); ++i) {
    if (addresses[i] != 0) order.push_back(i);
  }
  std::ranges::sort(order, {}, [&](size_t i) { return addresses[i]; });
  std::vector<int64_t> offsets(trace.size());
  uint64_t end = 0;
  uint64_t closed = 0;
  for (const size_t i : order) {
    if (end == 0 || addresses[i] > end + kept_gap) closed += addresses[i] - end;
    offsets[i] = addresses[i] - closed;
    end = std::max(end, addresses[i] + trace[i].size);
  }
  return offsets;
}

absl::StatusOr<ReplayResult> Replay(const Trace& trace, Pool& pool,
                                    ReplayContents contents) {
  PoolTarget target(pool);
  return Replay(trace, target, contents);
}

absl::StatusOr<ReplayResult> Replay(const Trace& trace, ReplayTarget& pool,
                                    ReplayContents contents) {
  if (contents != ReplayContents::kUntouched && !pool.host_accessible()) {
    return absl::InvalidArgumentError("the host cannot touch this memory");
  }
  const std::vector<TraceEvent> events = EventsOf(trace);
  ReplayResult result;
  ABSL_ASSIGN_OR_RETURN(result.peak_live_bytes, PeakOf(trace, events));
  result.addresses.resize(trace.size());
  std::vector<void*> blocks(trace.size());
  const absl::Cleanup free_the_rest = [&] {
    for (void* block : blocks) pool.resource().Free(block).IgnoreError();
  };
  const auto start = std::chrono::steady_clock::now();
  for (const TraceEvent& event : events) {
    const TraceBlock& row = trace[event.block];
    void*& block = blocks[event.block];
    if (event.allocate) {
      const absl::StatusOr<void*> allocated = pool.Allocate(row);
      if (absl::IsResourceExhausted(allocated.status())) {
        result.refusal = allocated.status();
        result.refused_event = event.time;
        break;
      }
      ABSL_ASSIGN_OR_RETURN(block, allocated);
      ++result.allocations;
      result.addresses[event.block] = ToAddress(block);
      if (contents == ReplayContents::kTouched) Touch(block, row.size);
      if (contents == ReplayContents::kChecked)
        Fill(block, row.size, PatternOf(event.block));
    } else {
      if (contents == ReplayContents::kChecked &&
          !Holds(block, row.size, PatternOf(event.block))) {
        return absl::DataLossError(absl::StrFormat(
            "the block allocated at event %d had changed by event %d",
            row.lower, row.upper));
      }
      ABSL_RETURN_IF_ERROR(pool.Free(row, std::exchange(block, nullptr)));
    }
    if (const uint64_t calls = pool.backing_calls();
        calls != result.backing_calls) {
      result.backing_calls = calls;
      result.last_backing_call_event = event.time;
    }
  }
  result.seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start)
          .count();
  const PoolStats stats = pool.resource().Stats();
  result.peak_reserved_bytes = stats.peak_reserved_bytes;
  result.moved_bytes = stats.moved_bytes;
  result.backing_calls = stats.backing_calls;
  return result;
}

}  // namespace tensorstow
