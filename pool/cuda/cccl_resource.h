// A CudaPool as a cuda::mr resource, for Thrust, CUB and RMM. Unlike the pool's
// own header, whose containers nvcc cannot parse, .cu files can include it.
//
//   CcclResource resource(pool);
//   cuda::mr::async_resource_ref<cuda::mr::device_accessible> ref = resource;

#ifndef TENSORSTOW_POOL_CUDA_CCCL_RESOURCE_H_
#define TENSORSTOW_POOL_CUDA_CCCL_RESOURCE_H_

#include <cstddef>
#include <cuda/memory_resource>
#include <cuda/stream_ref>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>
#include <utility>

namespace tensorstow {

class CudaPool;

// Carries the pool's explanation.
class CudaOutOfMemory : public std::bad_alloc {
 public:
  explicit CudaOutOfMemory(const std::string& text) : text_(text) {}
  const char* what() const noexcept override { return text_.what(); }

 private:
  std::runtime_error text_;  // Unlike a string, it copies without throwing.
};

// Shares the ownership of its pool, and is as thread-safe. It has the calls of
// CCCL 3.0 and their later names. Streams are used as raw handles. Failures
// throw CudaOutOfMemory or std::runtime_error, but a free that the pool refuses
// cannot be reported, and leaves the block live.
class CcclResource {
 public:
  static constexpr size_t kAlignment = 256;

  explicit CcclResource(std::shared_ptr<CudaPool> pool)
      : pool_(std::move(pool)) {}
  // A new pool of one device's memory, with no budget.
  static CcclResource ForDevice(int ordinal);

  void* allocate_sync(size_t bytes, size_t alignment = kAlignment);
  // Like cudaFree, it waits for the device: callers count on that.
  void deallocate_sync(void* block, size_t, size_t = kAlignment) noexcept;
  void* allocate(cuda::stream_ref stream, size_t bytes,
                 size_t alignment = kAlignment);
  void deallocate(cuda::stream_ref stream, void* block, size_t,
                  size_t = kAlignment) noexcept;

  void* allocate(size_t bytes, size_t alignment = kAlignment) {
    return allocate_sync(bytes, alignment);
  }
  void deallocate(void* block, size_t bytes, size_t = kAlignment) noexcept {
    deallocate_sync(block, bytes);
  }
  void* allocate_async(size_t bytes, size_t alignment,
                       cuda::stream_ref stream) {
    return allocate(stream, bytes, alignment);
  }
  void deallocate_async(void* block, size_t bytes, size_t,
                        cuda::stream_ref stream) noexcept {
    deallocate(stream, block, bytes);
  }

  bool operator==(const CcclResource&) const = default;
  friend constexpr void get_property(const CcclResource&,
                                     cuda::mr::device_accessible) noexcept {}

 private:
  std::shared_ptr<CudaPool> pool_;
};

// One that the host can touch too. It throws unless the pool is a pinned one.
class PinnedCcclResource : public CcclResource {
 public:
  explicit PinnedCcclResource(const std::shared_ptr<CudaPool>& pool);

  friend constexpr void get_property(const PinnedCcclResource&,
                                     cuda::mr::host_accessible) noexcept {}
};

}  // namespace tensorstow

#endif  // TENSORSTOW_POOL_CUDA_CCCL_RESOURCE_H_
