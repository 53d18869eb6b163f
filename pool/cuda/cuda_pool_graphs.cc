// The parts of CudaPool that serve graph captures.

#include <algorithm>
#include <mutex>
#include <utility>

#include "absl/status/status_macros.h"
#include "tensorstow/pool/cuda/cuda_pool.h"

namespace tensorstow {

absl::Status CudaPool::BeginCapture(const std::shared_ptr<CaptureMemory>& memory,
                                    CUstream origin) {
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
  // During an earlier capture, frees record their own.
  if (captures_ == 0) {
    for (const auto& stream : streams_) {
      Timeline& timeline = *stream->timeline_;
      ABSL_RETURN_IF_ERROR(timeline.EnsureSealed(timeline.now()));
    }
    CollectGraphs();
  }
  auto graph = std::ranges::find(
      graphs_, memory, [](const auto& known) { return known->owner.lock(); });
  if (graph == graphs_.end()) {
    auto made = std::make_unique<Graph>(NewBacking(), options_.budget);
    for (const auto& peer : main_.backing.peers()) {
      ABSL_RETURN_IF_ERROR(made->backing.AddPeer(peer));
    }
    made->owner = memory;
    // A launch may touch any address that the capture was ever given.
    made->arena.HoldPages(true);
    graph = graphs_.insert(graph, std::move(made));
  }
  if ((*graph)->capturing) {
    return absl::FailedPreconditionError(
        "this graph memory is in another capture");
  }
  (*graph)->capturing = memory;
  (*graph)->origin = origin;
  ++captures_;
  main_.arena.HoldPages(true);
  return absl::OkStatus();
}

absl::Status CudaPool::EndCapture(const std::shared_ptr<CaptureMemory>& memory) {
  const std::lock_guard lock(lock_);
  for (const auto& graph : graphs_) {
    if (memory == nullptr || graph->capturing != memory) continue;
    graph->capturing = nullptr;
    absl::erase_if(withheld_, [&](uint64_t block) {
      return !loans_.contains(block) && graph->arena.TryFree(ToPointer(block));
    });
    graph->uses.Clear();
    graph->timelines.clear();
    main_.arena.HoldPages(--captures_ != 0);
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError("this graph memory is in no capture");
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
absl::Status CudaPool::LendToCaptures(Range block, const Uses& uses) {
  for (const Use& use : uses) {
    const Timeline& user = *use.timeline;
    if (!user.attached()) continue;
    ABSL_ASSIGN_OR_RETURN(const CaptureState state,
                          CaptureStateOf(user.device(), user.handle()));
    if (state.takes_eager_work) continue;
    // A free must not fail for want of knowing which capture it is.
    const absl::StatusOr<Caller> caller = CapturingCaller(state, user.handle());
    for (const auto& graph : graphs_) {
      if (caller.ok() ? caller->graph == graph.get() : !!graph->capturing) {
        Lend(*graph, block.start);
      }
    }
  }
  return absl::OkStatus();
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
