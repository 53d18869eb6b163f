// A stream-ordered pool of device or pinned memory.
//
//   ABSL_ASSIGN_OR_RETURN(auto device, CudaDevice::Open(0));
//   auto pool = std::make_shared<CudaPool>(device);
//   ABSL_ASSIGN_OR_RETURN(CudaStream* stream, pool->RegisterStream(handle));
//   ABSL_ASSIGN_OR_RETURN(void* tensor, pool->Allocate(1 << 20, *stream));
//   Kernel<<<grid, block, 0, handle>>>(tensor);
//   ABSL_RETURN_IF_ERROR(pool->Free(tensor));
//   ABSL_RETURN_IF_ERROR(pool->RetireStream(*stream));

#ifndef TENSORSTOW_POOL_CUDA_CUDA_POOL_H_
#define TENSORSTOW_POOL_CUDA_CUDA_POOL_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensorstow/arena/arena.h"
#include "tensorstow/arena/budget.h"
#include "tensorstow/arena/cuda/cuda_backing.h"
#include "tensorstow/arena/cuda/device.h"
#include "tensorstow/arena/cuda/device_memory.h"
#include "tensorstow/pool/caretaker.h"
#include "tensorstow/pool/cuda/timeline.h"
#include "tensorstow/pool/cuda/use_map.h"
#include "tensorstow/pool/pool.h"
#include "tensorstow/pool/resource.h"
#include "tensorstow/pool/spin_lock.h"

namespace tensorstow {

enum class CudaMemory {
  kDevice,         // Virtual memory, or regions if the device has none.
  kDeviceRegions,  // From cuMemAlloc, for communication libraries.
  kPinned,         // Page-locked host memory.
};

struct CudaPoolOptions {
  CudaMemory memory = CudaMemory::kDevice;
  // May be shared with other pools and arenas. Null means the device's limit.
  std::shared_ptr<Budget> budget;
  // How much the pool may grow to keep freed blocks for the streams that freed
  // them, so that streams need not wait for each other. It causes no refusal.
  uint64_t overlap_bytes = uint64_t{64} << 20;
  // Larger pages than the device's take fewer driver calls, and waste more.
  uint64_t min_page_bytes = 0;
  // Told of memory just after it is put behind a range, and just before it is
  // taken away: when registrations with a network card go stale. It runs on any
  // thread, and must not call the pool.
  std::function<void(Range, bool mapped)> on_backing_change;
  PoolOptions::Clock clock = std::chrono::steady_clock::now;
};

// A registered stream. Its pool owns it, until it is retired.
class CudaStream {
 public:
  CUstream handle() const { return timeline_->handle(); }

 private:
  friend class CudaPool;
  struct Parked : Range {
    bool shared;  // With other streams, so that reusing it means a wait.
  };

  std::shared_ptr<Timeline> timeline_;
  std::optional<uint64_t> id_;  // The driver's.
  int registrations_ = 0;
  std::vector<Parked> parked_;  // Oldest first.
  uint64_t parked_bytes_ = 0;
  bool parked_lately_ = false;
  bool owes_event_ = false;  // To a block that was freed during a capture.
};

// Stands for the memory of one or more CUDA graphs. Keep it as long as they
// may be launched. Graphs that share one reuse each other's freed blocks, so
// they must not run at the same time. Until its first capture it is merely
// private: its free pages move and go back like any others.
struct CaptureMemory {};

// A piece of committed memory: one live block, or bytes that are in none.
struct CudaRange : Range {
  bool live;
};

// Thread-safe, with one lock. Where a block goes never depends on how far the
// device has got: a stream that is given another's memory waits on the device.
// The host waits, holding the lock, only to move or release pages and for a
// request that has no stream; so a stream's host function must not call the
// pool. A forked child can free, but not allocate.
//
// A double, interior or foreign free is refused. The destructor waits for the
// device, and returns all memory, live blocks included.
class CudaPool final : public Resource, private Ward {
 public:
  // Every block's size and address are multiples of this, as with cudaMalloc.
  static constexpr size_t kGranule = 256;

  explicit CudaPool(std::shared_ptr<CudaDevice> device,
                    CudaPoolOptions options = {});
  ~CudaPool() override;

  // With no stream, a block is ready for any stream, and for the host. Its
  // free follows the work of the registered streams that it was allocated or
  // recorded on; any other work on it must have finished.
  using Resource::Allocate;
  using Resource::Free;

