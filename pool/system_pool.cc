#include "tensorstow/pool/system_pool.h"

#include <malloc.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "absl/base/no_destructor.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/arena/arena.h"
#include "tensorstow/base/size.h"

namespace tensorstow {

const std::shared_ptr<SystemPool>& SystemPool::Shared() {
  static const absl::NoDestructor<std::shared_ptr<SystemPool>> pool(
      std::make_shared<SystemPool>());
  return *pool;
}

size_t SystemPool::LargestAllocation() { return Arena::kMaxRequest; }

PoolStats SystemPool::Stats() {
  PoolStats stats = {.refusals = refusals_};
  counter_.Report(stats);
  stats.reserved_bytes = stats.live_bytes;
  stats.peak_reserved_bytes = stats.peak_live_bytes;
  return stats;
}

absl::StatusOr<void*> SystemPool::DoAllocate(size_t size, size_t alignment) {
  void* block = nullptr;
  if (posix_memalign(&block, std::max(alignment, sizeof(void*)), size) != 0) {
    ++refusals_;
    return absl::ResourceExhaustedError(absl::StrCat(
        "out of memory: the system heap refused ", FormatSize(size)));
  }
  counter_.Add(malloc_usable_size(block));
  return block;
}

absl::Status SystemPool::DoFree(void* block, size_t size) {
  const size_t actual = malloc_usable_size(block);
  if (size > actual) return WrongSize(block, size, actual);
  counter_.Remove(actual);
  std::free(block);
  return absl::OkStatus();
}

// realloc would not keep the alignment.
absl::StatusOr<void*> SystemPool::DoReallocate(void* block, size_t size,
                                               size_t alignment) {
  ABSL_ASSIGN_OR_RETURN(void* moved, DoAllocate(size, alignment));
  std::memcpy(moved, block, std::min(size, malloc_usable_size(block)));
  ABSL_RETURN_IF_ERROR(DoFree(block, 0));
  return moved;
}

}  // namespace tensorstow
