// PyTorch's CUDA tensors.

#include <c10/core/impl/GPUTrace.h>
#include <c10/cuda/CUDACachingAllocator.h>

#include <algorithm>

#include "cuda_ledger.h"
#include "entry.h"
#include "pinned_allocator.h"

namespace tensorstow::pytorch {
namespace {

namespace native = c10::cuda::CUDACachingAllocator;
using c10::DeviceIndex;
using c10::MempoolId_t;
using c10::CachingDeviceAllocator::AnnotationEntry;
using native::RecordContext;

struct SavedPool : native::AllocatorState {
  StreamAllocator::Checkpoint checkpoint;
};

void DeleteCuda(void* data);

class CudaAllocator final : public native::CUDAAllocator {
 public:
  std::string name() override { return "tensorstow"; }

  void init(int count) override {
    former_->init(count);  // It maps the tensors that other processes share.
    while (std::ssize(ledgers_) < count) {
      ledgers_.push_back(new Ledger(int(ledgers_.size()), TS_MEMORY_DEVICE));
    }
  }
  bool initialized() override { return !ledgers_.empty(); }

  // Blocks.

  c10::DataPtr allocate(size_t size) override {
    const Stream stream = StreamOf(c10::cuda::getCurrentCUDAStream());
    return Owned(Allocate(size, stream), stream.device);
  }
  void* raw_alloc(size_t size) override { return raw_allocate(size); }
  void* raw_alloc_with_stream(size_t size, cudaStream_t handle) override {
    Stream stream = StreamOf(c10::cuda::getCurrentCUDAStream());
    if (handle != stream.handle) stream = {stream.device, handle, !handle};
    return Allocate(size, stream);
  }

  void raw_delete(void* data) override {
    if (data == nullptr || Forked()) return;
    const Context context = Gather(RecordContext::ALL);
    if (const auto* python = c10::impl::GPUTrace::get_trace()) {
      (*python)->trace_gpu_memory_deallocation(c10::kCUDA, uintptr_t(data));
    }
    for (DeviceIndex device = 0; device < std::ssize(ledgers_); ++device) {
      StreamAllocator* allocator = ledgers_[device]->opened();
      if (allocator == nullptr) continue;
      if (allocator->Free(data, CurrentStream(device), context)) return;
    }
    TORCH_CHECK(false, "invalid device pointer: ", data);
  }
  c10::DeleterFnPtr raw_deleter() const override { return &DeleteCuda; }

  using CUDAAllocator::recordStream;
  void recordStream(const c10::DataPtr& data,
                    c10::cuda::CUDAStream stream) override {
    // Other memory has an owner that keeps it alive by other means.
    if (!data || data.get_deleter() != &DeleteCuda) return;
    TORCH_CHECK(
        Open(data.device().index()).Record(data.get(), StreamOf(stream)),
        "invalid device pointer: ", data.get());
  }

  void* getBaseAllocation(void* data, size_t* size) override {
    const std::optional<Block> block = Find(data);
    TORCH_CHECK(block, "invalid device pointer: ", data);
    if (size != nullptr) *size = block->size();
    return data;
  }
  void copy_data(void* to, const void* from, size_t size) const override {
    former_->copy_data(to, from, size);
  }

  void enable(bool enabled) override {
    TORCH_CHECK_NOT_IMPLEMENTED(enabled, "Tensorstow cannot be disabled");
  }
  bool isEnabled() const override { return true; }

  // Limits and statistics.

  void emptyCache(MempoolId_t) override {
    for (const Ledger* ledger : ledgers_) {
      if (StreamAllocator* allocator = ledger->opened()) allocator->Trim();
    }
  }
  void cacheInfo(DeviceIndex device, size_t* largest) override {
    Require(ts_pool_largest_allocation(Open(device).pool(), largest));
  }
  double getMemoryFraction(DeviceIndex device) override {
    Open(device);
    const size_t total = getMemoryInfo(device).second;
    return double(Limit(device, total)) / double(total);
  }
  void setMemoryFraction(double fraction, DeviceIndex device) override {
    TORCH_CHECK(fraction >= 0 && fraction <= 1,
                "the memory fraction must be from 0 to 1, and is ", fraction);
    const auto total = double(getMemoryInfo(device).second);
    At(device).Open().SetLimit(fraction == 1 ? TS_UNLIMITED
                                             : uint64_t(fraction * total));
  }
  DeviceStats getDeviceStats(DeviceIndex device) override {
    return At(device).Stats();
  }
  void resetAccumulatedStats(DeviceIndex device) override {
    At(device).ResetAccumulated();
  }
  void resetPeakStats(DeviceIndex device) override { At(device).ResetPeaks(); }
  std::vector<native::StreamSegmentSize> getExpandableSegmentSizes(
      DeviceIndex) override {
    TORCH_CHECK_NOT_IMPLEMENTED(false, "Tensorstow has no segments by stream");
  }

