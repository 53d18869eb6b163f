#include "cuda_ledger.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>

namespace tensorstow::pytorch {

namespace {

using c10::CachingAllocator::Stat;
using c10::CachingAllocator::StatArray;
using c10::CachingAllocator::StatType;

constexpr auto kAll = static_cast<size_t>(StatType::AGGREGATE);
constexpr auto kSmall = static_cast<size_t>(StatType::SMALL_POOL);
constexpr auto kLarge = static_cast<size_t>(StatType::LARGE_POOL);
constexpr size_t kLargestSmall = 1 << 20;  // As PyTorch's statistics define it.

bool forked = false;

template <typename Visit>
void ForEachStat(DeviceStats& stats, Visit visit) {
  for (StatArray* array :
       {&stats.allocation, &stats.active, &stats.allocated_bytes,
        &stats.reserved_bytes, &stats.active_bytes, &stats.inactive_split_bytes,
        &stats.requested_bytes}) {
    for (Stat& stat : *array) visit(stat);
  }
}

Context AsContext(const std::shared_ptr<void>& context) {
  return std::static_pointer_cast<c10::GatheredContext>(context);
}

}  // namespace

Labels* ThreadLabels() {
  thread_local bool ended = false;
  struct Owner {
    ~Owner() { ended = true; }
    Labels labels;
  };
  if (ended) return nullptr;
  thread_local Owner owner;
  return &owner.labels;
}

bool Forked() { return forked; }

time_t MicrosecondsNow() {
  return std::chrono::system_clock::now().time_since_epoch() /
         std::chrono::microseconds(1);
}

StreamAllocator* Ledger::opened() const {
  return forked ? nullptr : allocator_.load();
}

StreamAllocator& Ledger::Open() {
  if (StreamAllocator* allocator = opened()) return *allocator;
  TORCH_CHECK(!forked, "CUDA memory cannot be used in a forked process");
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { forked = true; });
  const std::lock_guard lock(opening_);
  if (allocator_ == nullptr) {
    Observer& observer = *this;
    allocator_ =
        new StreamAllocator(ts_runtime_default(), device_, memory_, observer);
  }
  return *allocator_;
}

void Ledger::Count(const Block& block, bool allocated) {
  const auto change = allocated ? &Stat::increase : &Stat::decrease;
  for (size_t type : {kAll, block.size() <= kLargestSmall ? kSmall : kLarge}) {
    (stats_.allocation[type].*change)(1);
    (stats_.allocated_bytes[type].*change)(block.size());
    (stats_.requested_bytes[type].*change)(block.requested);
  }
  if (memory_ != TS_MEMORY_DEVICE) return;
  if (c10::memoryProfilingEnabled()) {
    const auto size = static_cast<int64_t>(block.size());
    c10::reportMemoryUsageToProfiler(
        block.data, allocated ? size : -size,
        stats_.allocated_bytes[kAll].current,
        std::max<int64_t>(stats_.reserved_bytes[kAll].current, 0),
        c10::Device(c10::kCUDA, device_));
  }
}

void Ledger::Trace(TraceEntry::Action action, const Block& block,
                   Context context) {
  if (options_.max_entries == 0 && trackers_.empty()) return;
  TraceEntry entry(
      action, device_, reinterpret_cast<size_t>(block.data), block.requested,
      block.stream.handle, block.pool, c10::getApproximateTime(),
      options_.with_contexts ? std::move(context) : nullptr, "N/A");
  if (const Labels* labels = ThreadLabels()) {
    entry.user_metadata_ = labels->metadata;
    if (!labels->compile_contexts.empty()) {
      entry.compile_context_ = labels->compile_contexts.back();
    }
  }
  for (const AllocatorTraceTracker& tracker : trackers_) tracker(entry);
  if (options_.max_entries == 0 || (options_.skipped >> action & 1)) return;
  entry.time_.t_ = MicrosecondsNow();
  history_.push_back(std::move(entry));
  while (history_.size() > options_.max_entries) history_.pop_front();
}

void Ledger::Allocated(const Block& block) {
  const std::lock_guard lock(mutex_);
  Count(block, /*allocated=*/true);
  Trace(TraceEntry::ALLOC, block, AsContext(block.context));
}

// The next owner waits for the block's streams, so it is free at once.
void Ledger::Freed(const Block& block, std::shared_ptr<void> context) {
  const std::lock_guard lock(mutex_);
  Count(block, /*allocated=*/false);
  const Context where = AsContext(context ? context : block.context);
  Trace(TraceEntry::FREE_REQUESTED, block, where);
  Trace(TraceEntry::FREE_COMPLETED, block, where);
}

