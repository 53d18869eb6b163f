#include "tensorstow/pool/scalable_pool.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/base/attributes.h"
#include "absl/status/status_macros.h"
#include "oneapi/tbb/scalable_allocator.h"
#include "tensorstow/arena/poison.h"

namespace tensorstow {

namespace {

#if ABSL_HAVE_FEATURE(thread_sanitizer) || defined(__SANITIZE_THREAD__)
constexpr bool kThreadSanitizer = true;
#else
constexpr bool kThreadSanitizer = false;
#endif

// Above about this size, oneTBB caches blocks where other sizes cannot use
// them.
constexpr size_t kMaxSmall = 4096;
// Blocks from the inner pool have this alignment, which few small ones do, so
// most frees need not ask that pool whose the block is.
constexpr size_t kDirectAlignment = 4096;
// A gap after each small block lets ASan catch overflows.
constexpr size_t kRedzone = kPoisoning ? 8 : 0;

}  // namespace

absl::StatusOr<std::shared_ptr<ScalablePool>> ScalablePool::Create(
    PoolOptions options) {
  std::shared_ptr<ScalablePool> pool(new ScalablePool(std::move(options)));
  if (!pool->upstream_.host_accessible()) {
    return absl::InvalidArgumentError(
        "a ScalablePool needs memory that the host can touch");
  }
  const rml::MemPoolPolicy policy(GetSlab, PutSlab);
  if (rml::pool_create_v1(ToAddress(pool.get()), &policy, &pool->tbb_) !=
      rml::POOL_OK) {
    return absl::ResourceExhaustedError("oneTBB could not create a pool");
  }
  return pool;
}

ScalablePool::~ScalablePool() {
  if (tbb_ != nullptr) rml::pool_destroy(tbb_);
}

void* ScalablePool::GetSlab(intptr_t id, size_t& bytes) {
  return reinterpret_cast<ScalablePool*>(id)
      ->upstream_.Allocate(bytes)
      .value_or(nullptr);
}

int ScalablePool::PutSlab(intptr_t id, void* slab, size_t bytes) {
  return reinterpret_cast<ScalablePool*>(id)->upstream_.Free(slab, bytes).ok()
             ? 0
             : 1;
}

// TSan cannot see the prebuilt library's own synchronisation.
std::unique_lock<std::mutex> ScalablePool::LockForTsan() {
  if (kThreadSanitizer) return std::unique_lock(tsan_mutex_);
  return {};
}

// Zero for a small block: a slab begins with a header, never with one of those.
size_t ScalablePool::DirectSize(void* block) {
  return ToAddress(block) % kDirectAlignment == 0 ? upstream_.BlockSize(block)
                                                  : 0;
}

size_t ScalablePool::SmallSize(void* block) {
  return rml::pool_msize(tbb_, block);
}

absl::StatusOr<void*> ScalablePool::DoAllocate(size_t size, size_t alignment) {
  if (size + alignment <= kMaxSmall) {
    const auto lock = LockForTsan();
    if (void* block =
            rml::pool_aligned_malloc(tbb_, size + kRedzone, alignment)) {
      const size_t actual = SmallSize(block);
      Poison({ToAddress(block), actual});
      Unpoison({ToAddress(block), size});
      counter_.Add(actual);
      return block;
    }
  }
  absl::StatusOr<void*> block =
      upstream_.Allocate(size, std::max(alignment, kDirectAlignment));
  if (block.ok()) {
    counter_.Add(upstream_.BlockSize(*block));
  } else {
    ++refusals_;
  }
  return block;
}

absl::Status ScalablePool::DoFree(void* block, size_t size) {
  if (const size_t actual = DirectSize(block); actual != 0) {
    ABSL_RETURN_IF_ERROR(upstream_.Free(block, size));
    counter_.Remove(actual);
    return absl::OkStatus();
  }
  const auto lock = LockForTsan();
  const size_t actual = SmallSize(block);
  if (size > actual) return WrongSize(block, size, actual);
  Poison({ToAddress(block), actual});
  rml::pool_free(tbb_, block);
  counter_.Remove(actual);
  return absl::OkStatus();
}

absl::StatusOr<void*> ScalablePool::DoReallocate(void* block, size_t size,
                                                 size_t alignment) {
  if (const size_t old_size = DirectSize(block); old_size != 0) {
    absl::StatusOr<void*> moved = upstream_.Reallocate(
        block, size, std::max(alignment, kDirectAlignment));
    if (moved.ok()) {
      counter_.Remove(old_size);
      counter_.Add(upstream_.BlockSize(*moved));
    } else {
      ++refusals_;
    }
    return moved;
  }
  const size_t old_size = SmallSize(block);
  if (size <= old_size && ToAddress(block) % alignment == 0) {
    Poison({ToAddress(block), old_size});
    Unpoison({ToAddress(block), size});
    return block;
  }
  ABSL_ASSIGN_OR_RETURN(void* moved, DoAllocate(size, alignment));
  Unpoison({ToAddress(block), old_size});
  std::memcpy(moved, block, std::min(size, old_size));
  ABSL_RETURN_IF_ERROR(DoFree(block, 0));
  return moved;
}

size_t ScalablePool::Trim() { return upstream_.Trim(); }

PoolStats ScalablePool::Stats() {
  PoolStats stats = upstream_.Stats();
  const uint64_t held = stats.live_bytes;
  counter_.Report(stats);
  stats.cached_bytes += held - std::min(held, stats.live_bytes);
  stats.refusals = refusals_;
  return stats;
}

}  // namespace tensorstow