  // Graphs and private pools.

  void beginAllocateToPool(DeviceIndex device, MempoolId_t id,
                           std::function<bool(cudaStream_t)> filter) override {
    Open(device).BeginRoute(id, std::move(filter),
                            StreamOf(c10::cuda::getCurrentCUDAStream(device)));
  }
  void endAllocateToPool(DeviceIndex device, MempoolId_t id) override {
    Open(device).EndRoute(id);
  }
  void createOrIncrefPool(DeviceIndex device, MempoolId_t id,
                          std::shared_ptr<CUDAAllocator> source) override {
    TORCH_CHECK_NOT_IMPLEMENTED(
        !source,
        "Tensorstow does not support a MemPool with its own allocator");
    Open(device).Retain(id);
  }
  void releasePool(DeviceIndex device, MempoolId_t id) override {
    StreamAllocator* allocator = At(device).opened();
    TORCH_CHECK(!allocator || allocator->Release(id), "no such memory pool");
  }
  int getPoolUseCount(DeviceIndex device, MempoolId_t id) override {
    return Open(device).References(id);
  }
  // Free pages that no graph can touch always serve a request in need.
  void setUseOnOOM(DeviceIndex, MempoolId_t, bool) override {}
  void setNoSplit(DeviceIndex, MempoolId_t) override {
    TORCH_CHECK_NOT_IMPLEMENTED(false, "Tensorstow does not support no_split");
  }

  bool checkPoolLiveAllocations(
      DeviceIndex device, MempoolId_t id,
      const std::unordered_set<void*>& expected) override {
    const std::vector<Block> live = Open(device).Save(id).blocks;
    return live.size() == expected.size() &&
           std::ranges::all_of(live, [&](const Block& block) {
             return expected.contains(block.data);
           });
  }
  std::shared_ptr<native::AllocatorState> getCheckpointState(
      DeviceIndex device, MempoolId_t id) override {
    auto state = std::make_shared<SavedPool>();
    state->checkpoint = Open(device).Save(id);
    return state;
  }
  native::CheckpointDelta setCheckpointPoolState(
      DeviceIndex device,
      std::shared_ptr<native::AllocatorState> state) override {
    const auto* saved = dynamic_cast<SavedPool*>(state.get());
    TORCH_CHECK(saved, "this is not a checkpoint of Tensorstow's");
    native::CheckpointDelta delta;
    delta.ptrs_freed = Open(device).Restore(saved->checkpoint);
    for (const Block& block : saved->checkpoint.blocks) {
      delta.dataptrs_allocd.push_back(Owned(block.data, device));
    }
    return delta;
  }

  // Other devices and processes.

  void enablePeerAccess(DeviceIndex reader, DeviceIndex owner) override {
    former_->enablePeerAccess(reader, owner);
    Require(ts_pool_add_peer(Open(owner).pool(), reader));
  }
  cudaError_t memcpyAsync(void* to, int to_device, const void* from,
                          int from_device, size_t size, cudaStream_t stream,
                          bool peers) override {
    if (peers || to_device == from_device) {
      return cudaMemcpyAsync(to, from, size, cudaMemcpyDeviceToDevice, stream);
    }
    return cudaMemcpyPeerAsync(to, to_device, from, from_device, size, stream);
  }
  native::ShareableHandle shareIpcHandle(void*) override {
    TORCH_CHECK_NOT_IMPLEMENTED(
        false,
        "Tensorstow cannot send a CUDA tensor to another process. Send it as a "
        "CPU tensor, or use install(cuda=False) or run --host-only.");
  }
  std::shared_ptr<void> getIpcDevPtr(std::string handle) override {
    return former_->getIpcDevPtr(std::move(handle));
  }

