// The parts of StreamAllocator that serve CUDA graphs and memory pools.

#include <algorithm>

#include "stream_allocator.h"

namespace tensorstow::pytorch {

namespace {

std::shared_ptr<ts_capture_memory> NewMemory() {
  ts_capture_memory* memory = nullptr;
  Require(ts_capture_memory_create(&memory));
  return {memory, ts_capture_memory_release};
}

[[noreturn]] void Refuse(PoolId id, const std::string& cause) {
  throw Failure(TS_FAILED_PRECONDITION,
                "memory pool (" + std::to_string(id.first) + ", " +
                    std::to_string(id.second) + ") " + cause);
}

}  // namespace

StreamAllocator::PrivatePool& StreamAllocator::PoolWith(PoolId id) {
  const auto found = pools_.find(id);
  if (found == pools_.end()) Refuse(id, "does not exist");
  return found->second;
}

StreamAllocator::PrivatePool& StreamAllocator::RetainLocked(PoolId id) {
  if (!pools_.contains(id)) {
    pools_.emplace(id, PrivatePool{0, NewMemory(), NewMemory(), {}});
  }
  PrivatePool& retained = PoolWith(id);
  ++retained.references;
  return retained;
}

void StreamAllocator::Retain(PoolId id) {
  const std::lock_guard lock(mutex_);
  RetainLocked(id);
}

bool StreamAllocator::Release(PoolId id) {
  const std::lock_guard lock(mutex_);
  const auto found = pools_.find(id);
  if (found == pools_.end()) return false;
  if (--found->second.references == 0) pools_.erase(found);
  return true;
}

int StreamAllocator::References(PoolId id) {
  const std::lock_guard lock(mutex_);
  return PoolWith(id).references;
}

bool StreamAllocator::Capturing(ts_cuda_stream handle) const {
  bool capturing = false;
  Require(ts_is_capturing(pool(), handle, &capturing));
  return capturing;
}

// PyTorch calls this before cudaStreamBeginCapture, with the capture's stream
// current, and with a filter that accepts only the streams that are in it.
void StreamAllocator::BeginRoute(PoolId id, Filter filter, Stream current) {
  const std::lock_guard lock(mutex_);
  EndAbandonedLocked();
  if (std::ranges::count(routes_, id, &Route::pool) != 0) {
    Refuse(id, "is taking allocations already, or a capture into it failed");
  }
  if (Capturing(current.handle)) {
    throw Failure(TS_UNIMPLEMENTED,
                  "use_mem_pool and conditional nodes are not supported inside "
                  "a CUDA graph capture");
  }
  Route route = {id, std::move(filter), nullptr, current.handle,
                 std::this_thread::get_id()};
  // The legacy default stream cannot capture.
  const bool captures = route.origin != nullptr && !route.filter(route.origin);
  if (captures && current.lasting) Registered(current);
  PrivatePool& target = RetainLocked(id);
  if (captures) {
    const ts_status status =
        ts_capture_begin(pool(), target.graphs.get(), route.origin);
    if (status != TS_OK && --target.references == 0) pools_.erase(id);
    Require(status);
    route.capture = target.graphs;
    ++captures_;
    if (std::ranges::count(target.origins, route.origin) == 0) {
      target.origins.push_back(route.origin);
    }
  }
  routes_.push_back(std::move(route));
}

void StreamAllocator::EndRoute(PoolId id) {
  const std::lock_guard lock(mutex_);
  const auto route = std::ranges::find(routes_, id, &Route::pool);
  if (route == routes_.end()) Refuse(id, "is not taking allocations");
  if (route->capture != nullptr) EndCapture(*route);
  routes_.erase(route);
}

void StreamAllocator::EndCapture(Route& route) {
  Require(ts_capture_end(pool(), route.capture.get()));
  route.capture = nullptr;
  --captures_;
}

void StreamAllocator::EndAbandonedCaptures() {
  if (captures_ == 0) return;
  const std::lock_guard lock(mutex_);
  EndAbandonedLocked();
}

// Another thread could not tell a capture that is over from one yet to begin.
// The route stays, since PyTorch may end it later.
void StreamAllocator::EndAbandonedLocked() {
  for (Route& route : routes_) {
    if (route.capture != nullptr &&
        route.thread == std::this_thread::get_id() &&
        !Capturing(route.origin)) {
      EndCapture(route);
    }
  }
}

// Null for a request that no route takes.
StreamAllocator::Memory StreamAllocator::MemoryFor(Block& block) {
  ts_cuda_stream handle = block.stream.handle;
  const auto route =
      std::find_if(routes_.rbegin(), routes_.rend(),
                   [&](const Route& known) { return known.filter(handle); });
  if (route == routes_.rend()) return nullptr;
  const PrivatePool& target = PoolWith(route->pool);
  const bool with_graphs = route->capture != nullptr ||
                           target.origins.empty() ||
                           std::ranges::count(target.origins, handle) != 0;
  const Memory& memory = with_graphs ? target.graphs : target.eager;
  block.pool = route->pool;
  block.memory = memory;
  return memory;
}

// Whether a capture is open, and the block is not in the memory of one.
bool StreamAllocator::OutsideCaptures(const Block& block) const {
  if (captures_ == 0) return false;
  const Memory memory = block.memory.lock();
  return memory == nullptr ||
         std::ranges::count(routes_, memory, &Route::capture) == 0;
}

std::vector<Block> StreamAllocator::BlocksOf(PoolId id) {
  PoolWith(id);
  std::vector<Block> found;
  for (const auto& [data, block] : blocks_) {
    // An earlier pool may have had the same id.
    if (block.pool == id && !block.memory.expired()) found.push_back(block);
  }
  std::ranges::sort(found, {}, &Block::data);
  return found;
}

StreamAllocator::Checkpoint StreamAllocator::Save(PoolId id) {
  const std::lock_guard lock(mutex_);
  return {id, BlocksOf(id)};
}

std::vector<void*> StreamAllocator::Restore(const Checkpoint& checkpoint) {
  const std::lock_guard lock(mutex_);
  const std::vector<Block> present = BlocksOf(checkpoint.pool);
  const Memory graphs = PoolWith(checkpoint.pool).graphs;
  if (PoolWith(checkpoint.pool).origins.empty() ||
      std::ranges::any_of(checkpoint.blocks, [&](const Block& block) {
        return block.memory.lock() != graphs || !block.stream.lasting;
      })) {
    Refuse(checkpoint.pool,
           "can get back only the tensors of PyTorch's own streams that have "
           "captured into it");
  }
  std::vector<void*> freed;
  for (const Block& block : present) {
    Remove(block.data, std::nullopt, nullptr);
    freed.push_back(block.data);
  }
  Settle();
  for (Block block : checkpoint.blocks) {
    block.guests.clear();
    Require(ts_allocate_in(pool(), graphs.get(), block.stream.handle,
                           block.requested, block.data, &block.data));
    Add(std::move(block));
  }
  return freed;
}

}  // namespace tensorstow::pytorch
