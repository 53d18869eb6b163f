#include "pinned_allocator.h"

#include <ATen/core/CachingHostAllocator.h>
#include <c10/cuda/CUDAFunctions.h>

#include <cstdio>

#include "cuda_ledger.h"

namespace tensorstow::pytorch {

namespace {

std::atomic<Ledger*> pinned_ledger = nullptr;

// Any device can reach pinned memory. One with a context costs no new one.
StreamAllocator& OpenPinned() {
  static Ledger* const ledger = pinned_ledger =
      new Ledger(c10::cuda::getDeviceIndexWithPrimaryContext().value_or(
                     c10::cuda::current_device()),
                 TS_MEMORY_PINNED);
  return ledger->Open();
}

void DeletePinned(void* data) {
  StreamAllocator* allocator = OpenedPinned();
  if (data == nullptr || allocator == nullptr) return;
  try {
    TORCH_CHECK(allocator->Free(data, std::nullopt), "invalid pinned pointer");
  } catch (const std::exception& error) {
    ReportFailedFree(error);
  }
}

class PinnedAllocator final : public at::HostAllocator {
 public:
  c10::DataPtr allocate(size_t size) override {
    void* data = nullptr;
    try {
      if (size != 0) {
        data = OpenPinned().Allocate(
            size, StreamOf(c10::cuda::getCurrentCUDAStream()));
      }
    } catch (const Failure& failure) {
      if (failure.status != TS_OUT_OF_MEMORY) throw;
      TORCH_CHECK_WITH(OutOfMemoryError, false, "Out of pinned memory. ",
                       failure.what());
    }
    return {data, data, &DeletePinned, c10::Device(c10::kCPU)};
  }

  c10::DeleterFnPtr raw_deleter() const override { return &DeletePinned; }

  void copy_data(void* to, const void* from, size_t size) const override {
    default_copy_data(to, from, size);
  }

  // `context` is the storage's, and `data` may be anywhere in it. Either may be
  // pageable, or pinned before this allocator came.
  bool record_event(void* data, void* context, c10::Stream stream) override {
    if (StreamAllocator* allocator = OpenedPinned()) {
      const Stream user = StreamOf(c10::cuda::CUDAStream(stream));
      if (allocator->Record(context, user) || allocator->Record(data, user)) {
        return true;
      }
    }
    return former_->record_event(data, context, stream);
  }

  void empty_cache() override {
    if (StreamAllocator* allocator = OpenedPinned()) allocator->Trim();
    former_->empty_cache();
  }

  at::HostStats get_stats() override {
    at::HostStats host;
    if (OpenedPinned() == nullptr) return host;
    const DeviceStats stats = pinned_ledger.load()->Stats();
    host.active_requests = host.allocations = stats.allocation[0];
    host.active_bytes = stats.allocated_bytes[0];
    host.allocated_bytes = stats.reserved_bytes[0];
    host.num_host_alloc = stats.num_device_alloc;
    host.num_host_free = stats.num_device_free;
    return host;
  }

  void reset_accumulated_stats() override {
    if (OpenedPinned() != nullptr) pinned_ledger.load()->ResetAccumulated();
  }

  void reset_peak_stats() override {
    if (OpenedPinned() != nullptr) pinned_ledger.load()->ResetPeaks();
  }

  void begin_allocate_to_pool(
      c10::MempoolId_t id, std::function<bool(c10::Stream)> filter) override {
    const c10::cuda::CUDAStream current = c10::cuda::getCurrentCUDAStream();
    const auto accepts = [filter = std::move(filter),
                          device =
                              current.device_index()](cudaStream_t handle) {
      return filter(c10::cuda::getStreamFromExternal(handle, device));
    };
    OpenPinned().BeginRoute(id, accepts, StreamOf(current));
  }

  void end_allocate_to_pool(c10::MempoolId_t id) override {
    OpenPinned().EndRoute(id);
  }

  void release_pool(c10::MempoolId_t id) override {
    if (StreamAllocator* allocator = OpenedPinned()) allocator->Release(id);
  }

  // Later versions of PyTorch have this, and by default ignore it.
  void record_history(bool enabled,
                      c10::CachingDeviceAllocator::CreateContextFn, size_t,
                      c10::CachingDeviceAllocator::RecordContext, bool) {
    TORCH_CHECK_NOT_IMPLEMENTED(
        !enabled, "Tensorstow does not record the history of pinned memory");
  }

 private:
  at::HostAllocator* const former_ = at::getHostAllocator(c10::kCUDA);
};

}  // namespace

void InstallPinned() { at::setHostAllocator(c10::kCUDA, new PinnedAllocator); }

StreamAllocator* OpenedPinned() {
  const Ledger* ledger = pinned_ledger;
  return ledger != nullptr ? ledger->opened() : nullptr;
}

void ReportFailedFree(const std::exception& error) {
  // At exit the driver may have gone first, and taken the memory with it.
  if (ThreadLabels() == nullptr) return;
  std::fprintf(stderr, "A tensor could not be freed: %s\n", error.what());
}

}  // namespace tensorstow::pytorch
