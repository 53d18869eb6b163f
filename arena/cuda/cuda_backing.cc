#include "tensorstow/arena/cuda/cuda_backing.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"

namespace tensorstow {

absl::Status CudaBacking::AddPeer(const std::shared_ptr<CudaDevice>& peer) {
  const CudaDeviceInfo& own = device_->info();
  const int ordinal = peer->info().ordinal;
  const auto same = [&](const auto& known) {
    return known->info().ordinal == ordinal;
  };
  // Pinned memory is portable: every device reaches it already.
  if (traits().host_accessible || ordinal == own.ordinal ||
      std::ranges::any_of(peers_, same)) {
    return absl::OkStatus();
  }
  if (!std::ranges::contains(own.peers, ordinal)) {
    return absl::FailedPreconditionError(
        absl::StrFormat("device %d cannot reach the memory of device %d",
                        ordinal, own.ordinal));
  }
  ABSL_RETURN_IF_ERROR(GrantAccess(*peer));
  peers_.push_back(peer);
  return absl::OkStatus();
}

}  // namespace tensorstow
