#include "tensorstow/pool/scalable_pool.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/base/attributes.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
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
// A gap after each small block lets ASan catch overflows.
constexpr size_t kRedzone = kPoisoning ? 8 : 0;

// Set while this thread is in FlushSlabs.
constinit thread_local bool flushing = false;

absl::Status NotLive(const void* block) {
  return absl::InvalidArgumentError(absl::StrFormat(
      "%p is already free, is inside a block, or is not from this pool",
      block));
}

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
  if (flushing) return nullptr;
  auto& pool = *reinterpret_cast<ScalablePool*>(id);
  void* slab = pool.upstream_.Allocate(bytes).value_or(nullptr);
  if (slab == nullptr || pool.slabs_.Add(slab)) return slab;
  pool.upstream_.Free(slab).IgnoreError();
  return nullptr;
}

int ScalablePool::PutSlab(intptr_t id, void* slab, size_t bytes) {
  auto& pool = *reinterpret_cast<ScalablePool*>(id);
  pool.slabs_.Remove(slab);
  return pool.upstream_.Free(slab, bytes).ok() ? 0 : 1;
}

// oneTBB has no call that empties a pool's caches, but does so when it is
// refused a slab.
void ScalablePool::FlushSlabs() {
  const auto lock = LockForTsan();
  flushing = true;
  rml::pool_free(tbb_, rml::pool_malloc(tbb_, size_t{1} << 40));
  flushing = false;
}

// TSan cannot see the prebuilt library's own synchronisation.
std::unique_lock<std::mutex> ScalablePool::LockForTsan() {
  if (kThreadSanitizer) return std::unique_lock(tsan_mutex_);
  return {};
}

// Zero unless the inner pool gave this block to a user.
size_t ScalablePool::DirectSize(void* block) {
  return slabs_.Contains(block) ? 0 : upstream_.BlockSize(block);
}

size_t ScalablePool::SmallSize(void* block) {
  return rml::pool_msize(tbb_, block);
}

void* ScalablePool::AllocateSmall(size_t size, size_t alignment) {
  const auto lock = LockForTsan();
  void* block = rml::pool_aligned_malloc(tbb_, size + kRedzone, alignment);
  if (block == nullptr) return nullptr;
  if (!small_blocks_.Add(block)) {
    rml::pool_free(tbb_, block);
    return nullptr;
  }
  const size_t actual = SmallSize(block);
  Poison({ToAddress(block), actual});
  Unpoison({ToAddress(block), size});
  counter_.Add(actual);
  return block;
}

// `request` asks the inner pool for a block.
absl::StatusOr<void*> ScalablePool::Direct(
    absl::FunctionRef<absl::StatusOr<void*>()> request) {
  absl::StatusOr<void*> block = request();
  if (absl::IsResourceExhausted(block.status())) {
    FlushSlabs();
    block = request();
  }
  if (block.ok()) counter_.Add(upstream_.BlockSize(*block));
  if (absl::IsResourceExhausted(block.status())) ++refusals_;
  return block;
}

absl::StatusOr<void*> ScalablePool::DoAllocate(size_t size, size_t alignment) {
  if (size + alignment <= kMaxSmall) {
    if (void* block = AllocateSmall(size, alignment)) return block;
  }
  return Direct([&] { return upstream_.Allocate(size, alignment); });
}

absl::Status ScalablePool::DoFree(void* block, size_t size) {
  if (!small_blocks_.Contains(block)) {
    const size_t actual = DirectSize(block);
    if (actual == 0) return NotLive(block);
    ABSL_RETURN_IF_ERROR(upstream_.Free(block, size));
    counter_.Remove(actual);
    return absl::OkStatus();
  }
  const auto lock = LockForTsan();
  const size_t actual = SmallSize(block);
  if (size > actual) return WrongSize(block, size, actual);
  if (!small_blocks_.Remove(block)) return NotLive(block);
  Poison({ToAddress(block), actual});
  rml::pool_free(tbb_, block);
  counter_.Remove(actual);
  return absl::OkStatus();
}

absl::StatusOr<void*> ScalablePool::DoReallocate(void* block, size_t size,
                                                 size_t alignment) {
  if (!small_blocks_.Contains(block)) {
    const size_t old_size = DirectSize(block);
    if (old_size == 0) return NotLive(block);
    // First, so that the peak does not count both sizes.
    counter_.Remove(old_size);
    absl::StatusOr<void*> moved =
        Direct([&] { return upstream_.Reallocate(block, size, alignment); });
    if (!moved.ok()) counter_.Restore(old_size);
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

size_t ScalablePool::LargestAllocation() {
  FlushSlabs();
  return upstream_.LargestAllocation();
}

// The inner pool takes the free parts of slabs for live.
double ScalablePool::FractionFree() {
  const PoolStats stats = Stats();
  const uint64_t held = upstream_.Stats().live_bytes;
  const Budget& budget = upstream_.budget();
  const uint64_t capacity =
      budget.limited() ? budget.limit() : stats.reserved_bytes;
  if (capacity == 0) return 1;
  const double unused = held - std::min(held, stats.live_bytes);
  return std::min(1.0, upstream_.FractionFree() + unused / capacity);
}

size_t ScalablePool::Trim() {
  FlushSlabs();
  return upstream_.Trim();
}

PoolStats ScalablePool::Stats() {
  PoolStats stats = upstream_.Stats();
  const uint64_t held = stats.live_bytes;
  counter_.Report(stats);
  stats.cached_bytes += held - std::min(held, stats.live_bytes);
  stats.refusals = refusals_;
  return stats;
}

}  // namespace tensorstow
