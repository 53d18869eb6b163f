// The host or one GPU: its budget, and the pools that draw on it.

#ifndef TENSORSTOW_RUNTIME_DEVICE_H_
#define TENSORSTOW_RUNTIME_DEVICE_H_

#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensorstow/arena/budget.h"
#include "tensorstow/arena/cuda/device.h"
#include "tensorstow/lazy_array/lazy_array.h"
#include "tensorstow/pool/resource.h"

namespace tensorstow {

// A device's id is this, or a CUDA ordinal.
inline constexpr int kHostDevice = -1;

enum class PoolKind {
  kHost,     // A Pool. On a GPU, the host's.
  kPinned,   // A CudaPool, under the host's budget. Only on a GPU.
  kDevice,   // A CudaPool. On the host, the same as kHost.
  kRemote,   // The device's memory, in regions that a network card can pin.
  kObjects,  // A ScalablePool. On a GPU, the host's.
};

// Thread-safe. A pool is made on first use, and may outlive the device.
class Device {
 public:
  // The host.
  explicit Device(uint64_t limit);
  Device(std::shared_ptr<CudaDevice> cuda, uint64_t limit,
         std::shared_ptr<Device> host);

  int id() const { return cuda_ ? cuda_->info().ordinal : kHostDevice; }
  // Null on the host.
  const std::shared_ptr<CudaDevice>& cuda() const { return cuda_; }
  Budget& budget() const { return *budget_; }
  // For memory from elsewhere that should count too.
  const std::shared_ptr<Budget>& shared_budget() const { return budget_; }
  // Gives back free memory as needed, and fails if more stays in use.
  absl::Status SetBudget(uint64_t limit) const;

  // The device's own pool, which also holds its variables and graphs.
  absl::StatusOr<std::shared_ptr<Resource>> GetPool(PoolKind kind);
  // A further one, with its own statistics and sleep.
  absl::StatusOr<std::shared_ptr<Resource>> NewPool(PoolKind kind) const;

  // Returns its own pools' free memory, and reports how many bytes went.
  uint64_t Trim();
  // Waits for all work on the device.
  absl::Status Synchronize() const;

 private:
  const std::shared_ptr<CudaDevice> cuda_;
  const std::shared_ptr<Budget> budget_;
  const std::shared_ptr<Device> host_;  // Null on the host.
  LazyArray<Resource> pools_;           // By kind.
};

}  // namespace tensorstow

#endif  // TENSORSTOW_RUNTIME_DEVICE_H_
