// One pool's statistics and history, in PyTorch's terms.

#ifndef TENSORSTOW_PYTHON_TENSORSTOW_TORCH_CUDA_LEDGER_H_
#define TENSORSTOW_PYTHON_TENSORSTOW_TORCH_CUDA_LEDGER_H_

#include <c10/core/CachingDeviceAllocator.h>

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "stream_allocator.h"

namespace tensorstow::pytorch {

using c10::CachingDeviceAllocator::AllocatorTraceTracker;
using c10::CachingDeviceAllocator::DeviceStats;
using c10::CachingDeviceAllocator::SegmentInfo;
using c10::CachingDeviceAllocator::TraceEntry;
using Context = std::shared_ptr<c10::GatheredContext>;

// What this thread wants written beside its events.
struct Labels {
  std::vector<std::string> compile_contexts;
  std::string metadata;
};

// Null while the thread ends, when PyTorch's current streams may be gone too.
Labels* ThreadLabels();

// Whether this process was forked after a pool was opened. Then a lock may be
// held for good, so it leaves its parent's blocks alone.
bool Forked();

time_t MicrosecondsNow();

struct HistoryOptions {
  size_t max_entries = 0;  // Zero records nothing.
  bool with_contexts = false;
  unsigned skipped = 0;  // A bit for each action.
};

// Opens its pool at first use, because that takes memory on the device.
// Thread-safe, and never destroyed.
class Ledger final : private StreamAllocator::Observer {
 public:
  Ledger(int device, ts_memory memory) : device_(device), memory_(memory) {}

  // Null before the first use, and in a forked child.
  StreamAllocator* opened() const;
  StreamAllocator& Open();

  DeviceStats Stats();
  void ResetAccumulated();
  void ResetPeaks();

  void SetHistory(HistoryOptions options, bool clear);
  void AddTracker(AllocatorTraceTracker tracker);
  std::vector<TraceEntry> History();
  void Refused(size_t size, Stream stream, size_t free, Context context);
  // Those of one private pool, or all if that is zeros.
  std::vector<SegmentInfo> Segments(PoolId only);

 private:
  void Allocated(const Block& block) override;
  void Freed(const Block& block, std::shared_ptr<void> context) override;
  void Mapped(void* start, size_t size, bool mapped) override;

  // These need the lock.
  void Count(const Block& block, bool allocated);
  void Trace(TraceEntry::Action action, const Block& block, Context context);

  const int device_;
  const ts_memory memory_;
  std::mutex opening_;
  std::atomic<StreamAllocator*> allocator_ = nullptr;

  std::mutex mutex_;  // Taken under the pool's lock, and never the reverse.
  DeviceStats stats_;
  HistoryOptions options_;
  std::deque<TraceEntry> history_;
  std::vector<AllocatorTraceTracker> trackers_;
};

}  // namespace tensorstow::pytorch

#endif  // TENSORSTOW_PYTHON_TENSORSTOW_TORCH_CUDA_LEDGER_H_
