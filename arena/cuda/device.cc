#include "tensorstow/arena/cuda/device.h"

#include <array>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"

namespace tensorstow {

absl::StatusOr<CudaDeviceInfo> DescribeCudaDevice(const CudaDriver& driver,
                                                  int ordinal) {
  int count = 0;
  ABSL_RETURN_IF_ERROR(driver.device_get_count(&count));
  if (ordinal < 0 || ordinal >= count) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "there is no CUDA device %d: this machine has %d", ordinal, count));
  }
  CudaDeviceInfo info = {.ordinal = ordinal};
  ABSL_RETURN_IF_ERROR(driver.device_get(&info.handle, ordinal));
  std::array<char, 256> name = {};
  ABSL_RETURN_IF_ERROR(
      driver.device_get_name(name.data(), name.size() - 1, info.handle));
  info.name = name.data();
  ABSL_RETURN_IF_ERROR(driver.device_total_mem(&info.total_bytes, info.handle));
  int paged = 0;
  int rdma = 0;
  for (const auto& [value, attribute] :
       {std::pair(&info.major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
        {&info.minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
        {&paged, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED},
        {&rdma, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED}}) {
    ABSL_RETURN_IF_ERROR(
        driver.device_get_attribute(value, attribute, info.handle));
  }
  info.rdma = rdma != 0;
  if (paged != 0) {
    const CUmemAllocationProp properties = PageProperties(info);
    ABSL_RETURN_IF_ERROR(driver.mem_get_granularity(
        &info.page_bytes, &properties, CU_MEM_ALLOC_GRANULARITY_RECOMMENDED));
  }
  for (int other = 0; other < count; ++other) {
    if (other == ordinal) continue;
    CUdevice peer = 0;
    int reaches = 0;
    ABSL_RETURN_IF_ERROR(driver.device_get(&peer, other));
    ABSL_RETURN_IF_ERROR(
        driver.device_can_access_peer(&reaches, peer, info.handle));
    if (reaches != 0) info.peers.push_back(other);
  }
  return info;
}

CUmemAllocationProp PageProperties(const CudaDeviceInfo& info) {
  CUmemAllocationProp properties = {
      .type = CU_MEM_ALLOCATION_TYPE_PINNED,
      .location = {CU_MEM_LOCATION_TYPE_DEVICE, info.ordinal}};
  properties.allocFlags.gpuDirectRDMACapable = info.rdma;
  return properties;
}

absl::StatusOr<std::shared_ptr<CudaDevice>> CudaDevice::Open(
    int ordinal, std::shared_ptr<const CudaDriver> driver) {
  if (driver == nullptr) {
    ABSL_ASSIGN_OR_RETURN(driver, LoadCudaDriver());
  }
  ABSL_ASSIGN_OR_RETURN(CudaDeviceInfo info,
                        DescribeCudaDevice(*driver, ordinal));
  CUcontext context = nullptr;
  ABSL_RETURN_IF_ERROR(driver->primary_ctx_retain(&context, info.handle));
  return std::shared_ptr<CudaDevice>(
      new CudaDevice(std::move(driver), std::move(info), context));
}

CudaDevice::CudaDevice(std::shared_ptr<const CudaDriver> driver,
                       CudaDeviceInfo info, CUcontext context)
    : driver_(std::move(driver)), info_(std::move(info)), context_(context) {}

CudaDevice::~CudaDevice() {
  Insist([&] { return driver_->primary_ctx_release(info_.handle); });
}

absl::Status CudaDevice::Run(absl::FunctionRef<absl::Status()> calls) const {
  ABSL_RETURN_IF_ERROR(driver_->ctx_push_current(context_));
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  absl::Status status = driver_->exchange_capture_mode(&mode);
  if (status.ok()) {
    status = calls();
    Insist([&] { return driver_->exchange_capture_mode(&mode); });
  }
  CUcontext popped = nullptr;
  Insist([&] { return driver_->ctx_pop_current(&popped); });
  return status;
}

absl::Status CudaDevice::Copy(Range from, uint64_t to) const {
  return Run([&]() -> absl::Status {
    CUstream stream = nullptr;
    ABSL_RETURN_IF_ERROR(
        driver_->stream_create(&stream, CU_STREAM_NON_BLOCKING));
    absl::Status status =
        driver_->memcpy_async(to, from.start, from.size, stream);
    // The caller may free either side as soon as this returns.
    absl::Status finished;
    Insist([&] { return finished = driver_->stream_synchronize(stream); });
    status.Update(finished);
    Insist([&] { return driver_->stream_destroy(stream); });
    return status;
  });
}

absl::Status CudaDevice::Synchronize() const {
  return Run([&] { return driver_->ctx_synchronize(); });
}

absl::StatusOr<uint64_t> CudaDevice::FreeBytes() const {
  size_t free = 0;
  size_t total = 0;
  ABSL_RETURN_IF_ERROR(
      Run([&] { return driver_->mem_get_info(&free, &total); }));
  return free;
}

bool Insist(absl::FunctionRef<absl::Status()> call) {
  constexpr int kAttempts = 16;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    if (call().ok()) return true;
  }
  return false;
}

}  // namespace tensorstow
