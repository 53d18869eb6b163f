// PyTorch's pinned tensors.

#ifndef TENSORSTOW_PYTHON_TENSORSTOW_TORCH_PINNED_ALLOCATOR_H_
#define TENSORSTOW_PYTHON_TENSORSTOW_TORCH_PINNED_ALLOCATOR_H_

#include <c10/cuda/CUDAStream.h>

#include "stream_allocator.h"

namespace tensorstow::pytorch {

void InstallPinned();
// Null before the first pinned tensor or capture.
StreamAllocator* OpenedPinned();

inline Stream StreamOf(c10::cuda::CUDAStream stream) {
  // An external stream's id is its handle, and PyTorch's own are zero or odd.
  return {stream.device_index(), stream.stream(),
          stream.id() == 0 || (stream.id() & 1) != 0};
}

// For deleters, which have nobody to throw to.
void ReportFailedFree(const std::exception& error);

}  // namespace tensorstow::pytorch

#endif  // TENSORSTOW_PYTHON_TENSORSTOW_TORCH_PINNED_ALLOCATOR_H_
