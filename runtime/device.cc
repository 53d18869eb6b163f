#include "tensorstow/runtime/device.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/arena/host_memory.h"
#include "tensorstow/base/size.h"
#include "tensorstow/pool/cuda/cuda_pool.h"
#include "tensorstow/pool/pool.h"
#include "tensorstow/pool/scalable_pool.h"

namespace tensorstow {

Device::Device(uint64_t limit) : budget_(std::make_shared<Budget>(limit)) {}

Device::Device(std::shared_ptr<CudaDevice> cuda, uint64_t limit,
               std::shared_ptr<Device> host)
    : cuda_(std::move(cuda)),
      budget_(std::make_shared<Budget>(limit)),
      host_(std::move(host)) {}

absl::Status Device::SetBudget(uint64_t limit) const {
  if (budget_->SetLimit(limit)) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("a budget of ", FormatSize(limit), " is less than the ",
                   FormatSize(budget_->used()), " in use"));
}

absl::StatusOr<std::shared_ptr<Resource>> Device::GetPool(PoolKind kind) {
  if (host_ && (kind == PoolKind::kHost || kind == PoolKind::kObjects)) {
    return host_->GetPool(kind);
  }
  if (!host_ && kind == PoolKind::kDevice) kind = PoolKind::kHost;
  ABSL_ASSIGN_OR_RETURN(const auto pool,
                        pools_.GetOrCreate(static_cast<int>(kind),
                                           [&] { return NewPool(kind); }));
  return pool.Share();
}

absl::StatusOr<std::shared_ptr<Resource>> Device::NewPool(PoolKind kind) const {
  const std::shared_ptr<Budget>& host = host_ ? host_->budget_ : budget_;
  const auto on_gpu = [&](CudaMemory memory, std::shared_ptr<Budget> budget) {
    return std::make_shared<CudaPool>(
        cuda_, CudaPoolOptions{memory, std::move(budget)});
  };
  switch (kind) {
    case PoolKind::kDevice:
      if (cuda_) return on_gpu(CudaMemory::kDevice, budget_);
      [[fallthrough]];
    case PoolKind::kHost:
      return std::make_shared<Pool>(PoolOptions{host});
    case PoolKind::kPinned:
      if (cuda_) return on_gpu(CudaMemory::kPinned, host);
      return absl::InvalidArgumentError(
          "pinned memory comes from a CUDA device, not from the host");
    case PoolKind::kRemote:
      if (cuda_) return on_gpu(CudaMemory::kDeviceRegions, budget_);
      return std::make_shared<Pool>(
          PoolOptions{host, std::make_unique<HostMemory>(/*page_bytes=*/0)});
    case PoolKind::kObjects:
      return ScalablePool::Create({host});
  }
  return absl::InvalidArgumentError("there is no such kind of memory");
}

uint64_t Device::Trim() {
  uint64_t bytes = 0;
  pools_.ForEach([&](int64_t, Resource& pool) { bytes += pool.Trim(); });
  return bytes;
}

absl::Status Device::Synchronize() const {
  return cuda_ ? cuda_->Synchronize() : absl::OkStatus();
}

}  // namespace tensorstow