void Ledger::Mapped(void* start, size_t size, bool mapped) {
  const std::lock_guard lock(mutex_);
  Stat& reserved = stats_.reserved_bytes[kAll];
  mapped ? reserved.increase(size) : reserved.decrease(size);
  ++(mapped ? stats_.num_device_alloc : stats_.num_device_free);
  Trace(mapped ? TraceEntry::SEGMENT_MAP : TraceEntry::SEGMENT_UNMAP,
        {.data = start, .requested = size}, nullptr);
}

void Ledger::Refused(size_t size, Stream stream, size_t free, Context context) {
  const std::lock_guard lock(mutex_);
  ++stats_.num_ooms;
  Trace(TraceEntry::OOM,
        {reinterpret_cast<void*>(free), size, stream},  // As PyTorch has it.
        std::move(context));
  c10::reportOutOfMemoryToProfiler(
      static_cast<int64_t>(size), stats_.allocated_bytes[kAll].current,
      stats_.reserved_bytes[kAll].current, c10::Device(c10::kCUDA, device_));
}

DeviceStats Ledger::Stats() {
  StreamAllocator* allocator = opened();
  ts_pool_stats pool = {};
  if (allocator != nullptr)
    Require(ts_pool_get_stats(allocator->pool(), &pool));
  const std::lock_guard lock(mutex_);
  Stat& stranded = stats_.inactive_split_bytes[kAll];
  const int64_t growth = int64_t(pool.stranded_bytes) - stranded.current;
  growth >= 0 ? stranded.increase(growth) : stranded.decrease(-growth);
  DeviceStats stats = stats_;
  stats.active = stats.allocation;
  stats.active_bytes = stats.allocated_bytes;
  // A page that moves is mapped twice for a moment, and the pool knows better.
  stats.reserved_bytes[kAll].current = int64_t(pool.reserved_bytes);
  stats.reserved_bytes[kAll].peak = int64_t(pool.peak_reserved_bytes);
  // Any page serves any size.
  stats.reserved_bytes[kLarge] = stats.reserved_bytes[kAll];
  stats.inactive_split_bytes[kLarge] = stranded;
  stats.max_split_size = -1;
  return stats;
}

void Ledger::ResetAccumulated() {
  const std::lock_guard lock(mutex_);
  ForEachStat(stats_, [](Stat& stat) { stat.reset_accumulated(); });
  stats_.num_ooms = stats_.num_device_alloc = stats_.num_device_free = 0;
}

void Ledger::ResetPeaks() {
  if (StreamAllocator* allocator = opened()) {
    Require(ts_pool_reset_peaks(allocator->pool()));
  }
  const std::lock_guard lock(mutex_);
  ForEachStat(stats_, [](Stat& stat) { stat.reset_peak(); });
}

void Ledger::SetHistory(HistoryOptions options, bool clear) {
  const std::lock_guard lock(mutex_);
  options_ = options;
  if (clear) history_.clear();
}

void Ledger::AddTracker(AllocatorTraceTracker tracker) {
  const std::lock_guard lock(mutex_);
  trackers_.push_back(std::move(tracker));
}

std::vector<TraceEntry> Ledger::History() {
  const std::lock_guard lock(mutex_);
  return {history_.begin(), history_.end()};
}

std::vector<SegmentInfo> Ledger::Segments(PoolId only) {
  StreamAllocator* allocator = opened();
  if (allocator == nullptr) return {};
  std::vector<SegmentInfo> segments;
  size_t active = 0;
  for (const Segment& segment : allocator->Segments()) {
    if (only != PoolId() && segment.pool != only) continue;
    SegmentInfo& info = segments.emplace_back();
    info.device = static_cast<c10::DeviceIndex>(device_);
    info.address = segment.start;
    info.total_size = segment.size;
    info.is_large = info.is_expandable = true;
    info.owner_private_pool_id = segment.pool;
    for (const Segment::Piece& piece : segment.pieces) {
      auto& block = info.blocks.emplace_back();
      block.size = piece.size;
      block.requested_size = piece.requested;
      block.allocated = piece.state == Segment::State::kLive;
      block.active = piece.state != Segment::State::kFree;
      block.context_when_allocated = AsContext(piece.context);
      info.requested_size += piece.requested;
      if (block.allocated) info.allocated_size += piece.size;
      if (block.active) info.active_size += piece.size;
    }
    active += info.active_size;
  }
  const std::lock_guard lock(mutex_);
  Trace(TraceEntry::SNAPSHOT, {.requested = active, .pool = only}, nullptr);
  return segments;
}

}  // namespace tensorstow::pytorch
