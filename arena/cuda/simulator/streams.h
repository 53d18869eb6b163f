// The simulated driver's streams, events, captures and graphs.

#ifndef TENSORSTOW_ARENA_CUDA_SIMULATOR_STREAMS_H_
#define TENSORSTOW_ARENA_CUDA_SIMULATOR_STREAMS_H_

#include <cuda.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "tensorstow/arena/cuda/simulator/scheduler.h"
#include "tensorstow/arena/cuda/simulator/violations.h"
#include "tensorstow/arena/cuda/simulator/work.h"

namespace tensorstow::simulator {

// Objects behind opaque handles. The lowest free handle is the next one given
// out, so that a stale handle soon names another object.
template <typename Handle, typename Object>
class HandleTable {
 public:
  Handle Add(Object object) {
    uintptr_t key = kFirst;
    if (!objects_.empty() && objects_.rbegin()->first < kFirst + size()) {
      key += size();
    }
    while (objects_.contains(key)) ++key;
    objects_.emplace(key, std::move(object));
    return reinterpret_cast<Handle>(key);
  }
  Object* Find(Handle handle) {
    const auto it = objects_.find(reinterpret_cast<uintptr_t>(handle));
    return it == objects_.end() ? nullptr : &it->second;
  }
  bool Remove(Handle handle) {
    return objects_.erase(reinterpret_cast<uintptr_t>(handle)) != 0;
  }
  size_t size() const { return objects_.size(); }

 private:
  static constexpr uintptr_t kFirst = 0x100;

  std::map<uintptr_t, Object> objects_;
};

// The legacy stream orders nothing implicitly here, so what passes does not
// rely on that. Thread-compatible.
class Streams {
 public:
  // What the driver keeps for each thread.
  struct Thread {
    std::vector<int> contexts;  // Their devices.
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  };

  // `admit` checks work for a device when it is really enqueued.
  Streams(Scheduler& scheduler, Violations& violations,
          std::function<void(const Work&, int device)> admit);

  Thread& thread() { return threads_[std::this_thread::get_id()]; }

  CUresult Create(CUstream* handle, unsigned flags);
  CUresult Destroy(CUstream handle);
  CUresult GetId(CUstream handle, uint64_t* id);
  CUresult Launch(CUstream handle, Work work);
  CUresult Synchronize(CUstream handle);
  CUresult SynchronizeAll();

  CUresult CreateEvent(CUevent* handle);
  CUresult DestroyEvent(CUevent handle);
  CUresult Record(CUevent event_handle, CUstream stream_handle);
  CUresult Wait(CUstream stream_handle, CUevent event_handle);
  CUresult Query(CUevent handle, bool block);

  CUresult BeginCapture(CUstream handle, CUstreamCaptureMode mode);
  CUresult EndCapture(CUstream handle, CUgraph* graph);
  CUresult CaptureInfo(CUstream handle, CUstreamCaptureStatus* status,
                       cuuint64_t* id);
  CUresult Instantiate(CUgraphExec* handle, CUgraph graph);
  CUresult LaunchGraph(CUgraphExec graph, CUstream handle);
  CUresult DestroyGraph(CUgraph graph);
  CUresult DestroyGraph(CUgraphExec graph);
  // Fails, and ruins the captures, if they forbid this thread an unsafe call.
  CUresult CheckUnsafeCall();

  std::optional<Scheduler::QueueId> QueueOf(CUstream handle);
  // Streams, events and graphs.
  size_t objects() const {
    return streams_.size() + events_.size() + graphs_.size() + execs_.size();
  }

 private:
  struct Capture;
  struct Stream {
    Scheduler::QueueId queue = 0;
    int device = 0;
    bool blocking = true;
    bool legacy = false;
    std::shared_ptr<Capture> capture;
    int tip = -1;  // Its last node in the capture.
  };
  // Work or a wait, after other nodes of its graph.
  struct Node {
    Scheduler::QueueId lane = 0;
    std::optional<Work> work;
    std::vector<int> after;
  };
  struct Capture {
    uint64_t id = 0;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    std::thread::id thread;
    std::vector<Stream*> members;  // The first began it. Empty once it is over.
    std::vector<Node> nodes;
    bool ruined = false;
  };
  struct Event {
    int device = 0;
    std::optional<Scheduler::Mark> mark;
    std::shared_ptr<Capture> capture;
    int node = -1;
  };
  struct Exec {
    std::vector<Node> nodes;
    std::map<Scheduler::QueueId, Scheduler::QueueId> queues;  // By lane.
  };

  // Null, with a violation, if the handle is dead.
  Stream* Find(CUstream handle);
  // As Find, but also refuses the legacy stream while a capture shuts it out.
  Stream* FindForWork(CUstream handle);
  bool BlockingStreamCaptures(int device) const;
  CUresult Ruin(Capture& capture, const char* rule);
  static void AddNode(Stream& stream, std::optional<Work> work, int after = -1);
  CUresult Block(bool finished);

  Scheduler& scheduler_;
  Violations& violations_;
  const std::function<void(const Work&, int device)> admit_;
  std::map<std::thread::id, Thread> threads_;
  // By device and thread. The legacy stream has no thread.
  std::map<std::pair<int, std::thread::id>, Stream> default_streams_;
  HandleTable<CUstream, Stream> streams_;
  HandleTable<CUevent, Event> events_;
  HandleTable<CUgraph, std::vector<Node>> graphs_;
  HandleTable<CUgraphExec, Exec> execs_;
  std::vector<std::shared_ptr<Capture>> captures_;
  uint64_t next_capture_id_ = 1;
};

}  // namespace tensorstow::simulator

#endif  // TENSORSTOW_ARENA_CUDA_SIMULATOR_STREAMS_H_
