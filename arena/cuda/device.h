// One GPU, through its primary context: the one that the CUDA runtime uses.
//
//   ABSL_ASSIGN_OR_RETURN(auto device, CudaDevice::Open(0));

#ifndef TENSORSTOW_ARENA_CUDA_DEVICE_H_
#define TENSORSTOW_ARENA_CUDA_DEVICE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensorstow/arena/cuda/driver.h"
#include "tensorstow/arena/range_index.h"

namespace tensorstow {

struct CudaDeviceInfo {
  int ordinal = 0;
  CUdevice handle = 0;
  std::string name;
  uint64_t total_bytes = 0;
  int major = 0;  // The compute capability.
  int minor = 0;
  // The granularity of virtual memory, or zero if the device has none.
  uint64_t page_bytes = 0;
  bool rdma = false;  // Whether network cards can reach its virtual memory.
  std::vector<int> peers;  // The devices that can reach its memory.
};

// Creates no context, and so takes no memory on the device.
absl::StatusOr<CudaDeviceInfo> DescribeCudaDevice(const CudaDriver& driver,
                                                  int ordinal);

// What cuMemCreate is asked for on a device.
CUmemAllocationProp PageProperties(const CudaDeviceInfo& info);

// Thread-safe. It holds the driver and the context for as long as it lives.
class CudaDevice {
 public:
  // With no driver given, it loads the real one.
  static absl::StatusOr<std::shared_ptr<CudaDevice>> Open(
      int ordinal, std::shared_ptr<const CudaDriver> driver = nullptr);
  CudaDevice(const CudaDevice&) = delete;
  CudaDevice& operator=(const CudaDevice&) = delete;
  ~CudaDevice();

  const CudaDriver& driver() const { return *driver_; }
  const CudaDeviceInfo& info() const { return info_; }
  CUcontext context() const { return context_; }

  // Runs `calls` with the context current, and with this thread exempt from
  // the bans that a graph capture puts on unrelated calls. Then it restores
  // both, so any thread may call it at any time.
  absl::Status Run(absl::FunctionRef<absl::Status()> calls) const;

  // Copies between any two kinds of memory, and waits for that copy alone.
  absl::Status Copy(Range from, uint64_t to) const;
  // Waits for all the device's work. Not allowed during a graph capture.
  absl::Status Synchronize() const;
  // What the driver could still give to any process.
  absl::StatusOr<uint64_t> FreeBytes() const;

 private:
  CudaDevice(std::shared_ptr<const CudaDriver> driver, CudaDeviceInfo info,
             CUcontext context);

  const std::shared_ptr<const CudaDriver> driver_;
  const CudaDeviceInfo info_;
  CUcontext context_;
};

// Repeats a call that gives something back to the driver, a few times, until
// it succeeds. Clean-up has nobody to report to.
bool Insist(absl::FunctionRef<absl::Status()> call);

}  // namespace tensorstow

#endif  // TENSORSTOW_ARENA_CUDA_DEVICE_H_
