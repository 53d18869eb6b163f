// Copying between two arrangements of the same elements.

#ifndef TENSORSTOW_VARMGR_STRIDED_COPY_H_
#define TENSORSTOW_VARMGR_STRIDED_COPY_H_

#include <cstddef>
#include <cstdint>
#include <vector>

namespace tensorstow::varmgr {

struct CopyAxis {
  int64_t extent;
  int64_t from_stride;  // In bytes.
  int64_t to_stride;
};

// In parallel. Elements are 1, 2, 4 or 8 bytes, at any alignment.
void StridedCopy(const std::byte* from, std::byte* to, int element_bytes,
                 std::vector<CopyAxis> axes);

}  // namespace tensorstow::varmgr

#endif  // TENSORSTOW_VARMGR_STRIDED_COPY_H_
