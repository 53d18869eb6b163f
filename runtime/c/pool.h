// Run-time allocation in the C API. docs/pool.md says how pools behave.

#ifndef TENSORSTOW_RUNTIME_C_POOL_H_
#define TENSORSTOW_RUNTIME_C_POOL_H_

#include "tensorstow/runtime/c/base.h"

// NOLINTBEGIN(modernize-use-using,readability-identifier-naming): this is C.
TS_BEGIN_C

typedef enum ts_memory {
  TS_MEMORY_HOST = 0,    // On TS_HOST.
  TS_MEMORY_PINNED = 1,  // Host memory, pinned through a CUDA device.
  TS_MEMORY_DEVICE = 2,  // The device's own: on TS_HOST, host memory.
  // The device's, in pages that never move, for communication libraries.
  TS_MEMORY_REMOTE = 3,
  TS_MEMORY_OBJECTS = 4,  // On TS_HOST, for small objects. Not for variables.
} ts_memory;

// A handle that keeps a pool alive. Release each one that you are given.
typedef struct ts_pool ts_pool;

// The device's own pool, which also holds its variables and graphs.
TS_API ts_status ts_runtime_pool(ts_runtime* runtime, int device,
                                 ts_memory memory, ts_pool** pool);
// A further pool under the same budget, with its own statistics and sleep.
TS_API ts_status ts_pool_create(ts_runtime* runtime, int device,
                                ts_memory memory, ts_pool** pool);
// A pool's end frees the blocks that are left in it.
TS_API void ts_pool_release(ts_pool* pool);

// Zero bytes give null. `alignment` is a power of two, or zero for 64. CUDA
// memory is ready for any stream; stream.h has the faster, ordered calls.
TS_API ts_status ts_allocate(ts_pool* pool, size_t size, size_t alignment,
                             void** block);
// Keeps the contents. A null `*block` is allocated, and zero bytes free it.
TS_API ts_status ts_reallocate(ts_pool* pool, size_t size, size_t alignment,
                               void** block);
// Null is ignored, and a double or foreign free is refused. `size` is zero, or
// what was asked for, which is faster.
TS_API ts_status ts_free(ts_pool* pool, void* block, size_t size);

// These three are for a pool of TS_MEMORY_HOST that stands in for malloc. Any
// other pool gives TS_FAILED_PRECONDITION, false and zero.
//
// As calloc: a large block's pages need not be resident until they are touched.
TS_API ts_status ts_allocate_zeroed(ts_pool* pool, size_t size, void** block);
// Frees a live block of this pool, and says whether it was one, in constant
// time either way. `size` is a hint, which may be wrong.
TS_API bool ts_free_if_live(ts_pool* pool, void* block, size_t size);
// Zero unless a live block starts there.
TS_API size_t ts_block_size(ts_pool* pool, const void* block);

// As tensorstow::PoolStats.
typedef struct ts_pool_stats {
  uint64_t live_bytes;
  uint64_t peak_live_bytes;
  uint64_t live_blocks;
  uint64_t allocations;
  uint64_t refusals;
  uint64_t reserved_bytes;  // Live, cached, spare and stranded together.
  uint64_t peak_reserved_bytes;
  uint64_t cached_bytes;
  uint64_t spare_bytes;
  uint64_t stranded_bytes;
  uint64_t moved_bytes;
  uint64_t address_space_bytes;
  uint64_t backing_calls;
} ts_pool_stats;

TS_API ts_status ts_pool_get_stats(ts_pool* pool, ts_pool_stats* stats);
// Not for TS_MEMORY_OBJECTS.
TS_API ts_status ts_pool_reset_peaks(ts_pool* pool);
TS_API ts_status ts_pool_largest_allocation(ts_pool* pool, size_t* bytes);
// Returns free memory to the system. `bytes` may be null.
TS_API ts_status ts_pool_trim(ts_pool* pool, size_t* bytes);

// Records the blocks allocated between the two calls. The trace is written to
// `path`, or dropped if that is null.
TS_API ts_status ts_pool_start_trace(ts_pool* pool);
TS_API ts_status ts_pool_stop_trace(ts_pool* pool, const char* path);

TS_END_C
// NOLINTEND(modernize-use-using,readability-identifier-naming)

#endif  // TENSORSTOW_RUNTIME_C_POOL_H_
