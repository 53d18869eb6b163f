#include "tensorstow/varmgr/scratch.h"

#include <sys/mman.h>

#include "absl/strings/str_cat.h"
#include "tensorstow/arena/host_memory.h"
#include "tensorstow/base/size.h"

namespace tensorstow::varmgr {

absl::StatusOr<Scratch> Scratch::Allocate(uint64_t size) {
  Scratch scratch;
  if (size == 0) return scratch;
  const bool huge = size >= 2 * HostMemory::kHugePageBytes;
  void* data = nullptr;
  if (posix_memalign(&data, huge ? HostMemory::kHugePageBytes : 64, size) !=
      0) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "out of host memory for a temporary copy of ", FormatSize(size)));
  }
  if (huge) madvise(data, size, MADV_HUGEPAGE);
  scratch.data_.reset(static_cast<std::byte*>(data));
  scratch.size_ = size;
  return scratch;
}

}  // namespace tensorstow::varmgr
