// The parts of StreamAllocator that allocate, free and list blocks.

#include "stream_allocator.h"

#include <algorithm>
#include <unordered_set>

namespace tensorstow::pytorch {

namespace {

struct PoolRange {
  void* start;
  size_t size;
  bool live;
};

std::vector<PoolRange> RangesOf(ts_pool* pool, ts_capture_memory* memory) {
  std::vector<PoolRange> ranges;
  const auto add = [](void* list, void* start, size_t size, bool live) {
    static_cast<std::vector<PoolRange>*>(list)->push_back({start, size, live});
  };
  Require(ts_pool_visit(pool, memory, add, &ranges));
  return ranges;
}

}  // namespace

StreamAllocator::StreamAllocator(ts_runtime* runtime, int device,
                                 ts_memory memory, Observer& observer)
    : runtime_(runtime),
      device_(device),
      pinned_(memory == TS_MEMORY_PINNED),
      observer_(observer),
      pool_(nullptr, ts_pool_release) {
  ts_pool* opened = nullptr;
  Require(ts_runtime_pool(runtime, device, memory, &opened));
  pool_.reset(opened);
  const auto tell = [](void* whom, void* start, size_t size, bool mapped) {
    static_cast<Observer*>(whom)->Mapped(start, size, mapped);
  };
  Require(ts_pool_watch(pool(), tell, &observer_));
}

StreamAllocator::~StreamAllocator() {
  ts_pool_watch(pool(), nullptr, nullptr);
  for (const auto& [key, stream] : streams_) ts_stream_retire(pool(), stream);
}

// Null for a stream that may not last. Naming it shows that it still exists.
ts_stream* StreamAllocator::Registered(Stream& stream) {
  const std::pair key(stream.device, stream.handle);
  if (const auto known = streams_.find(key); known != streams_.end()) {
    stream.lasting = true;
    return known->second;
  }
  if (!stream.lasting && stream.device != device_) {
    throw Failure(TS_UNIMPLEMENTED,
                  "an external stream can use only its own device's memory");
  }
  if (!awaiting_.empty() && stream.handle != nullptr) {
    FreeAwaiting(stream.handle);
  }
  if (!stream.lasting) return nullptr;
  ts_stream* added = nullptr;
  Require(ts_stream_register_on(pool(), stream.device, stream.handle, &added));
  return streams_[key] = added;
}

void* StreamAllocator::Allocate(size_t size, Stream stream,
                                std::shared_ptr<void> context) {
  if (size == 0) return nullptr;
  Block block = {.requested = size, .stream = stream};
  block.context = std::move(context);
  const std::lock_guard lock(mutex_);
  EndAbandonedLocked();
  try {
    block.data = Place(block);
  } catch (const Failure& failure) {
    if (failure.status != TS_OUT_OF_MEMORY || !Settle()) throw;
    block.data = Place(block);
  }
  return Add(std::move(block));
}

void* StreamAllocator::Place(Block& block) {
  void* data = nullptr;
  const Memory memory = routes_.empty() ? nullptr : MemoryFor(block);
  if (pinned_ && memory == nullptr) {
    block.stream = {device_};  // The host is its user.
    Require(ts_allocate(pool(), block.requested, 0, &data));
    return data;
  }
  ts_stream* registered = Registered(block.stream);
  if (memory != nullptr) {
    Require(ts_allocate_in(pool(), memory.get(), block.stream.handle,
                           block.requested, nullptr, &data));
  } else if (registered != nullptr) {
    Require(ts_stream_allocate(pool(), registered, block.requested, &data));
  } else {
    Require(
        ts_allocate_async(pool(), block.stream.handle, block.requested, &data));
  }
  return data;
}

void* StreamAllocator::Add(Block block) {
  void* data = block.data;
  observer_.Allocated(blocks_.emplace(data, std::move(block)).first->second);
  return data;
}

bool StreamAllocator::Record(void* data, Stream stream) {
  const std::lock_guard lock(mutex_);
  const auto found = blocks_.find(data);
  if (found == blocks_.end()) return false;
  if (ts_stream* registered = Registered(stream)) {
    Require(ts_stream_record(pool(), registered, data));
    return true;
  }
  // A pinned block is recorded after each copy, and a device's block once.
  Require(ts_record_async(pool(), stream.handle, data));
  std::vector<ts_cuda_stream>& guests = found->second.guests;
  if (!pinned_ && stream.handle != found->second.stream.handle &&
      std::ranges::count(guests, stream.handle) == 0) {
    guests.push_back(stream.handle);
  }
  return true;
}

bool StreamAllocator::Free(void* data, std::optional<Stream> current,
                           std::shared_ptr<void> context) {
  const std::lock_guard lock(mutex_);
  if (!blocks_.contains(data)) return false;
  Remove(data, current, std::move(context));
  return true;
}

void StreamAllocator::Remove(void* data, std::optional<Stream> current,
                             std::shared_ptr<void> context) {
  const Block block = std::move(blocks_.extract(data).mapped());
  observer_.Freed(block, std::move(context));
  const bool at_home = current && current->handle == block.stream.handle;
  // Programs often read a side stream's tensor on the main one, and free it
  // there with no record_stream. PyTorch's allocator forgives that, because it
  // gives the block to no other stream, and never moves its pages. In a capture
  // this would tie the block to the graph. A failed capture takes no record.
  if (current && !at_home && !OutsideCaptures(block)) {
    if (ts_stream* registered = Registered(*current)) {
      ts_stream_record(pool(), registered, data);
    } else {
      ts_record_async(pool(), current->handle, data);
    }
  }
  // As in PyTorch, a recorded stream must outlive the block.
  bool recorded = true;
  for (ts_cuda_stream guest : block.guests) {
    recorded &= ts_record_async(pool(), guest, data) == TS_OK;
  }
  if (!recorded) {
    awaiting_[nullptr].push_back(data);
  } else if (block.stream.lasting) {
    Require(ts_free(pool(), data, 0));
  } else if (at_home) {
    Require(ts_free_async(pool(), block.stream.handle, data));
  } else {
    awaiting_[block.stream.handle].push_back(data);
  }
}

void StreamAllocator::FreeAwaiting(ts_cuda_stream handle) {
  const auto found = awaiting_.find(handle);
  if (found == awaiting_.end()) return;
  std::erase_if(found->second, [&](void* data) {
    return ts_free_async(pool(), handle, data) == TS_OK;
  });
  if (found->second.empty()) awaiting_.erase(found);
}

// Frees the blocks that await a stream, and says whether there were any.
bool StreamAllocator::Settle() {
  if (awaiting_.empty() || ts_pool_synchronize(pool()) != TS_OK) return false;
  for (const auto& [handle, blocks] : std::exchange(awaiting_, {})) {
    for (void* data : blocks) Require(ts_free(pool(), data, 0));
  }
  return true;
}

std::optional<Block> StreamAllocator::Find(const void* data) {
  const std::lock_guard lock(mutex_);
  const auto found = blocks_.find(data);
  if (found == blocks_.end()) return std::nullopt;
  return found->second;
}

void StreamAllocator::Trim() {
  const std::lock_guard lock(mutex_);
  EndAbandonedLocked();
  Settle();
  Require(ts_pool_trim(pool(), nullptr));
}

std::vector<Segment> StreamAllocator::Segments() {
  const std::lock_guard lock(mutex_);
  std::unordered_map<void*, PoolId> owners;
  for (const auto& [id, known] : pools_) {
    for (const Memory& memory : {known.graphs, known.eager}) {
      for (const PoolRange& range : RangesOf(pool(), memory.get())) {
        owners[range.start] = id;
      }
    }
  }
  std::unordered_set<void*> awaiting;
  for (const auto& [handle, blocks] : awaiting_) {
    awaiting.insert(blocks.begin(), blocks.end());
  }

  std::vector<Segment> segments;
  for (const PoolRange& range : RangesOf(pool(), nullptr)) {
    const auto start = reinterpret_cast<uintptr_t>(range.start);
    const auto owner = owners.find(range.start);
    const PoolId id = owner != owners.end() ? owner->second : PoolId();
    if (segments.empty() || segments.back().pool != id ||
        segments.back().start + segments.back().size != start) {
      segments.push_back({.start = start, .pool = id});
    }
    segments.back().size += range.size;
    std::vector<Segment::Piece>& pieces = segments.back().pieces;
    using enum Segment::State;
    if (const auto own = blocks_.find(range.start); own != blocks_.end()) {
      pieces.push_back(
          {range.size, kLive, own->second.requested, own->second.context});
    } else if (range.live) {
      const auto state =
          awaiting.contains(range.start) ? kAwaitingStream : kLive;
      pieces.push_back({range.size, state, range.size, nullptr});
    } else if (!pieces.empty() && pieces.back().state == kFree) {
      pieces.back().size += range.size;
    } else {
      pieces.push_back({range.size, kFree, 0, nullptr});
    }
  }
  return segments;
}

void StreamAllocator::SetLimit(uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  ts_budget budget;
  Require(ts_runtime_budget(runtime_, device_, &budget));
  if (own_limit_ != budget.limit) outer_limit_ = budget.limit;
  bytes = std::min(bytes, outer_limit_);
  Settle();
  Require(ts_runtime_set_budget(runtime_, device_, bytes));
  own_limit_ = bytes;
}

}  // namespace tensorstow::pytorch
