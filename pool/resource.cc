#include "tensorstow/pool/resource.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "tensorstow/arena/arena.h"

namespace tensorstow {

absl::StatusOr<void*> Resource::CheckAndAllocate(size_t size,
                                                 size_t alignment) {
  ABSL_RETURN_IF_ERROR(CheckRequest(size, alignment));
  if (size == 0) return nullptr;
  absl::StatusOr<void*> block = DoAllocate(size, alignment);
  if (recording() && block.ok()) recorder_.Allocated(*block, size, alignment);
  return block;
}

absl::Status Resource::CheckAndFree(void* block, size_t size) {
  if (block == nullptr) return absl::OkStatus();
  if (!recording()) return DoFree(block, size);
  const int64_t token = recorder_.Freeing(block);
  absl::Status status = DoFree(block, size);
  if (!status.ok()) recorder_.Unfree(block, token);
  return status;
}

absl::StatusOr<void*> Resource::Reallocate(void* block, size_t size,
                                           size_t alignment) {
  if (block == nullptr) return Allocate(size, alignment);
  ABSL_RETURN_IF_ERROR(CheckRequest(size, alignment));
  if (size == 0) {
    ABSL_RETURN_IF_ERROR(Free(block));
    return nullptr;
  }
  if (!recording()) return DoReallocate(block, size, alignment);
  const int64_t token = recorder_.Freeing(block);
  absl::StatusOr<void*> moved = DoReallocate(block, size, alignment);
  if (moved.ok()) {
    recorder_.Allocated(*moved, size, alignment);
  } else {
    recorder_.Unfree(block, token);
  }
  return moved;
}

void Resource::StartTrace() {
  if (recording()) return;
  // A call that raced with the last StopTrace may have left an event behind.
  recorder_.Finish();
  OnRecording(true);
  recording_ = true;
}

Trace Resource::StopTrace() {
  recording_ = false;
  OnRecording(false);
  return recorder_.Finish();
}

absl::Status Resource::WrongSize(const void* block, size_t size,
                                 size_t actual) {
  return absl::InvalidArgumentError(absl::StrFormat(
      "the block at %p has %d bytes, not %d", block, actual, size));
}

}  // namespace tensorstow