  // Registered streams: reuse on one stream makes no driver call at all.
  //
  // `device` is the stream's, if that is not the pool's. Each registration
  // must be retired before the stream is destroyed. CU_STREAM_PER_THREAD
  // cannot be registered.
  absl::StatusOr<CudaStream*> RegisterStream(
      CUstream handle, std::shared_ptr<CudaDevice> device = nullptr);
  absl::Status RetireStream(CudaStream& stream);
  // The block is ready in the stream's order. A pinned one is ready at once.
  absl::StatusOr<void*> Allocate(size_t size, CudaStream& stream,
                                 size_t alignment = kGranule);
  // Declares that the stream uses the block, up to the time of its free.
  absl::Status RecordStream(void* block, CudaStream& stream);
  // RecordStream, and then Free.
  absl::Status Free(void* block, CudaStream& stream);

  // Raw handles, of the pool's device. A handle is not used after the call, at
  // the price of asking for its identity and recording an event.
  absl::StatusOr<void*> AllocateAsync(size_t size, CUstream stream,
                                      size_t alignment = kGranule);
  // Declares the work that is on the stream already.
  absl::Status RecordWork(void* block, CUstream stream);
  // RecordWork, and then Free.
  absl::Status FreeAsync(void* block, CUstream stream);

  // Call these before cuStreamBeginCapture and after cuStreamEndCapture. In
  // between, `origin` and the streams that join it allocate from `memory`. Any
  // other block that they free or record stays reserved for its life.
  absl::Status BeginCapture(const std::shared_ptr<CaptureMemory>& memory,
                            CUstream origin);
  absl::Status EndCapture(const std::shared_ptr<CaptureMemory>& memory);
  // AllocateAsync from `memory`, in its capture or in none. A registered
  // stream's handle counts as that stream. With `at`, the block is put at that
  // address, where `memory` must have had one since its first capture.
  absl::StatusOr<void*> AllocateIn(const std::shared_ptr<CaptureMemory>& memory,
                                   size_t size, CUstream stream,
                                   void* at = nullptr);
  // Waits for all work on the devices that use the pool. Not in a capture.
  absl::Status Synchronize();

  // Waits for the device, gives all physical memory back and refunds the
  // budget. Blocks and graphs keep their addresses, and blocks can be freed.
  // It needs virtual memory. After a failure, call it again, or Wake.
  enum class Contents { kDiscard, kKeep };
  absl::Status Sleep(Contents contents);
  // All or nothing: after a failure the pool is still asleep.
  absl::Status Wake();
  bool asleep();

  // Lets another device read and write all blocks, present and future.
  absl::Status AddPeer(const std::shared_ptr<CudaDevice>& peer);

  // Sets, or with null removes, a second on_backing_change. There is only one.
  absl::Status Watch(std::function<void(Range, bool mapped)> watcher);
  // The memory of one CaptureMemory, or else all, in order of address.
  std::vector<CudaRange> Ranges(const CaptureMemory* only = nullptr);

  // Zero unless a live block starts there.
  size_t BlockSize(const void* block);
  size_t LargestAllocation() override;
  double FractionFree() override;
  // Waits for the work on the pages that go. In a capture, nothing goes.
  size_t Trim() override;
  // `backing_calls` counts the driver's memory calls. Cached bytes are those
  // kept for streams and graphs. Asleep, nothing is reserved.
  PoolStats Stats() override;
  void ResetPeaks();
  // As Pool::ReleaseIdle. It never waits for the device.
  void ReleaseIdle();

  // As in Stats, without reading the free ranges.
  uint64_t backing_calls();
  Budget& budget() const { return *options_.budget; }
  const std::shared_ptr<CudaDevice>& device() const { return device_; }
  bool host_accessible() const { return pinned_; }

  // Aborts unless the bookkeeping is consistent. Linear in the blocks.
  void CheckInvariants();

 private:
  // An arena, and the work on its addresses.
  struct Space {
    Space(std::unique_ptr<CudaBacking> owned, std::shared_ptr<Budget> budget);

    CudaBacking& backing;
    DeviceMemory* pages;  // The backing, if it has pages.
    UseMap uses;          // By eager work.
    Arena arena;
  };
  struct Graph : Space {
    using Space::Space;

    std::weak_ptr<CaptureMemory> owner;
    std::vector<uint64_t> borrowed;  // Blocks of the main space.
    // Once captured into, a launch may touch any address that it ever gave.
    bool launchable = false;
    // These last for one capture.
    UseMap captured;
    std::shared_ptr<CaptureMemory> capturing;
    CUstream origin = nullptr;
    absl::flat_hash_map<CUstream, std::shared_ptr<Timeline>> timelines;
  };
  // Whom a call is for: the host, an eager stream or a capturing one.
  struct Caller {
    const std::shared_ptr<Timeline>* timeline = nullptr;
    CUstream handle = nullptr;
    CudaStream* stream = nullptr;  // Only if eager.
    Graph* graph = nullptr;        // Only if capturing.
  };
  // A stream as the user names it: registered, raw or none.
  struct Named {
    CudaStream* registered = nullptr;
    std::optional<CUstream> raw;
    // For AllocateIn.
    const std::shared_ptr<CaptureMemory>* memory = nullptr;
    void* at = nullptr;
  };

