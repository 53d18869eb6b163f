// PyTorch's notions of streams, private pools and checkpoints, over one pool of
// device or pinned memory. It knows nothing of PyTorch's types.

#ifndef TENSORSTOW_PYTHON_TENSORSTOW_TORCH_STREAM_ALLOCATOR_H_
#define TENSORSTOW_PYTHON_TENSORSTOW_TORCH_STREAM_ALLOCATOR_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>
#include <unordered_map>
#include <utility>
#include <vector>

#include "tensorstow.h"

namespace tensorstow::pytorch {

// NOLINTNEXTLINE(google-runtime-int): PyTorch's MempoolId_t.
using PoolId = std::pair<unsigned long long, unsigned long long>;

struct Failure : std::runtime_error {
  Failure(ts_status code, const std::string& cause)
      : std::runtime_error("Tensorstow: " + cause), status(code) {}

  ts_status status;
};

inline void Require(ts_status status) {
  if (status != TS_OK) throw Failure(status, ts_last_error());
}

struct Stream {
  int device = 0;
  ts_cuda_stream handle = nullptr;
  // PyTorch never destroys its own streams. Any other may be gone after a call.
  bool lasting = true;
};

struct Block {
  void* data = nullptr;
  size_t requested = 0;
  Stream stream;
  PoolId pool;                              // Zeros unless it is private.
  std::weak_ptr<ts_capture_memory> memory;  // Expires with that pool.
  std::shared_ptr<void> context;            // The caller's.
  std::vector<ts_cuda_stream> guests;       // Recorded, and not lasting.

  size_t size() const { return (requested + 255) / 256 * 256; }
};

// Committed memory at consecutive addresses.
struct Segment {
  enum class State { kFree, kLive, kAwaitingStream };
  struct Piece {
    size_t size;
    State state;
    // Another framework's block has no context, and shows its whole size.
    size_t requested;
    std::shared_ptr<void> context;
  };

  uintptr_t start = 0;
  size_t size = 0;
  PoolId pool;
  std::vector<Piece> pieces;
};

// Thread-safe, with one lock. Calls throw Failure.
class StreamAllocator {
 public:
  // Hears of events in their order. It must not call the allocator.
  class Observer {
   public:
    virtual ~Observer() = default;
    virtual void Allocated(const Block& block) = 0;
    virtual void Freed(const Block& block, std::shared_ptr<void> context) = 0;
    virtual void Mapped(void* start, size_t size, bool mapped) = 0;
  };
  using Filter = std::function<bool(ts_cuda_stream)>;
  struct Checkpoint {
    PoolId pool;
    std::vector<Block> blocks;
  };

  // `memory` is TS_MEMORY_DEVICE or TS_MEMORY_PINNED.
  StreamAllocator(ts_runtime* runtime, int device, ts_memory memory,
                  Observer& observer);
  StreamAllocator(const StreamAllocator&) = delete;
  StreamAllocator& operator=(const StreamAllocator&) = delete;
  ~StreamAllocator();

  ts_pool* pool() const { return pool_.get(); }

  void* Allocate(size_t size, Stream stream,
                 std::shared_ptr<void> context = nullptr);
  // These three are false or empty unless one of its blocks starts at `data`.
  bool Record(void* data, Stream stream);
  // The free also follows `current`, the stream of the thread that frees.
  bool Free(void* data, std::optional<Stream> current,
            std::shared_ptr<void> context = nullptr);
  std::optional<Block> Find(const void* data);

  void Trim();
  std::vector<Segment> Segments();
  // Lowers the device's budget. It never raises one that others have set.
  void SetLimit(uint64_t bytes);

  // Private pools, in private_pools.cc. Each lives while it has references.
  void Retain(PoolId id);
  bool Release(PoolId id);  // False if there is no such pool.
  int References(PoolId id);
  // Retains the pool, and sends it the requests of the streams that `filter`
  // accepts. If it refuses `current`, that stream is about to capture.
  void BeginRoute(PoolId id, Filter filter, Stream current);
  void EndRoute(PoolId id);
  // PyTorch may never end the route of a capture that failed. This ends the
  // captures that this thread began, and that are over.
  void EndAbandonedCaptures();
  Checkpoint Save(PoolId id);
  // Frees the pool's blocks, returns them, and puts the saved ones back.
  std::vector<void*> Restore(const Checkpoint& checkpoint);

 private:
  using Memory = std::shared_ptr<ts_capture_memory>;
  struct PrivatePool {
    int references = 0;
    Memory graphs;
    // PyTorch keeps a pool's blocks apart by stream, so a launch cannot
    // overwrite the tensors of a stream that never captured into it.
    Memory eager;
    std::vector<ts_cuda_stream> origins;
  };
  struct Route {
    PoolId pool;
    Filter filter;
    Memory capture;  // Null unless one is open.
    ts_cuda_stream origin;
    std::thread::id thread;
  };

  // The rest need the lock.
  ts_stream* Registered(Stream& stream);
  void* Add(Block block);
  void Remove(void* data, std::optional<Stream> current,
              std::shared_ptr<void> context);
  void FreeAwaiting(ts_cuda_stream handle);
  bool Settle();
  void* Place(Block& block);

  PrivatePool& PoolWith(PoolId id);
  PrivatePool& RetainLocked(PoolId id);
  Memory MemoryFor(Block& block);
  bool Capturing(ts_cuda_stream handle) const;
  bool OutsideCaptures(const Block& block) const;
  void EndCapture(Route& route);
  void EndAbandonedLocked();
  std::vector<Block> BlocksOf(PoolId id);

  ts_runtime* const runtime_;
  const int device_;
  const bool pinned_;
  Observer& observer_;
  std::unique_ptr<ts_pool, void (*)(ts_pool*)> pool_;
  std::atomic<int> captures_ = 0;

  std::mutex mutex_;
  std::unordered_map<const void*, Block> blocks_;
  std::map<std::pair<int, ts_cuda_stream>, ts_stream*> streams_;
  // Freed blocks that wait until a call shows that their stream still exists,
  // or until the device is waited for.
  std::unordered_map<ts_cuda_stream, std::vector<void*>> awaiting_;
  std::map<PoolId, PrivatePool> pools_;
  std::vector<Route> routes_;  // The newest one that accepts a stream wins.
  std::optional<uint64_t> own_limit_;
  uint64_t outer_limit_ = TS_UNLIMITED;
};

}  // namespace tensorstow::pytorch

#endif  // TENSORSTOW_PYTHON_TENSORSTOW_TORCH_STREAM_ALLOCATOR_H_
