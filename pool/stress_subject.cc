#include "tensorstow/pool/stress_subject.h"

#include "absl/status/status_macros.h"
#include "tensorstow/pool/system_pool.h"

namespace tensorstow {
namespace {

absl::Status Expect(bool condition, const char* otherwise) {
  return condition ? absl::OkStatus() : absl::InternalError(otherwise);
}

}  // namespace

absl::StatusOr<void*> ResourceSubject::AllocateZeroed(size_t size) {
  ABSL_ASSIGN_OR_RETURN(void* block, pool_->AllocateZeroed(size));
  // The harness leaves its marks at a block's ends.
  const auto* bytes = static_cast<const char*>(block);
  bool zero = bytes[size - 1] == 0;
  for (size_t at = 0; at < size; at += 61 + size / 256) zero &= bytes[at] == 0;
  ABSL_RETURN_IF_ERROR(Expect(zero, "a zeroed block is dirty"));
  return block;
}

absl::StatusOr<void*> ResourceSubject::Allocate(size_t size, size_t alignment) {
  if (pool_ == nullptr) return resource_->Allocate(size, alignment);
  return touchable_ && size % 5 == 0 && alignment <= Arena::kGranule
             ? AllocateZeroed(size)
             : pool_->Allocate(size, alignment);
}

absl::Status ResourceSubject::Free(void* block, size_t size) {
  // The system's heap is left to find its own bad frees.
  if (size % 13 == 0 && dynamic_cast<SystemPool*>(resource_.get()) == nullptr) {
    ABSL_RETURN_IF_ERROR(
        Expect(!resource_->Free(static_cast<char*>(block) + 8).ok() &&
                   !resource_->Free(block, 1 << 30).ok(),
               "a wrong free was accepted"));
  }
  if (pool_ != nullptr && size % 7 == 0) {
    return Expect(pool_->FreeIfLive(block, size / (1 + size % 3)),
                  "a live block was not freed");
  }
  if (size % 2 == 0) size = 0;
  return pool_ ? pool_->Free(block, size) : resource_->Free(block, size);
}

absl::Status ResourceSubject::Disturb(Program& program) {
  switch (program.Below(12)) {
    case 0:
      resource_->Trim();
      break;
    case 1:
      resource_->LargestAllocation();
      break;
    case 2:
      resource_->StartTrace();
      break;
    case 3:
      if (pool_) pool_->CheckInvariants();
      break;
    case 4:
      if (pool_) pool_->ReleaseIdle();
      break;
    case 5: {
      if (pool_) pool_->ResetPeaks();
      const double share = resource_->FractionFree();
      return Expect(share >= 0 && share <= 1, "the free share is no share");
    }
    case 6:
      return Expect(!resource_->Allocate(1, 3).ok() &&
                        !resource_->Allocate(SIZE_MAX - program.Size(12)).ok(),
                    "an impossible request was served");
    case 7: {
      if (pool_ == nullptr || !touchable_ || program.Below(4) != 0) break;
      const auto huge = AllocateZeroed((32 << 20) + program.Size(22));
      if (absl::IsResourceExhausted(huge.status())) break;
      return huge.ok() ? pool_->Free(*huge) : huge.status();
    }
    default:
      resource_->StopTrace();
  }
  return absl::OkStatus();
}

absl::Status ResourceSubject::CheckEmpty() {
  resource_->Trim();
  const PoolStats stats = resource_->Stats();
  return Expect(stats.live_bytes == 0 && stats.live_blocks == 0 &&
                    (!pool_ || stats.reserved_bytes == stats.stranded_bytes),
                "memory is still held");
}

}  // namespace tensorstow
