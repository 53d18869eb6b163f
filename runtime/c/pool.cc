#include "tensorstow/runtime/c/pool.h"

#include <memory>

#include "absl/status/status_macros.h"
#include "tensorstow/base/file.h"
#include "tensorstow/pool/trace.h"
#include "tensorstow/runtime/c/handles.h"

namespace tensorstow::c_api {
namespace {

static_assert(TS_MEMORY_PINNED == static_cast<int>(PoolKind::kPinned) &&
              TS_MEMORY_DEVICE == static_cast<int>(PoolKind::kDevice) &&
              TS_MEMORY_REMOTE == static_cast<int>(PoolKind::kRemote) &&
              TS_MEMORY_OBJECTS == static_cast<int>(PoolKind::kObjects));

ts_status OpenPool(ts_runtime* runtime, int device, ts_memory memory, bool own,
                   ts_pool** pool) {
  const auto open = [&]() -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(auto opened, runtime->runtime->GetDevice(device));
    const auto kind = static_cast<PoolKind>(memory);
    ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<Resource> resource,
                          own ? opened->GetPool(kind) : opened->NewPool(kind));
    *pool = new ts_pool{dynamic_cast<Pool*>(resource.get()),
                        dynamic_cast<CudaPool*>(resource.get()), resource,
                        runtime->runtime};
    return absl::OkStatus();
  };
  return Call(open, runtime, pool);
}

size_t OrDefault(size_t alignment) {
  return alignment == 0 ? Resource::kDefaultAlignment : alignment;
}

}  // namespace

extern "C" {

ts_status ts_runtime_pool(ts_runtime* runtime, int device, ts_memory memory,
                          ts_pool** pool) {
  return OpenPool(runtime, device, memory, /*own=*/true, pool);
}

ts_status ts_pool_create(ts_runtime* runtime, int device, ts_memory memory,
                         ts_pool** pool) {
  return OpenPool(runtime, device, memory, /*own=*/false, pool);
}

void ts_pool_release(ts_pool* pool) { delete pool; }

ts_status ts_allocate(ts_pool* pool, size_t size, size_t alignment,
                      void** block) {
  const auto allocate = [&] {
    return Give(pool->host
                    ? pool->host->Allocate(size, OrDefault(alignment))
                    : pool->resource->Allocate(size, OrDefault(alignment)),
                block);
  };
  return Call(allocate, pool, block);
}

ts_status ts_reallocate(ts_pool* pool, size_t size, size_t alignment,
                        void** block) {
  const auto reallocate = [&] {
    return Give(pool->resource->Reallocate(*block, size, OrDefault(alignment)),
                block);
  };
  return Call(reallocate, pool, block);
}

ts_status ts_free(ts_pool* pool, void* block, size_t size) {
  const auto release = [&] {
    return pool->host ? pool->host->Free(block, size)
                      : pool->resource->Free(block, size);
  };
  return Call(release, pool);
}

ts_status ts_allocate_zeroed(ts_pool* pool, size_t size, void** block) {
  const auto allocate = [&] {
    if (pool->host != nullptr)
      return Give(pool->host->AllocateZeroed(size), block);
    return absl::FailedPreconditionError("this is not a pool of host memory");
  };
  return Call(allocate, pool, block);
}

bool ts_free_if_live(ts_pool* pool, void* block, size_t size) {
  bool freed = false;
  const auto release = [&] {
    freed = pool->host != nullptr && pool->host->FreeIfLive(block, size);
    return absl::OkStatus();
  };
  Call(release, pool);
  return freed;
}

size_t ts_block_size(ts_pool* pool, const void* block) {
  return pool != nullptr && pool->host != nullptr ? pool->host->BlockSize(block)
                                                  : 0;
}

ts_status ts_pool_get_stats(ts_pool* pool, ts_pool_stats* stats) {
  const auto read = [&] {
    const PoolStats from = pool->resource->Stats();
    *stats = {.live_bytes = from.live_bytes,
              .peak_live_bytes = from.peak_live_bytes,
              .live_blocks = from.live_blocks,
              .allocations = from.allocations,
              .refusals = from.refusals,
              .reserved_bytes = from.reserved_bytes,
              .peak_reserved_bytes = from.peak_reserved_bytes,
              .cached_bytes = from.cached_bytes,
              .spare_bytes = from.spare_bytes,
              .stranded_bytes = from.stranded_bytes,
              .moved_bytes = from.moved_bytes,
              .address_space_bytes = from.address_space_bytes,
              .backing_calls = from.backing_calls};
    return absl::OkStatus();
  };
  return Call(read, pool, stats);
}

ts_status ts_pool_reset_peaks(ts_pool* pool) {
  const auto reset = [&] {
    if (pool->host == nullptr && pool->cuda == nullptr) {
      return absl::UnimplementedError("a pool of objects keeps its peaks");
    }
    pool->host ? pool->host->ResetPeaks() : pool->cuda->ResetPeaks();
    return absl::OkStatus();
  };
  return Call(reset, pool);
}

ts_status ts_pool_largest_allocation(ts_pool* pool, size_t* bytes) {
  const auto read = [&] {
    *bytes = pool->resource->LargestAllocation();
    return absl::OkStatus();
  };
  return Call(read, pool, bytes);
}

ts_status ts_pool_trim(ts_pool* pool, size_t* bytes) {
  const auto trim = [&] {
    const size_t trimmed = pool->resource->Trim();
    if (bytes != nullptr) *bytes = trimmed;
    return absl::OkStatus();
  };
  return Call(trim, pool);
}

ts_status ts_pool_start_trace(ts_pool* pool) {
  const auto start = [&] {
    pool->resource->StartTrace();
    return absl::OkStatus();
  };
  return Call(start, pool);
}

ts_status ts_pool_stop_trace(ts_pool* pool, const char* path) {
  const auto stop = [&]() -> absl::Status {
    // A mistyped path leaves the recording running.
    if (path != nullptr) ABSL_RETURN_IF_ERROR(CheckWritable(path));
    const Trace trace = pool->resource->StopTrace();
    return path ? WriteFile(path, FormatTrace(trace)) : absl::OkStatus();
  };
  return Call(stop, pool);
}

}  // extern "C"
}  // namespace tensorstow::c_api
