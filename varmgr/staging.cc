#include "tensorstow/varmgr/staging.h"

#include "absl/status/status_macros.h"

namespace tensorstow::varmgr {

Staging::~Staging() {
  if (data_ != nullptr) memory_->Free(data_, kBytes);
}

absl::StatusOr<std::span<std::byte>> Staging::Get() {
  if (data_ == nullptr && !TakeFrom(MemoryKind::kPinned).ok()) {
    ABSL_RETURN_IF_ERROR(TakeFrom(MemoryKind::kHost));
  }
  return std::span(static_cast<std::byte*>(data_), kBytes);
}

absl::Status Staging::TakeFrom(MemoryKind kind) {
  ABSL_ASSIGN_OR_RETURN(memory_, session_.Memory(kind));
  ABSL_ASSIGN_OR_RETURN(data_,
                        memory_->Allocate(kBytes, VariableAlignment(kind)));
  return absl::OkStatus();
}

}  // namespace tensorstow::varmgr
