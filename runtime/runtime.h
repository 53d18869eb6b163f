// The assembled library: devices with their budgets and pools.

#ifndef TENSORSTOW_RUNTIME_RUNTIME_H_
#define TENSORSTOW_RUNTIME_RUNTIME_H_

#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensorstow/arena/budget.h"
#include "tensorstow/arena/cuda/driver.h"
#include "tensorstow/lazy_array/lazy_array.h"
#include "tensorstow/runtime/device.h"

namespace tensorstow {

struct RuntimeOptions {
  uint64_t host_budget = Budget::kUnlimited;    // Pinned memory counts too.
  uint64_t device_budget = Budget::kUnlimited;  // Of each GPU.
  // Null means the machine's, which is loaded when a GPU is first asked for.
  std::shared_ptr<const CudaDriver> driver;
};

// Thread-safe. What it hands out keeps its own memory alive, so the runtime may
// end first.
class Runtime {
 public:
  explicit Runtime(RuntimeOptions options = {});

  // Zero on a machine with no CUDA driver.
  absl::StatusOr<int> GpuCount() const;
  // Opens the device on first use. After that it takes no lock.
  absl::StatusOr<std::shared_ptr<Device>> GetDevice(int id);

  // Returns every device's free memory, and reports how many bytes went.
  uint64_t Trim();

 private:
  const RuntimeOptions options_;
  LazyArray<Device> devices_;  // The host first.
};

}  // namespace tensorstow

#endif  // TENSORSTOW_RUNTIME_RUNTIME_H_