  absl::StatusOr<void*> DoAllocate(size_t size, size_t alignment) override;
  absl::Status DoFree(void* block, size_t size) override;
  absl::StatusOr<void*> DoReallocate(void* block, size_t size,
                                     size_t alignment) override;
  absl::StatusOr<void*> AllocateFor(Named named, size_t size, size_t alignment);
  absl::Status UseFor(Named named, void* block, bool free);

  void Tend() override { ReleaseIdle(); }
  void BeforeFork() override;
  void AfterFork(bool in_child) override;

  // The rest need the lock. Blocks, in cuda_pool.cc:
  void* TryReuse(CudaStream& stream, size_t size);
  bool TryFree(void* block, const CudaStream* stream);
  absl::StatusOr<void*> Place(Named named, size_t size, size_t alignment,
                              bool under_pressure);
  absl::StatusOr<void*> Grow(Space& space, uint64_t size, size_t alignment,
                             bool under_pressure);
  absl::Status Acquire(Space& space, Range block, const Caller& caller);
  absl::Status Declare(Space& space, Range block, const Caller& caller);
  void Release(Space& space, Range block, CudaStream* stream);
  void Recycle(Space& space, Range block, CudaStream* stream);
  absl::Status AwaitOnHost(const Space& space, Range range, bool block);
  Space* SpaceOf(const void* block);
  absl::Status NotABlock(const void* block);
  void CountAllocation(uint64_t size);

  // Streams, in cuda_pool_streams.cc:
  absl::StatusOr<Caller> Identify(Named named);
  CudaStream& StreamWithId(std::optional<uint64_t> id,
                           const std::shared_ptr<CudaDevice>& device);
  void DropStream(CudaStream& stream);
  CudaStream* StreamOf(const Timeline& timeline);
  void Park(CudaStream& stream, Range block, bool shared);
  void* TakeParked(CudaStream& stream, uint64_t size);
  void Unpark(CudaStream& stream, absl::FunctionRef<bool(Range)> leaves);
  void UnparkOldest(CudaStream& stream);
  void UnparkExcess();
  void UnparkAll();
  void UnparkFinished();

  // Graphs, in cuda_pool_graphs.cc:
  absl::StatusOr<Caller> CapturingCaller(const CaptureState& state,
                                         CUstream handle);
  Graph* AsGraph(Space& space);
  absl::StatusOr<Graph*> GraphOf(const std::shared_ptr<CaptureMemory>& memory);
  absl::Status Reinstate(Space& space, Range block);
  bool MustDefer(Space& space, Range block);
  void RecycleDeferred();
  void LendToCaptures(Range block, const Uses& uses);
  void Lend(Graph& graph, uint64_t block);
  void CollectGraphs();

  // The whole pool, in cuda_pool_upkeep.cc:
  std::unique_ptr<CudaBacking> NewBacking() const;
  void Hook(Space& space, bool idle = false);
  std::vector<Space*> Spaces();
  void ForMovable(absl::FunctionRef<void(Space&)> visit);
  void HoldPages(bool held);
  absl::Status CheckUsable() const;
  absl::Status SynchronizeDevices();
  absl::Status TryWake();
  void TrimLocked();
  uint64_t Committed() const;
  PoolStats LockedStats();

  const CudaPoolOptions options_;
  const bool pinned_;
  const std::shared_ptr<CudaDevice> device_;
  SpinLock lock_;
  std::function<void(Range, bool mapped)> watcher_;
  // The pool's, and those of peers and of registered streams.
  absl::flat_hash_set<std::shared_ptr<CudaDevice>> devices_;
  Space main_;
  std::vector<std::unique_ptr<Graph>> graphs_;
  std::vector<std::unique_ptr<CudaStream>> streams_;  // Oldest first.
  absl::flat_hash_map<uint64_t, CudaStream*> streams_by_id_;
  // Blocks that were freed, but that the arena still counts as used.
  absl::flat_hash_set<uint64_t> withheld_;
  // Those of them that wait for a capture's end, or for an event.
  std::vector<std::pair<Space*, Range>> deferred_;
  absl::flat_hash_map<uint64_t, int> loans_;  // How many graphs hold a block.
  uint64_t parked_bytes_ = 0;
  uint64_t timelines_made_ = 0;
  int captures_ = 0;
  bool asleep_ = false;
  bool forked_ = false;
  bool polling_ = false;  // Whether pages in use stay, in place of a wait.
  PoolStats counts_;
  std::chrono::steady_clock::time_point period_start_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_POOL_CUDA_CUDA_POOL_H_
