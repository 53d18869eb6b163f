// The parts of CudaPool that see all of it at once: its life, sleep, trimming
// and statistics.

#include <algorithm>
#include <mutex>
#include <utility>

#include "absl/log/absl_check.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/arena/cuda/region_memory.h"
#include "tensorstow/base/size.h"
#include "tensorstow/pool/accounting.h"
#include "tensorstow/pool/cuda/cuda_pool.h"

namespace tensorstow {

namespace {

CudaPoolOptions WithBudget(CudaPoolOptions options) {
  if (options.budget == nullptr) options.budget = std::make_shared<Budget>();
  return options;
}

}  // namespace

CudaPool::Space::Space(std::unique_ptr<CudaBacking> owned,
                       std::shared_ptr<Budget> budget)
    : backing(*owned),
      pages(dynamic_cast<DeviceMemory*>(owned.get())),
      arena(std::move(owned), std::move(budget)) {}

CudaPool::CudaPool(std::shared_ptr<CudaDevice> device, CudaPoolOptions options)
    : options_(WithBudget(std::move(options))),
      pinned_(options_.memory == CudaMemory::kPinned),
      device_(std::move(device)),
      devices_({device_}),
      main_(NewBacking(), options_.budget),
      period_start_(options_.clock()) {
  Hook(main_);
  AddWard(*this, budget());
  budget().AddReclaimer(
      this, [this] { Trim(); },
      [this]() -> uint64_t {
        const std::lock_guard lock(lock_);
        if (!CheckUsable().ok()) return 0;
        pinned_ ? UnparkFinished() : UnparkAll();
        uint64_t spare = 0;
        ForMovable([&](Space& space) { spare += space.arena.SpareBytes(); });
        return spare;
      });
}

CudaPool::~CudaPool() {
  budget().RemoveReclaimer(this);
  RemoveWard(*this);
  if (Committed() != 0) Insist([&] { return SynchronizeDevices(); });
  for (Space* space : Spaces()) Hook(*space, /*idle=*/true);
}

std::unique_ptr<CudaBacking> CudaPool::NewBacking() const {
  if (pinned_) return RegionMemory::Pinned(device_);
  if (options_.memory == CudaMemory::kDevice &&
      device_->info().page_bytes != 0) {
    return std::make_unique<DeviceMemory>(device_, options_.min_page_bytes);
  }
  return RegionMemory::Device(device_);
}

void CudaPool::Hook(Space& space, bool idle) {
  const auto quiesce = [this, &space, idle](Range range) {
    return idle ? absl::OkStatus() : AwaitOnHost(space, range, !polling_);
  };
  const auto changed = [this](Range range, bool mapped) {
    if (options_.on_backing_change) options_.on_backing_change(range, mapped);
    if (watcher_) watcher_(range, mapped);
  };
  space.backing.set_hooks({quiesce, changed});
}

absl::Status CudaPool::Watch(std::function<void(Range, bool mapped)> watcher) {
  const std::lock_guard lock(lock_);
  if (watcher && watcher_) {
    return absl::AlreadyExistsError("the pool has a watcher already");
  }
  watcher_ = std::move(watcher);
  return absl::OkStatus();
}

// The pages of the other spaces go only after a wait for the whole device.
void CudaPool::ForMovable(absl::FunctionRef<void(Space&)> visit) {
  visit(main_);
  for (const auto& graph : graphs_) {
    if (!graph->launchable) visit(*graph);
  }
}

void CudaPool::HoldPages(bool held) {
  ForMovable([&](Space& space) { space.arena.HoldPages(held); });
}

std::vector<CudaPool::Space*> CudaPool::Spaces() {
  std::vector<Space*> spaces = {&main_};
  for (const auto& graph : graphs_) spaces.push_back(graph.get());
  return spaces;
}

absl::Status CudaPool::CheckUsable() const {
  if (forked_) {
    return absl::FailedPreconditionError(
        "CUDA memory cannot be used in a forked process");
  }
  return asleep_ ? absl::FailedPreconditionError("the pool is asleep")
                 : absl::OkStatus();
}

absl::Status CudaPool::SynchronizeDevices() {
  for (const auto& device : devices_) {
    ABSL_RETURN_IF_ERROR(device->Synchronize());
  }
  return absl::OkStatus();
}

absl::Status CudaPool::Synchronize() {
  const std::lock_guard lock(lock_);
  if (captures_ == 0) return SynchronizeDevices();
  return absl::FailedPreconditionError("waiting would fail a capture");
}

absl::Status CudaPool::AddPeer(const std::shared_ptr<CudaDevice>& peer) {
  const std::lock_guard lock(lock_);
  for (Space* space : Spaces()) {
    ABSL_RETURN_IF_ERROR(space->backing.AddPeer(peer));
  }
  devices_.insert(peer);
  return absl::OkStatus();
}

absl::Status CudaPool::Sleep(Contents contents) {
  const std::lock_guard lock(lock_);
  if (main_.pages == nullptr) {
    return absl::FailedPreconditionError(
        "only virtual memory keeps its addresses in sleep");
  }
  if (captures_ != 0) {
    return absl::FailedPreconditionError("the pool cannot sleep in a capture");
  }
  if (!asleep_) {
    ABSL_RETURN_IF_ERROR(SynchronizeDevices());
    TrimLocked();
    for (Space* space : Spaces()) {
      if (contents == Contents::kDiscard) break;
      if (absl::Status saved = space->pages->SaveContents(); !saved.ok()) {
        for (Space* other : Spaces()) other->pages->DropContents();
        return saved;
      }
    }
    for (Space* space : Spaces()) space->pages->Suspend();
    asleep_ = true;
  }
  for (Space* space : Spaces()) {
    ABSL_RETURN_IF_ERROR(space->pages->Sweep());
    ABSL_CHECK(space->arena.MoveToBudget(std::make_shared<Budget>()));
  }
  return absl::OkStatus();
}

absl::Status CudaPool::Wake() {
  absl::Status status;
  const auto attempt = [&] {
    const std::lock_guard lock(lock_);
    status = TryWake();
    return !absl::IsResourceExhausted(status);
  };
  if (!attempt()) budget().Reclaim(this, attempt);
  return status;
}

absl::Status CudaPool::TryWake() {
  if (!asleep_) return absl::OkStatus();
  // What was freed in sleep needs no memory.
  TrimLocked();
  const std::vector<Space*> spaces = Spaces();
  absl::Status status;
  if (!std::ranges::all_of(spaces, [&](Space* space) {
        return space->arena.MoveToBudget(options_.budget);
      })) {
    status = absl::ResourceExhaustedError(
        absl::StrCat("the budget is ", FormatSize(budget().limit()),
                     ", and others hold too much of it"));
  }
  for (Space* space : spaces) {
    if (status.ok()) status = space->pages->Resume();
  }
  for (Space* space : spaces) {
    if (status.ok()) {
      space->pages->DropContents();
    } else {
      space->pages->Suspend();
      ABSL_CHECK(space->arena.MoveToBudget(std::make_shared<Budget>()));
    }
  }
  asleep_ = !status.ok();
  if (status.ok()) return status;
  return {status.code(), absl::StrCat("waking needs ", FormatSize(Committed()),
                                      ", but ", status.message())};
}

bool CudaPool::asleep() {
  const std::lock_guard lock(lock_);
  return asleep_;
}

void CudaPool::TrimLocked() {
  if (captures_ != 0 || forked_) return;
  UnparkAll();
  CollectGraphs();
  ForMovable([](Space& space) {
    space.arena.Trim();
    if (space.pages != nullptr) space.pages->Sweep().IgnoreError();
    if (space.arena.stats().committed_bytes == 0) space.uses.Clear();
  });
}

size_t CudaPool::Trim() {
  const std::lock_guard lock(lock_);
  const uint64_t before = Committed();
  TrimLocked();
  return asleep_ ? 0 : before - Committed();
}

void CudaPool::ReleaseIdle() {
  const auto now = options_.clock();
  const std::lock_guard lock(lock_);
  int64_t periods = EndedPeriods(period_start_, now);
  if (periods == 0 || captures_ != 0 || !CheckUsable().ok()) return;
  pinned_ ? UnparkFinished() : UnparkExcess();
  std::vector<CudaStream*> unused;
  for (const auto& stream : streams_) {
    if (std::exchange(stream->parked_lately_, false)) continue;
    if (!pinned_) Unpark(*stream, [](Range) { return true; });
    if (stream->registrations_ == 0 && stream->parked_.empty()) {
      unused.push_back(stream.get());
    }
  }
  for (CudaStream* stream : unused) DropStream(*stream);
  for (Space* space : Spaces()) {
    space->uses.Forget([](const Use& use) {
      Timeline& timeline = *use.timeline;
      return !timeline.attached() &&
             timeline.Finish(timeline.now(), /*block=*/false).ok();
    });
  }
  polling_ = true;
  for (; periods > 0; --periods) {
    ForMovable([](Space& space) { space.arena.EndPeriod(); });
  }
  polling_ = false;
}

uint64_t CudaPool::Committed() const {
  uint64_t bytes = main_.arena.stats().committed_bytes;
  for (const auto& graph : graphs_) {
    bytes += graph->arena.stats().committed_bytes;
  }
  return bytes;
}

PoolStats CudaPool::LockedStats() {
  PoolStats stats = counts_;
  for (const Space* space : Spaces()) {
    stats.moved_bytes += space->arena.stats().moved_bytes;
    stats.address_space_bytes += space->arena.stats().address_space_bytes;
    stats.backing_calls += space->backing.driver_calls();
  }
  if (asleep_) return stats;
  const ArenaStats& arena = main_.arena.stats();
  stats.reserved_bytes = Committed();
  main_.arena.HoldPages(false);
  stats.spare_bytes = main_.arena.SpareBytes();
  main_.arena.HoldPages(captures_ != 0);
  stats.stranded_bytes =
      arena.committed_bytes - arena.used_bytes - stats.spare_bytes;
  stats.cached_bytes = stats.reserved_bytes - stats.live_bytes -
                       stats.spare_bytes - stats.stranded_bytes;
  return stats;
}

PoolStats CudaPool::Stats() {
  const std::lock_guard lock(lock_);
  return LockedStats();
}

std::vector<CudaRange> CudaPool::Ranges(const CaptureMemory* only) {
  const std::lock_guard lock(lock_);
  std::vector<CudaRange> ranges;
  for (Space* space : Spaces()) {
    const Graph* graph = AsGraph(*space);
    if (only != nullptr && (!graph || graph->owner.lock().get() != only)) {
      continue;
    }
    for (const Range block : space->arena.LargestBlocks(SIZE_MAX)) {
      ranges.push_back({block, !withheld_.contains(block.start)});
    }
    for (const Range free : space->arena.FreeRanges()) {
      ranges.push_back({free, false});
    }
  }
  std::ranges::sort(ranges, {}, &Range::start);
  return ranges;
}

uint64_t CudaPool::backing_calls() {
  const std::lock_guard lock(lock_);
  uint64_t calls = counts_.backing_calls + main_.backing.driver_calls();
  for (const auto& graph : graphs_) calls += graph->backing.driver_calls();
  return calls;
}

void CudaPool::ResetPeaks() {
  const std::lock_guard lock(lock_);
  counts_.peak_live_bytes = counts_.live_bytes;
  counts_.peak_reserved_bytes = Committed();
}

size_t CudaPool::LargestAllocation() {
  uint64_t reclaimable = budget().Reclaimable(this);
  const std::lock_guard lock(lock_);
  if (!CheckUsable().ok()) return 0;
  ForMovable([&](Space& space) {
    if (&space != &main_) reclaimable += space.arena.SpareBytes();
  });
  if (!pinned_) UnparkAll();
  uint64_t largest = main_.arena.LargestAllocation(reclaimable);
  if (!pinned_) {
    // Callers size workspaces by this, so the device's own limit counts too.
    const uint64_t free = device_->FreeBytes().value_or(0) + reclaimable;
    const uint64_t supply =
        AlignDown(free, uint64_t{2} << 20) + main_.arena.SpareBytes();
    uint64_t in_place = 0;
    for (const Range range : main_.arena.FreeRanges()) {
      in_place = std::max(in_place, range.size);
    }
    largest = std::min(largest, std::max(supply, in_place));
  }
  return AlignDown(largest, kGranule);
}

double CudaPool::FractionFree() {
  PoolStats stats = Stats();
  stats.live_bytes = std::min(stats.live_bytes, stats.reserved_bytes);
  return FreeFraction(stats, /*growable=*/true, budget(), this);
}

void CudaPool::BeforeFork() {
  lock_.lock();
  recorder().mutex().lock();
}

void CudaPool::AfterFork(bool in_child) {
  forked_ |= in_child;
  recorder().mutex().unlock();
  lock_.unlock();
}

void CudaPool::CheckInvariants() {
  const std::lock_guard lock(lock_);
  uint64_t bytes = 0;
  uint64_t blocks = 0;
  for (const Space* space : Spaces()) {
    space->arena.CheckInvariants();
    bytes += space->arena.stats().used_bytes;
    blocks += space->arena.block_count();
    for (const uint64_t block : withheld_) {
      bytes -= space->arena.BlockSize(ToPointer(block));
    }
  }
  ABSL_CHECK_EQ(bytes, counts_.live_bytes);
  ABSL_CHECK_EQ(blocks - withheld_.size(), counts_.live_blocks);
  uint64_t parked = 0;
  for (const auto& stream : streams_) {
    for (const Range block : stream->parked_) {
      ABSL_CHECK(withheld_.contains(block.start));
      parked += block.size;
    }
  }
  ABSL_CHECK_EQ(parked, parked_bytes_);
  ABSL_CHECK(captures_ != 0 || deferred_.empty());
}

}  // namespace tensorstow