  // History.

  void recordHistory(bool enabled, native::CreateContextFn gather,
                     size_t max_entries, RecordContext when, bool clear,
                     const std::vector<std::string>& skipped) override {
    HistoryOptions options = {enabled ? std::max<size_t>(max_entries, 1) : 0,
                              when >= RecordContext::ALLOC};
    for (const std::string& action : skipped) {
      options.skipped |=
          1u << c10::CachingDeviceAllocator::parseTraceEntryAction(action);
    }
    const std::lock_guard lock(mutex_);
    if (gather != nullptr) gather_ = gather;
    when_ = enabled && gather != nullptr ? when : RecordContext::NEVER;
    max_entries_ = options.max_entries;
    if (clear || !enabled) annotations_.clear();
    for (Ledger* ledger : ledgers_) {
      ledger->SetHistory(options, clear || !enabled);
    }
  }
  bool isHistoryEnabled() override { return max_entries_ != 0; }

  void recordAnnotation(
      const std::vector<std::pair<std::string, std::string>>& pairs) override {
    if (!isHistoryEnabled()) return;
    AnnotationEntry entry(c10::cuda::current_device(), 0);
    entry.time_.t_ = MicrosecondsNow();
    entry.metadata_.insert(pairs.begin(), pairs.end());
    const std::lock_guard lock(mutex_);
    annotations_.push_back(std::move(entry));
    while (annotations_.size() > max_entries_) annotations_.pop_front();
  }
  void pushCompileContext(std::string& context) override {
    if (Labels* labels = ThreadLabels(); labels && isHistoryEnabled()) {
      labels->compile_contexts.push_back(context);
    }
  }
  void popCompileContext() override {
    Labels* labels = ThreadLabels();
    if (labels == nullptr || labels->compile_contexts.empty()) return;
    labels->compile_contexts.pop_back();
  }
  void setUserMetadata(const std::string& metadata) override {
    if (Labels* labels = ThreadLabels()) labels->metadata = metadata;
  }
  std::string getUserMetadata() override {
    return ThreadLabels() != nullptr ? ThreadLabels()->metadata : "";
  }

  native::SnapshotInfo snapshot(MempoolId_t only, bool with_history) override {
    native::SnapshotInfo info = {};
    for (Ledger* ledger : ledgers_) {
      if (with_history) info.device_traces.push_back(ledger->History());
      for (SegmentInfo& segment : ledger->Segments(only)) {
        info.segments.push_back(std::move(segment));
      }
    }
    info.config_metadata.max_split_size = SIZE_MAX;
    info.config_metadata.expandable_segments = true;
    const std::lock_guard lock(mutex_);
    if (with_history) {
      info.external_annotations = {annotations_.begin(), annotations_.end()};
    }
    return info;
  }

  void attachAllocatorTraceTracker(AllocatorTraceTracker tracker) override {
    for (Ledger* ledger : ledgers_) ledger->AddTracker(tracker);
  }
  void attachOutOfMemoryObserver(
      native::OutOfMemoryObserver observer) override {
    const std::lock_guard lock(mutex_);
    observers_.push_back(std::move(observer));
  }

  // These override only in later versions of PyTorch.

  // No request is rejected before it is tried, so there is nothing to observe.
  void attachOomRejectionObserver(native::OutOfMemoryObserver) {}
  bool supportsUserMetadata() { return true; }
  Context getContextForPointer(const void* data) {
    return std::static_pointer_cast<c10::GatheredContext>(
        Find(data).value_or(Block()).context);
  }

 private:
  static c10::DataPtr Owned(void* data, int device) {
    return {data, data, &DeleteCuda,
            c10::Device(c10::kCUDA, DeviceIndex(device))};
  }

  static std::optional<Stream> CurrentStream(DeviceIndex device) {
    // PyTorch's thread-local streams are made first, and so are destroyed last.
    thread_local const bool made [[maybe_unused]] =
        (c10::cuda::getCurrentCUDAStream(device), true);
    if (ThreadLabels() == nullptr) return std::nullopt;
    return StreamOf(c10::cuda::getCurrentCUDAStream(device));
  }

