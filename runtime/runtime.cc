#include "tensorstow/runtime/runtime.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/arena/cuda/device.h"

namespace tensorstow {

Runtime::Runtime(RuntimeOptions options) : options_(std::move(options)) {}

absl::StatusOr<int> Runtime::GpuCount() const {
  const auto driver = options_.driver ? options_.driver : LoadCudaDriver();
  if (absl::IsUnavailable(driver.status())) return 0;
  ABSL_RETURN_IF_ERROR(driver.status());
  int count = 0;
  ABSL_RETURN_IF_ERROR((*driver)->device_get_count(&count));
  return count;
}

absl::StatusOr<std::shared_ptr<Device>> Runtime::GetDevice(int id) {
  if (id < kHostDevice) {
    return absl::InvalidArgumentError(absl::StrCat("there is no device ", id));
  }
  const auto open = [&]() -> absl::StatusOr<std::shared_ptr<Device>> {
    if (id == kHostDevice) {
      return std::make_shared<Device>(options_.host_budget);
    }
    ABSL_ASSIGN_OR_RETURN(auto host, GetDevice(kHostDevice));
    ABSL_ASSIGN_OR_RETURN(auto cuda, CudaDevice::Open(id, options_.driver));
    return std::make_shared<Device>(std::move(cuda), options_.device_budget,
                                    std::move(host));
  };
  ABSL_ASSIGN_OR_RETURN(const auto device,
                        devices_.GetOrCreate(int64_t{id} - kHostDevice, open));
  return device.Share();
}

uint64_t Runtime::Trim() {
  uint64_t bytes = 0;
  devices_.ForEach([&](int64_t, Device& device) { bytes += device.Trim(); });
  return bytes;
}

}  // namespace tensorstow
