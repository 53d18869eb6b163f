#include "tensorstow/pool/cuda/cccl_resource.h"

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensorstow/pool/cuda/cuda_pool.h"

namespace tensorstow {

namespace {

template <typename T>
T OrThrow(absl::StatusOr<T> result) {
  if (result.ok()) return *std::move(result);
  const std::string text(result.status().message());
  if (absl::IsResourceExhausted(result.status())) throw CudaOutOfMemory(text);
  throw std::runtime_error(text);
}

}  // namespace

CcclResource CcclResource::ForDevice(int ordinal) {
  return CcclResource(
      std::make_shared<CudaPool>(OrThrow(CudaDevice::Open(ordinal))));
}

void* CcclResource::allocate_sync(size_t bytes, size_t alignment) {
  return OrThrow(pool_->Allocate(bytes, alignment));
}

void CcclResource::deallocate_sync(void* block, size_t, size_t) noexcept {
  if (Insist([&] { return pool_->device()->Synchronize(); })) {
    pool_->Free(block).IgnoreError();
  }
}

void* CcclResource::allocate(cuda::stream_ref stream, size_t bytes,
                             size_t alignment) {
  return OrThrow(pool_->AllocateAsync(bytes, stream.get(), alignment));
}

void CcclResource::deallocate(cuda::stream_ref stream, void* block, size_t,
                              size_t) noexcept {
  Insist([&] { return pool_->FreeAsync(block, stream.get()); });
}

PinnedCcclResource::PinnedCcclResource(const std::shared_ptr<CudaPool>& pool)
    : CcclResource(pool) {
  if (!pool->host_accessible()) {
    throw std::invalid_argument("the host cannot touch this pool's memory");
  }
}

}  // namespace tensorstow