  static uint64_t Limit(int device, uint64_t total) {
    ts_budget budget;
    Require(ts_runtime_budget(ts_runtime_default(), device, &budget));
    return std::min(budget.limit, total);
  }

  Ledger& At(int device) {
    TORCH_CHECK(device >= 0 && device < std::ssize(ledgers_),
                "Invalid device argument ", device, ": did you call init?");
    return *ledgers_[device];
  }

  StreamAllocator& Open(int device) {
    if (StreamAllocator* allocator = At(device).opened()) return *allocator;
    const double fraction =
        native::CUDAAllocatorConfig::per_process_memory_fraction();
    if (fraction < 1) setMemoryFraction(fraction, DeviceIndex(device));
    return At(device).Open();
  }

  std::optional<Block> Find(const void* data) {
    for (const Ledger* ledger : ledgers_) {
      if (ledger->opened() == nullptr) continue;
      if (std::optional<Block> block = ledger->opened()->Find(data))
        return block;
    }
    return std::nullopt;
  }

  // It may take Python's lock, so no other is held.
  Context Gather(RecordContext level) {
    return when_ >= level && ThreadLabels() ? gather_.load()() : nullptr;
  }

  void* Allocate(size_t size, Stream stream) {
    if (size == 0) return nullptr;
    ThreadLabels();  // From now on, the end of this thread shows.
    if (StreamAllocator* pinned = OpenedPinned())
      pinned->EndAbandonedCaptures();
    const Context context = Gather(RecordContext::STATE);
    try {
      void* data = Open(stream.device).Allocate(size, stream, context);
      if (const auto* python = c10::impl::GPUTrace::get_trace()) {
        (*python)->trace_gpu_memory_allocation(c10::kCUDA, uintptr_t(data));
      }
      return data;
    } catch (const Failure& failure) {
      if (failure.status != TS_OUT_OF_MEMORY) throw;
      TellOfRefusal(size, stream, context);
      // Libraries that search for a batch size look for the first sentence.
      TORCH_CHECK_WITH(OutOfMemoryError, false, "CUDA out of memory. GPU ",
                       stream.device, ", ", failure.what());
    }
  }

  void TellOfRefusal(size_t size, Stream stream, const Context& context) {
    const auto [free, total] = getMemoryInfo(DeviceIndex(stream.device));
    At(stream.device).Refused(size, stream, free, context);
    std::unique_lock lock(mutex_);
    const std::vector<native::OutOfMemoryObserver> observers = observers_;
    lock.unlock();  // An observer is likely to take a snapshot.
    for (const auto& observer : observers) {
      observer(stream.device, size, Limit(stream.device, total), free);
    }
  }

  CUDAAllocator* const former_ = native::get();
  std::vector<Ledger*> ledgers_;
  std::atomic<native::CreateContextFn> gather_ = nullptr;
  std::atomic<RecordContext> when_ = RecordContext::NEVER;
  std::atomic<size_t> max_entries_ = 0;

  std::mutex mutex_;
  std::deque<AnnotationEntry> annotations_;
  std::vector<native::OutOfMemoryObserver> observers_;
};

// Tensors may outlive every static destructor, so it is never destroyed.
CudaAllocator* cuda_allocator = nullptr;

void DeleteCuda(void* data) {
  try {
    cuda_allocator->raw_delete(data);
  } catch (const std::exception& error) {
    ReportFailedFree(error);
  }
}

}  // namespace

TS_TORCH_ENTRY(tensorstow_install_cuda) {
  return ErrorOf([] {
    TORCH_CHECK(native::name() == "native", "the allocator backend \"",
                native::name(), "\" was chosen already");
    TORCH_CHECK(!native::get()->initialized(),
                "PyTorch has initialised CUDA already, so call install() "
                "earlier");
    cuda_allocator = new CudaAllocator;
    native::allocator = cuda_allocator;
    // torch.accelerator looks here, and later versions outbid priority zero.
    c10::SetAllocator(c10::kCUDA, cuda_allocator, UINT8_MAX);
    InstallPinned();
  });
}

}  // namespace tensorstow::pytorch
