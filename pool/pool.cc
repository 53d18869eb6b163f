#include "tensorstow/pool/pool.h"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <utility>

#include "absl/status/status_macros.h"
#include "tensorstow/arena/host_memory.h"
#include "tensorstow/pool/paused.h"

namespace tensorstow {

namespace {

std::unique_ptr<Backing> BackingOf(PoolOptions& options) {
  if (options.backing) return std::move(options.backing);
  return std::make_unique<HostMemory>(HostMemory::PageBytesFor(
      options.budget ? options.budget->limit() : Budget::kUnlimited));
}

}  // namespace

Pool::Pool(PoolOptions options)
    : clock_(std::move(options.clock)),
      arena_(BackingOf(options), options.budget),
      period_start_(clock_()),
      depot_(std::make_unique_for_overwrite<BlockStacks<kDepotDepth>>()) {
  // A gap after each block catches overflows, but would change what fits.
  redzone_ = host_accessible() && arena_.growable() && !budget().limited()
                 ? Arena::kGranule
                 : 0;
  anonymous_pages_ = dynamic_cast<HostMemory*>(&arena_.backing()) != nullptr &&
                     arena_.backing().traits().page_bytes != 0;
  AddWard(*this, budget());
  budget().AddReclaimer(
      this, [this] { Trim(); },
      [this] {
        const Paused paused(*this);
        Drain();
        return arena_.SpareBytes();
      });
}

Pool::~Pool() {
  budget().RemoveReclaimer(this);
  RemoveWard(*this);
}

absl::Status Pool::AddRegion(void* start, size_t size) {
  anonymous_pages_ = false;
  absl::Status status;
  const auto add = [&] {
    const std::lock_guard lock(caches_);
    status = arena_.AddRegion(start, size);
    return !absl::IsResourceExhausted(status);
  };
  if (!add()) budget().Reclaim(nullptr, add);
  return status;
}

absl::StatusOr<void*> Pool::AllocateZeroed(size_t size) {
  if (!host_accessible()) {
    return absl::FailedPreconditionError("the CPU cannot write to this pool");
  }
  const bool lazy = size > Arena::kMaxSmall && size <= Arena::kMaxRequest;
  // Writing to a partial page at either end would bring in a whole huge page.
  const size_t unit = lazy ? HostMemory::SystemPageBytes() : Arena::kGranule;
  if (lazy) size = AlignUp(size, unit);
  ABSL_ASSIGN_OR_RETURN(void* block, Allocate(size, unit));
  if (lazy && anonymous_pages_) {
    HostMemory::Zero({ToAddress(block), size});
  } else if (block != nullptr) {
    std::memset(block, 0, size);
  }
  return block;
}

// Runs `use` with the arena to itself, unless the caches are closed.
template <typename Use>
[[gnu::always_inline]] inline auto Pool::WithArena(const Use& use)
    -> decltype(use()) {
  {
    const ThreadCaches::Entry entry(caches_);
    if (entry.favoured()) [[likely]]
      return use();
    if (!entry.open()) return {};
  }
  const std::lock_guard lock(caches_);
  caches_.CourtFavour();
  return use();
}

void* Pool::TryAllocateLarge(size_t size, size_t alignment) {
  if (kPoisoning || size - 1 >= Arena::kMaxRequest ||
      !std::has_single_bit(alignment) || alignment > Arena::kMaxRequest) {
    return nullptr;
  }
  return WithArena([&] {
    void* block = arena_.TryAllocate(size, alignment);
    allocations_ += block != nullptr;
    return block;
  });
}

bool Pool::TryFreeLarge(void* block, size_t size) {
  return WithArena([&] {
    return (size == 0 || size <= arena_.BlockSize(block)) &&
           arena_.TryFree(block);
  });
}

void Pool::OnRecording(bool recording) {
  const std::lock_guard lock(caches_);
  if (std::exchange(closed_for_trace_, recording) == recording) return;
  recording ? caches_.Close() : caches_.Open();
}

absl::StatusOr<void*> Pool::DoAllocate(size_t size, size_t alignment) {
  if (void* block = TryAllocate(size, alignment)) [[likely]]
    return block;
  return AllocateSlowly(size, alignment);
}

absl::StatusOr<void*> Pool::AllocateSlowly(size_t size, size_t alignment) {
  if (caches_.Remind()) {
    if (void* block = TryAllocate(size, alignment)) return block;
  }
  const bool cacheable = Cacheable(size, alignment);
  WakeCaretaker();
  {
    const std::lock_guard lock(caches_);
    caches_.CourtFavour();
    if (cacheable) {
      ThreadCache& cache = caches_.Mine();
      const unsigned size_class = SizeClassOf(size + redzone());
      if (cache.stacks.count(size_class) != 0 || Refill(cache, size_class)) {
        return HandOut(cache, size_class, size);
      }
    } else if (auto block = TakeBlock(size, size + redzone(), alignment);
               block.ok()) {
      return block;
    }
  }
  return AllocateUnderPressure(size, alignment);
}

absl::StatusOr<void*> Pool::AllocateUnderPressure(size_t size,
                                                  size_t alignment) {
  absl::StatusOr<void*> block;
  const auto take = [&](const Paused&) {
    Drain();
    block = TakeBlock(size, size, alignment);
    return !absl::IsResourceExhausted(block.status());
  };
  const auto attempt = [&] { return take(Paused(*this)); };
  if (attempt() || budget().Reclaim(this, attempt)) return block;
  // Last, and in one piece with its explanation, so that the figures hold.
  const Paused paused(*this);
  if (take(paused)) return block;
  ++refusals_;
  return Refusal(PausedStats(), arena_, size, alignment, block.status());
}

// Takes a block of no size class. It has no mark, and is never cached.
absl::StatusOr<void*> Pool::TakeBlock(size_t size, size_t padded,
                                      size_t alignment) {
  ABSL_ASSIGN_OR_RETURN(void* block, arena_.Allocate(padded, alignment));
  ++allocations_;
  ExposeOnly(block, size, AlignUp(padded, Arena::kGranule));
  return block;
}

absl::Status Pool::DoFree(void* block, size_t size) {
  if (TryFreeSized(block, size) || TryFree(block, size)) [[likely]]
    return absl::OkStatus();
  return FreeSlowly(block, size);
}

absl::Status Pool::FreeSlowly(void* block, size_t size) {
  if (caches_.Remind() && TryFree(block, size)) return absl::OkStatus();
  const std::lock_guard lock(caches_);
  BlockMarks::Mark* mark = marks_.Find(block);
  if (mark == nullptr && size == 0 && arena_.TryFree(block))
    return absl::OkStatus();
  const unsigned size_class = mark ? mark->load(std::memory_order_relaxed) : 0;
  const size_t actual =
      size_class == 0 ? arena_.BlockSize(block) : kClassBytes[size_class];
  if (actual == 0) return arena_.NotABlock(block);
  if (size > actual) return WrongSize(block, size, actual);
  if (size_class == 0) return arena_.Free(block);
  ThreadCache& cache = caches_.Mine();
  MakeRoom(cache, size_class);
  TakeIn(cache, size_class, {block, mark});
  return absl::OkStatus();
}

bool Pool::FreeIfLiveSlowly(void* block) {
  return TryFree(block, 0) ||
         (BlockSize(block) != 0 && CheckAndFree(block, 0).ok());
}

absl::StatusOr<void*> Pool::DoReallocate(void* block, size_t size,
                                         size_t alignment) {
  size_t old_size = 0;
  {
    const std::lock_guard lock(caches_);
    old_size = LiveSize(block);
    if (old_size == 0) return arena_.NotABlock(block);
    // A block that outgrows the small sizes leaves their pages.
    const bool stays =
        (old_size <= Arena::kMaxSmall) == (size <= Arena::kMaxSmall);
    if (ToAddress(block) % alignment == 0 && stays &&
        ResizeInPlace(block, size, size + redzone())) {
      return block;
    }
  }
  absl::StatusOr<void*> moved = DoAllocate(size, alignment);
  if (absl::IsResourceExhausted(moved.status())) {
    if (void* resized = ResizeUnderPressure(block, size, alignment))
      return resized;
  }
  if (!moved.ok()) return moved;
  ExposeOnly(block, old_size, old_size);
  const absl::Status copied = arena_.backing().Copy(
      {ToAddress(block), std::min(size, old_size)}, ToAddress(*moved));
  ABSL_RETURN_IF_ERROR(DoFree(copied.ok() ? block : *moved, 0));
  ABSL_RETURN_IF_ERROR(copied);
  return moved;
}

// There is no room for a second copy, but the block's neighbours may be free.
void* Pool::ResizeUnderPressure(void* block, size_t size, size_t alignment) {
  std::unique_lock lock(caches_);
  const size_t old_size = LiveSize(block);
  void* resized = block;
  if (ToAddress(block) % alignment != 0 || !ResizeInPlace(block, size, size)) {
    resized =
        host_accessible() ? arena_.Widen(block, size, alignment) : nullptr;
    if (resized == nullptr) return nullptr;
    Unmark(block);
    lock.unlock();
    std::memmove(resized, block, std::min(size, old_size));
    lock.lock();
    ResizeInPlace(resized, size, size);
  }
  --refusals_;
  return resized;
}

bool Pool::ResizeInPlace(void* block, size_t size, size_t padded) {
  const size_t old_size = arena_.BlockSize(block);
  const bool same_class = padded <= old_size && old_size <= Arena::kMaxSmall &&
                          SizeClassOf(padded) == SizeClassOf(old_size);
  if (!same_class) {
    if (!arena_.Resize(block, padded).ok()) return false;
    Unmark(block);
  }
  ExposeOnly(block, size, arena_.BlockSize(block));
  return true;
}

void Pool::Unmark(void* block) {
  BlockMarks::Mark* mark = marks_.Find(block);
  if (mark != nullptr && mark->load(std::memory_order_relaxed) != 0) {
    mark->store(0, std::memory_order_relaxed);
  }
}

size_t Pool::LiveSize(const void* block) const {
  const BlockMarks::Mark* mark = marks_.Find(block);
  if (mark != nullptr &&
      mark->load(std::memory_order_relaxed) == kCachedClass) {
    return 0;
  }
  return arena_.BlockSize(block);
}

size_t Pool::BlockSize(const void* block) {
  const std::lock_guard lock(caches_);
  return LiveSize(block);
}

}  // namespace tensorstow
