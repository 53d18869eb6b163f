// The parts of CudaPool that allocate and free.

#include "tensorstow/pool/cuda/cuda_pool.h"

#include <algorithm>
#include <bit>
#include <mutex>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "tensorstow/pool/accounting.h"

namespace tensorstow {

namespace {

bool OnlyUser(const Uses* uses, const Timeline& timeline) {
  return uses != nullptr && uses->size() == 1 &&
         uses->front().timeline.get() == &timeline;
}

// Extends a block's uses to the present, and says whether it has any.
bool Advance(UseMap& map, Range block) {
  const Uses* known = map.Covering(block);
  Uses uses = known != nullptr ? *known : Uses();
  for (Use& use : uses) use.epoch = use.timeline->now();
  const bool used = !uses.empty();
  map.Assign(block, std::move(uses));
  return used;
}

}  // namespace

absl::StatusOr<void*> CudaPool::Allocate(size_t size, CudaStream& stream,
                                         size_t alignment) {
  if (alignment <= kGranule && std::has_single_bit(alignment) &&
      size - 1 < Arena::kMaxRequest && !recording()) {
    const std::lock_guard lock(lock_);
    if (void* block = TryReuse(stream, AlignUp(size, kGranule))) return block;
  }
  return AllocateFor({&stream}, size, alignment);
}

absl::StatusOr<void*> CudaPool::AllocateAsync(size_t size, CUstream stream,
                                              size_t alignment) {
  return AllocateFor({.raw = stream}, size, alignment);
}

absl::StatusOr<void*> CudaPool::DoAllocate(size_t size, size_t alignment) {
  return AllocateFor({}, size, alignment);
}

absl::Status CudaPool::RecordStream(void* block, CudaStream& stream) {
  return UseFor({&stream}, block, /*free=*/false);
}

absl::Status CudaPool::RecordWork(void* block, CUstream stream) {
  return UseFor({.raw = stream}, block, /*free=*/false);
}

absl::Status CudaPool::Free(void* block, CudaStream& stream) {
  if (!recording()) {
    const std::lock_guard lock(lock_);
    if (TryFree(block, &stream)) return absl::OkStatus();
  }
  return UseFor({&stream}, block, /*free=*/true);
}

absl::Status CudaPool::FreeAsync(void* block, CUstream stream) {
  return UseFor({.raw = stream}, block, /*free=*/true);
}

absl::Status CudaPool::DoFree(void* block, size_t size) {
  const std::lock_guard lock(lock_);
  if (size == 0 && TryFree(block, nullptr)) return absl::OkStatus();
  Space* space = SpaceOf(block);
  if (space == nullptr) return NotABlock(block);
  const size_t actual = space->arena.BlockSize(block);
  if (size > actual) return WrongSize(block, size, actual);
  Release(*space, {ToAddress(block), actual}, nullptr);
  return absl::OkStatus();
}

// Serves a request without growing. Null leaves it to the full path.
void* CudaPool::TryReuse(CudaStream& stream, size_t size) {
  if (captures_ != 0 || asleep_ || forked_ || pinned_) return nullptr;
  void* block = stream.parked_.empty() ? nullptr : TakeParked(stream, size);
  if (block == nullptr) {
    if (parked_bytes_ > options_.overlap_bytes) UnparkExcess();
    block = main_.arena.TryAllocate(size, Arena::kGranule);
    if (block == nullptr) return nullptr;
  }
  const Range range = {ToAddress(block), size};
  if (!OnlyUser(main_.uses.Covering(range), *stream.timeline_) &&
      !Acquire(main_, range, {&stream.timeline_, stream.handle(), &stream})
           .ok()) {
    main_.arena.TryFree(block);
    return nullptr;
  }
  CountAllocation(size);
  return block;
}

// Frees a block whose one stream needs no new entry in the map.
bool CudaPool::TryFree(void* block, const CudaStream* stream) {
  if (captures_ != 0 || pinned_) return false;
  if (!loans_.empty() && loans_.contains(ToAddress(block))) return false;
  const Range range = {ToAddress(block), main_.arena.BlockSize(block)};
  const Uses* uses = main_.uses.Covering(range);
  if (range.size == 0 || uses == nullptr || uses->size() != 1) return false;
  const Timeline& user = *uses->front().timeline;
  if (!user.attached() || uses->front().epoch != user.now() ||
      (stream != nullptr && stream->timeline_.get() != &user) ||
      (!withheld_.empty() && withheld_.contains(range.start))) {
    return false;
  }
  counts_.live_bytes -= range.size;
  --counts_.live_blocks;
  Park(*StreamOf(user), range, /*shared=*/false);
  return true;
}

void CudaPool::CountAllocation(uint64_t size) {
  ++counts_.allocations;
  ++counts_.live_blocks;
  counts_.live_bytes += size;
  counts_.peak_live_bytes =
      std::max(counts_.peak_live_bytes, counts_.live_bytes);
}

absl::StatusOr<void*> CudaPool::AllocateFor(Named named, size_t size,
                                            size_t alignment) {
  ABSL_RETURN_IF_ERROR(CheckRequest(size, alignment));
  if (size == 0) return nullptr;
  if (!device_->driver().forked()) WakeCaretaker();
  absl::StatusOr<void*> block;
  const auto attempt = [&](bool under_pressure, bool last) {
    const std::lock_guard lock(lock_);
    block = Place(named, size, alignment, under_pressure);
    if (!absl::IsResourceExhausted(block.status())) return true;
    if (last) {
      ++counts_.refusals;
      block = Refusal(LockedStats(), main_.arena, size,
                      alignment > kGranule ? alignment : 1, block.status());
    }
    return false;
  };
  if (!attempt(false, false) && !attempt(true, false) &&
      !budget().Reclaim(this, [&] { return attempt(true, false); })) {
    attempt(true, true);
  }
  return block;
}

absl::StatusOr<void*> CudaPool::Place(Named named, size_t size,
                                      size_t alignment, bool under_pressure) {
  ABSL_RETURN_IF_ERROR(CheckUsable());
  if (under_pressure) {
    UnparkAll();
    CollectGraphs();
  }
  ABSL_ASSIGN_OR_RETURN(const Caller caller, Identify(named));
  if (caller.stream != nullptr && caller.stream->owes_event_) {
    Timeline& timeline = *caller.stream->timeline_;
    ABSL_RETURN_IF_ERROR(timeline.EnsureSealed(timeline.now()));
    caller.stream->owes_event_ = false;
    RecycleDeferred();
  }
  Graph* graph = caller.graph;
  if (named.memory != nullptr) {
    ABSL_ASSIGN_OR_RETURN(graph, GraphOf(*named.memory));
    if (caller.graph != nullptr && caller.graph != graph) {
      return absl::FailedPreconditionError(
          "a capturing stream allocates only from its capture's memory");
    }
  }
  Space& space = graph != nullptr ? *graph : main_;
  const uint64_t rounded = AlignUp(size, kGranule);
  // Every size is a multiple of the granule, and so every address is.
  const size_t aligned = alignment <= kGranule ? Arena::kGranule : alignment;

  void* block = named.at;
  if (block != nullptr) {
    ABSL_RETURN_IF_ERROR(Reinstate(space, {ToAddress(block), rounded}));
  } else if (pinned_) {
    block = space.arena.TryAllocate(rounded, aligned);
    if (block == nullptr) UnparkFinished();
  } else {
    if (caller.stream != nullptr && graph == nullptr && alignment <= kGranule) {
      block = TakeParked(*caller.stream, rounded);
    }
    if (block == nullptr) UnparkExcess();
  }
  if (block == nullptr) {
    ABSL_ASSIGN_OR_RETURN(block, Grow(space, rounded, aligned, under_pressure));
  }
  absl::Status ready = Acquire(space, {ToAddress(block), rounded}, caller);
  if (!ready.ok()) {
    if (loans_.contains(ToAddress(block))) {
      withheld_.insert(ToAddress(block));
    } else {
      space.arena.TryFree(block);
    }
    return ready;
  }
  CountAllocation(rounded);
  // Resource records the requests that have no stream.
  if (recording() && caller.timeline != nullptr) {
    recorder().Allocated(block, size, alignment, (*caller.timeline)->number());
  }
  return block;
}

absl::StatusOr<void*> CudaPool::Grow(Space& space, uint64_t size,
                                     size_t alignment, bool under_pressure) {
  // Unmapping may disturb a capture, but a refusal would end it.
  if (under_pressure) {
    HoldPages(false);
    ForMovable([&](Space& other) {
      if (&other != &space) other.arena.Trim();
    });
  }
  absl::StatusOr<void*> block = space.arena.Allocate(size, alignment);
  if (under_pressure) HoldPages(captures_ != 0);
  counts_.peak_reserved_bytes =
      std::max(counts_.peak_reserved_bytes, Committed());
  return block;
}

// Orders the caller after the work on a block's memory, and makes it the user.
absl::Status CudaPool::Acquire(Space& space, Range block,
                               const Caller& caller) {
  if (caller.timeline == nullptr || (pinned_ && caller.graph == nullptr)) {
    ABSL_RETURN_IF_ERROR(AwaitOnHost(space, block, /*block=*/true));
    space.uses.Assign(block, {});
    if (caller.timeline == nullptr) return absl::OkStatus();
  }
  Timeline& timeline = **caller.timeline;
  UseMap& uses = caller.graph != nullptr ? caller.graph->captured : space.uses;
  bool borrowed = false;
  ABSL_RETURN_IF_ERROR(uses.Visit(block, [&](const Use& use) {
    borrowed |= use.timeline.get() != &timeline;
    return timeline.Await(caller.handle, *use.timeline, use.epoch);
  }));
  // The new entry replaces the old ones, so its epoch must cover the waits.
  if (borrowed && !timeline.attached()) {
    ABSL_RETURN_IF_ERROR(timeline.Seal(caller.handle));
  }
  // BeginCapture has waited for the eager work on a graph's free memory.
  if (Graph* graph = AsGraph(space)) {
    (caller.graph != nullptr ? graph->uses : graph->captured).Assign(block, {});
  }
  uses.Assign(block, {{*caller.timeline, timeline.now()}});
  return absl::OkStatus();
}

absl::Status CudaPool::AwaitOnHost(const Space& space, Range range,
                                   bool block) {
  return space.uses.Visit(range, [&](const Use& use) {
    return use.timeline->Finish(use.epoch, block);
  });
}

absl::Status CudaPool::UseFor(Named named, void* block, bool free) {
  if (block == nullptr) return absl::OkStatus();
  const std::lock_guard lock(lock_);
  Space* space = SpaceOf(block);
  if (space == nullptr) return NotABlock(block);
  const Range range = {ToAddress(block), space->arena.BlockSize(block)};
  absl::StatusOr<Caller> identified = Identify(forked_ ? Named{} : named);
  // Destructors free blocks while a failed capture unwinds, and cannot try
  // again. The stream takes no event, so an eager block waits for the graphs.
  if (free && captures_ != 0 &&
      absl::IsFailedPrecondition(identified.status())) {
    for (const auto& graph : graphs_) {
      if (graph->capturing && space != graph.get()) Lend(*graph, range.start);
    }
    identified = Caller{};
  }
  ABSL_ASSIGN_OR_RETURN(const Caller caller, identified);
  ABSL_RETURN_IF_ERROR(Declare(*space, range, caller));
  if (recording() && caller.timeline != nullptr) {
    recorder().Used(block, (*caller.timeline)->number());
  }
  if (!free) return absl::OkStatus();
  Release(*space, range, caller.stream);
  if (recording()) recorder().Freeing(block);
  return absl::OkStatus();
}

// Adds the caller to a live block's users.
absl::Status CudaPool::Declare(Space& space, Range block,
                               const Caller& caller) {
  if (caller.graph != nullptr && &space != caller.graph) {
    Lend(*caller.graph, block.start);
    return absl::OkStatus();
  }
  if (caller.timeline == nullptr) return absl::OkStatus();
  Timeline& timeline = **caller.timeline;
  UseMap& map = caller.graph != nullptr ? caller.graph->captured : space.uses;
  const Uses* known = map.Covering(block);
  // A block from before this capture stays without users: see Release.
  if (known == nullptr && caller.graph != nullptr) return absl::OkStatus();
  if (!timeline.attached()) ABSL_RETURN_IF_ERROR(timeline.Seal(caller.handle));
  Uses uses = known != nullptr ? *known : Uses();
  auto use = std::ranges::find(uses, *caller.timeline, &Use::timeline);
  if (use == uses.end()) use = &uses.emplace_back(Use{*caller.timeline});
  use->epoch = timeline.now();
  map.Assign(block, std::move(uses));
  return absl::OkStatus();
}

// `stream` is the eager one that the free names, if any.
void CudaPool::Release(Space& space, Range block, CudaStream* stream) {
  Graph* graph = AsGraph(space);
  const bool capturing = graph != nullptr && graph->capturing;
  if (const Uses* uses = space.uses.Covering(block);
      uses != nullptr && captures_ != 0 && !capturing && !forked_) {
    LendToCaptures(block, *uses);
  }
  // The host fills a pinned block once, and each launch reads it, so no edge
  // could make it safe for a second owner.
  if (pinned_ && graph != nullptr) Lend(*graph, block.start);
  counts_.live_bytes -= block.size;
  --counts_.live_blocks;
  Advance(space.uses, block);
  if (stream != nullptr && captures_ != 0) {
    stream->timeline_->EnsureSealed(stream->timeline_->now()).IgnoreError();
  }
  if (loans_.contains(block.start)) {
    withheld_.insert(block.start);
  } else if (capturing ? !Advance(graph->captured, block)
                       : MustDefer(space, block)) {
    // Any branch may have used a block from before the capture, so none gets
    // it before the capture ends.
    withheld_.insert(block.start);
    deferred_.emplace_back(&space, block);
  } else {
    Recycle(space, block, stream);
  }
}

// `stream` is the one to keep the block for, or null for its first user.
void CudaPool::Recycle(Space& space, Range block, CudaStream* stream) {
  const Uses* uses = &space == &main_ ? space.uses.Covering(block) : nullptr;
  const bool shared = uses != nullptr && uses->size() > 1;
  if (uses != nullptr && (shared || pinned_)) {
    // An event recorded later would cover later work too. If this one fails,
    // whoever must wait tries again.
    for (const Use& use : *uses) {
      use.timeline->EnsureSealed(use.epoch).IgnoreError();
    }
  }
  if (stream == nullptr && uses != nullptr) {
    stream = StreamOf(*uses->front().timeline);
  }
  if (&space == &main_ && stream != nullptr) {
    Park(*stream, block, shared);
  } else {
    space.arena.TryFree(ToPointer(block.start));
  }
}

absl::StatusOr<void*> CudaPool::DoReallocate(void* block, size_t size,
                                             size_t alignment) {
  size_t old_size = 0;
  {
    const std::lock_guard lock(lock_);
    const Space* space = SpaceOf(block);
    if (space == nullptr) return NotABlock(block);
    old_size = space->arena.BlockSize(block);
    if (AlignUp(size, kGranule) == old_size &&
        ToAddress(block) % alignment == 0) {
      return block;
    }
    if (space != &main_) {
      return absl::FailedPreconditionError("a graph's block cannot move");
    }
    ABSL_RETURN_IF_ERROR(
        main_.uses.Visit({ToAddress(block), old_size}, [](const Use& use) {
          return use.timeline->Finish(use.timeline->now(), /*block=*/true);
        }));
  }
  ABSL_ASSIGN_OR_RETURN(void* moved, DoAllocate(size, alignment));
  absl::Status status = device_->Copy(
      {ToAddress(block), std::min(size, old_size)}, ToAddress(moved));
  if (status.ok()) {
    // The block's streams go on using it, and its free must follow them.
    const std::lock_guard lock(lock_);
    if (const Uses* uses = main_.uses.Covering({ToAddress(block), old_size})) {
      main_.uses.Assign({ToAddress(moved), AlignUp(size, kGranule)}, *uses);
    }
  }
  if (status.ok()) status = DoFree(block, 0);
  if (status.ok()) return moved;
  DoFree(moved, 0).IgnoreError();
  return status;
}

CudaPool::Space* CudaPool::SpaceOf(const void* block) {
  if (withheld_.contains(ToAddress(block))) return nullptr;
  if (main_.arena.BlockSize(block) != 0) return &main_;
  // The newest graph is the likeliest to be capturing.
  for (auto graph = graphs_.rbegin(); graph != graphs_.rend(); ++graph) {
    if ((*graph)->arena.BlockSize(block) != 0) return graph->get();
  }
  return nullptr;
}

absl::Status CudaPool::NotABlock(const void* block) {
  if (!withheld_.contains(ToAddress(block)))
    return main_.arena.NotABlock(block);
  return absl::InvalidArgumentError(
      absl::StrFormat("%p is already free", block));
}

size_t CudaPool::BlockSize(const void* block) {
  const std::lock_guard lock(lock_);
  const Space* space = SpaceOf(block);
  return space == nullptr ? 0 : space->arena.BlockSize(block);
}

}  // namespace tensorstow
