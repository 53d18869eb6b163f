// The parts of CudaPool that serve graph captures.

#include <algorithm>
#include <mutex>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "tensorstow/pool/cuda/cuda_pool.h"

namespace tensorstow {

absl::Status CudaPool::BeginCapture(
    const std::shared_ptr<CaptureMemory>& memory, CUstream origin) {
  if (memory == nullptr) return absl::InvalidArgumentError("no graph memory");
  const std::lock_guard lock(lock_);
  ABSL_RETURN_IF_ERROR(CheckUsable());
  // The origin's handle is all that tells two captures apart.
  if (std::ranges::any_of(graphs_, [&](const auto& known) {
        return known->capturing && known->origin == origin;
      })) {
    return absl::FailedPreconditionError(
        "this stream handle is the origin of another capture");
  }
  // Any stream may join the capture, and then take no event of the pool's.
  // During an earlier capture, MustDefer has seen to that.
  if (captures_ == 0) {
    for (const auto& stream : streams_) {
      Timeline& timeline = *stream->timeline_;
      ABSL_RETURN_IF_ERROR(timeline.EnsureSealed(timeline.now()));
    }
    CollectGraphs();
  }
  ABSL_ASSIGN_OR_RETURN(Graph* const graph, GraphOf(memory));
  if (graph->capturing) {
    return absl::FailedPreconditionError(
        "this graph memory is in another capture");
  }
  // A graph cannot wait for eager work.
  if (graph->uses.size() != 0) {
    for (const Range free : graph->arena.FreeRanges()) {
      ABSL_RETURN_IF_ERROR(AwaitOnHost(*graph, free, /*block=*/true));
    }
  }
  graph->capturing = memory;
  graph->origin = origin;
  ++captures_;
  HoldPages(true);
  graph->launchable = true;
  return absl::OkStatus();
}

absl::Status CudaPool::EndCapture(
    const std::shared_ptr<CaptureMemory>& memory) {
  const std::lock_guard lock(lock_);
  for (const auto& graph : graphs_) {
    if (memory == nullptr || graph->capturing != memory) continue;
    graph->capturing = nullptr;
    graph->captured.Clear();
    graph->timelines.clear();
    HoldPages(--captures_ != 0);
    RecycleDeferred();
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError("this graph memory is in no capture");
}

absl::StatusOr<void*> CudaPool::AllocateIn(
    const std::shared_ptr<CaptureMemory>& memory, size_t size, CUstream stream,
    void* at) {
  if (memory == nullptr) return absl::InvalidArgumentError("no graph memory");
  return AllocateFor({.raw = stream, .memory = &memory, .at = at}, size,
                     kGranule);
}

CudaPool::Graph* CudaPool::AsGraph(Space& space) {
  return &space == &main_ ? nullptr : static_cast<Graph*>(&space);
}

absl::StatusOr<CudaPool::Graph*> CudaPool::GraphOf(
    const std::shared_ptr<CaptureMemory>& memory) {
  for (const auto& graph : graphs_) {
    if (graph->owner.lock() == memory) return graph.get();
  }
  CollectGraphs();
  auto made = std::make_unique<Graph>(NewBacking(), options_.budget);
  for (const auto& peer : main_.backing.peers()) {
    ABSL_RETURN_IF_ERROR(made->backing.AddPeer(peer));
  }
  made->owner = memory;
  made->arena.HoldPages(captures_ != 0);
  Hook(*made);
  return graphs_.emplace_back(std::move(made)).get();
}

// Makes a block again where one was, or takes it back from the graphs that it
// was lent to, which go on seeing the same memory.
absl::Status CudaPool::Reinstate(Space& space, Range block) {
  if (loans_.contains(block.start) &&
      space.arena.BlockSize(ToPointer(block.start)) == block.size &&
      withheld_.erase(block.start) != 0) {
    return absl::OkStatus();
  }
  if (block.start % kGranule == 0 && space.arena.TryAllocateAt(block)) {
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError(
      absl::StrFormat("the %d bytes at %p are not free in this graph memory",
                      block.size, ToPointer(block.start)));
}

// While any capture is open, another thread may make a stream begin or join it
// at any instant, and an event recorded then would fall in the graph. So a
// stream gets events only in calls that name it, and freed blocks wait for
// them.
bool CudaPool::MustDefer(Space& space, Range block) {
  const Uses* uses = space.uses.Covering(block);
  if (captures_ == 0 || uses == nullptr) return false;
  bool defer = false;
  for (const Use& use : *uses) {
    if (use.timeline->sealed(use.epoch)) continue;
    defer = true;
    if (CudaStream* user = StreamOf(*use.timeline)) user->owes_event_ = true;
  }
  return defer;
}

void CudaPool::RecycleDeferred() {
  std::erase_if(deferred_, [&](const auto& entry) {
    const auto& [space, block] = entry;
    const Graph* graph = AsGraph(*space);
    if ((graph != nullptr && graph->capturing) || MustDefer(*space, block)) {
      return false;
    }
    withheld_.erase(block.start);
    Recycle(*space, block, nullptr);
    return true;
  });
}

absl::StatusOr<CudaPool::Caller> CudaPool::CapturingCaller(
    const CaptureState& state, CUstream handle) {
  if (!state.id) {
    return absl::FailedPreconditionError(
        "the stream takes no work: its capture has failed, or it is the legacy "
        "stream and a blocking one is capturing");
  }
  for (const auto& graph : graphs_) {
    if (!graph->capturing) continue;
    if (graph->origin != handle) {
      ABSL_ASSIGN_OR_RETURN(const CaptureState origin,
                            CaptureStateOf(*device_, graph->origin));
      if (origin.id != state.id) continue;
    }
    std::shared_ptr<Timeline>& timeline = graph->timelines[handle];
    // A raw handle may be destroyed, or name another stream at the next call,
    // and a capturing stream has no id. So each call is a stream of its own.
    if (timeline == nullptr || !timeline->attached()) {
      timeline = std::make_shared<Timeline>(device_, timelines_made_++,
                                            /*captured=*/true);
      if (std::ranges::any_of(streams_, [&](const auto& stream) {
            return stream->registrations_ != 0 && stream->handle() == handle;
          })) {
        timeline->Attach(handle);
      }
    }
    return Caller{&timeline, handle, nullptr, graph.get()};
  }
  return absl::FailedPreconditionError(
      "the stream is capturing, and had no BeginCapture first");
}

// A block that is freed while one of its streams captures may be in the graph.
void CudaPool::LendToCaptures(Range block, const Uses& uses) {
  for (const Use& use : uses) {
    const Timeline& user = *use.timeline;
    if (!user.attached()) continue;
    // A free must not fail for want of knowing which capture it is, if any.
    const CaptureState state = CaptureStateOf(user.device(), user.handle())
                                   .value_or(CaptureState{false});
    if (state.takes_eager_work) continue;
    const absl::StatusOr<Caller> caller = CapturingCaller(state, user.handle());
    for (const auto& graph : graphs_) {
      if (caller.ok() ? caller->graph == graph.get() : !!graph->capturing) {
        Lend(*graph, block.start);
      }
    }
  }
}

void CudaPool::Lend(Graph& graph, uint64_t block) {
  graph.borrowed.push_back(block);
  ++loans_[block];
}

// Takes back what graphs that are gone still hold. The pool does not see their
// launches, so it must wait for the whole device.
void CudaPool::CollectGraphs() {
  if (captures_ != 0) return;
  std::vector<Graph*> gone;
  bool worth_a_wait = false;
  for (const auto& graph : graphs_) {
    if (!graph->owner.expired()) continue;
    graph->arena.HoldPages(false);
    gone.push_back(graph.get());
    worth_a_wait |= graph->arena.block_count() == 0 ||
                    graph->arena.SpareBytes() != 0 || !graph->borrowed.empty();
  }
  if (!worth_a_wait || !SynchronizeDevices().ok()) return;
  for (Graph* graph : gone) {
    for (const uint64_t block : std::exchange(graph->borrowed, {})) {
      if (--loans_[block] != 0) continue;
      loans_.erase(block);
      if (withheld_.erase(block) == 0) continue;
      SpaceOf(ToPointer(block))->arena.TryFree(ToPointer(block));
    }
  }
  // Only now, since one graph may have held the last block of another.
  for (Graph* graph : gone) {
    graph->arena.Trim();
    if (graph->arena.block_count() != 0) continue;
    counts_.backing_calls += graph->backing.driver_calls();
    std::erase_if(graphs_,
                  [&](const auto& known) { return known.get() == graph; });
  }
}

}  // namespace tensorstow
