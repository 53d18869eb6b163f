// The parts of Pool that move small blocks between its caches and its arena.

#include <algorithm>
#include <array>

#include "tensorstow/pool/pool.h"

namespace tensorstow {

namespace {

// What one thread's stacks may hold, and what the depot may.
constexpr uint64_t kMaxCacheBytes = uint64_t{4} << 20;
constexpr uint64_t kMaxDepotBytes = uint64_t{8} << 20;

// Cached blocks above this size are the first to make room.
constexpr uint64_t kLargeClassBytes = 4096;
// They do so before the arena grows, but not for ever, which would be slow.
constexpr uint64_t kFlushesPerPage = 8;

constexpr uint64_t kBytesPerMarkLine = 64 * Arena::kGranule;

// Blocks travel in batches of about 32 KiB, and a stack holds two.
unsigned BatchOf(unsigned size_class) {
  return std::clamp((32u << 10) / kClassBytes[size_class], 4u,
                    ThreadCache::kDepth / 2);
}

}  // namespace

bool Pool::Refill(ThreadCache& cache, unsigned size_class) {
  const uint64_t bytes = kClassBytes[size_class];
  if (depot_->count(size_class) != 0) {
    const unsigned count =
        std::min(BatchOf(size_class), depot_->count(size_class));
    RaiseLimit(cache, size_class, count);
    for (unsigned i = 0; i < count; ++i)
      cache.stacks.Push(size_class, depot_->Pop(size_class));
    depot_->SetLimit(size_class, depot_->count(size_class));
    return true;
  }

  // A class that is seldom used, or large, gets one block at a time. So does a
  // fixed region, where cached blocks would split the large ranges.
  const unsigned wanted = bytes > (8 << 10) || !arena_.growable()
                              ? 1
                              : std::clamp(cache.stacks.limit(size_class) * 2,
                                           1u, BatchOf(size_class));
  // A class's first block is its busiest. Were its mark in a cache line with
  // another thread's, each thread would run at half the speed.
  const bool apart = cache.stacks.limit(size_class) == 0 &&
                     bytes < kBytesPerMarkLine && caches_.all().size() > 1 &&
                     arena_.growable();
  RaiseLimit(cache, size_class, wanted);
  // Only the block that was asked for may make the arena grow.
  void* block = apart ? arena_.TryAllocate(bytes, kBytesPerMarkLine) : nullptr;
  if (block == nullptr) block = arena_.TryAllocate(bytes, Arena::kGranule);
  if (block == nullptr && ++refill_misses_ % kFlushesPerPage != 0) {
    for (unsigned c = SizeClassOf(kLargeClassBytes) + 1; c < kSizeClasses;
         ++c) {
      while (!cache.stacks.empty(c)) Uncache(cache.stacks.Pop(c));
    }
  }
  if (block == nullptr) block = arena_.Allocate(bytes).value_or(nullptr);
  std::array<CachedBlock, ThreadCache::kDepth> batch;
  unsigned count = 0;
  while (block != nullptr) {
    BlockMarks::Mark* mark = marks_.Cover(block);
    if (mark == nullptr) {
      arena_.TryFree(block);
      break;
    }
    mark->store(kCachedClass, std::memory_order_relaxed);
    ExposeOnly(block, 0, bytes);
    batch[count++] = {block, mark};
    block =
        count < wanted ? arena_.TryAllocate(bytes, Arena::kGranule) : nullptr;
  }
  // In reverse, so that blocks are handed out in order of address.
  while (count > 0) cache.stacks.Push(size_class, batch[--count]);
  return cache.stacks.count(size_class) != 0;
}

void Pool::MakeRoom(ThreadCache& cache, unsigned size_class) {
  if (!cache.stacks.full(size_class)) return;
  const unsigned count = cache.stacks.count(size_class);
  const unsigned batch = BatchOf(size_class);
  if (count >= 2 * batch) {
    Evict(cache, size_class, batch);
  } else {
    RaiseLimit(cache, size_class, std::min(count + count / 2 + 1, 2 * batch));
  }
}

void Pool::RaiseLimit(ThreadCache& cache, unsigned size_class, unsigned limit) {
  if (limit <= cache.stacks.limit(size_class)) return;
  cache.stacks.SetLimit(size_class, limit);
  // Other classes pay in turn, so that those that have gone cold are reached.
  for (unsigned turn = 0; cache.stacks.limit_bytes() > kMaxCacheBytes; ++turn) {
    const unsigned victim = cache.next_victim;
    cache.next_victim = victim > 1 ? victim - 1 : kSizeClasses - 1;
    if (victim == size_class || cache.stacks.limit(victim) == 0) continue;
    // Small blocks make little room and are the most used, so they pay last.
    const bool large = kClassBytes[victim] > kLargeClassBytes;
    if (!large && turn < kSizeClasses) continue;
    const unsigned kept = large ? 0 : cache.stacks.limit(victim) / 2;
    Evict(cache, victim,
          cache.stacks.count(victim) -
              std::min(kept, cache.stacks.count(victim)));
    cache.stacks.SetLimit(victim, kept);
  }
}

void Pool::Evict(ThreadCache& cache, unsigned size_class, unsigned count) {
  // With one thread, the depot only deepens the stacks of the smallest blocks.
  const bool wanted = kClassBytes[size_class] <=
                      (caches_.all().size() > 1 ? 32 << 10 : 1 << 10);
  for (; count > 0; --count) {
    const CachedBlock block = cache.stacks.Pop(size_class);
    if (wanted && depot_->count(size_class) < kDepotDepth &&
        depot_->limit_bytes() < kMaxDepotBytes) {
      depot_->SetLimit(size_class, depot_->count(size_class) + 1);
      depot_->Push(size_class, block);
    } else {
      Uncache(block);
    }
  }
}

void Pool::Uncache(CachedBlock cached) {
  cached.mark->store(0, std::memory_order_relaxed);
  arena_.TryFree(cached.block);
}

void Pool::Drain(bool only_abandoned) {
  const auto drain = [&](auto& stacks) {
    for (unsigned c = 1; stacks.limit_bytes() != 0; ++c) {
      while (stacks.count(c) != 0) Uncache(stacks.Pop(c));
      stacks.SetLimit(c, 0);
    }
  };
  for (const auto& cache : caches_.all()) {
    if (!only_abandoned || cache->abandoned) drain(cache->stacks);
  }
  allocations_ += caches_.Prune();
  if (!only_abandoned || caches_.all().size() <= 1) drain(*depot_);
}

}  // namespace tensorstow
