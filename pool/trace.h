// Allocation traces: MiniMalloc tables whose times are event indices.

#ifndef TENSORSTOW_POOL_TRACE_H_
#define TENSORSTOW_POOL_TRACE_H_

#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"

namespace tensorstow {

struct TraceBlock {
  // Live during [lower, upper).
  int64_t lower = 0;
  int64_t upper = 0;
  uint64_t size = 0;
  uint64_t alignment = 64;
  int64_t thread = 0;  // The one that allocated, numbered from zero.
  int64_t stream = 0;  // The one that it was allocated on, likewise.
  std::vector<int64_t> used_on = {};  // Other streams that use it.

  bool operator==(const TraceBlock&) const = default;
};

using Trace = std::vector<TraceBlock>;

// Numbers things from zero, in the order that they first appear.
template <typename Map, typename Key>
int64_t NumberOf(Map& numbers, const Key& key) {
  return numbers.try_emplace(key, numbers.size()).first->second;
}

// Notes that a stream uses the block, unless that is known.
void AddStreamUse(TraceBlock& block, int64_t stream);

struct TraceEvent {
  int64_t time = 0;
  uint32_t block = 0;  // An index into the trace.
  bool allocate = false;
};

// Reads the columns id, lower, upper and size, and alignment, thread, stream
// and used_on if they are there. Errors name the line. `ids`, if given, gets
// each block's id.
absl::StatusOr<Trace> ParseTrace(std::string_view csv,
                                 std::vector<std::string>* ids = nullptr);
std::string FormatTrace(const Trace& trace);

// The events in order of time, frees first. A block that is never live, with
// lower equal to upper, has none.
std::vector<TraceEvent> EventsOf(const Trace& trace);

// Turns calls into a trace. Thread-safe; each call takes a lock.
class TraceRecorder {
 public:
  // Call this after the block is allocated, and Freeing before it is freed, so
  // that the events at one address stay in order.
  void Allocated(const void* block, uint64_t size, uint64_t alignment,
                 uint64_t stream = UINT64_MAX);
  // Notes another stream that uses the block. Any number can name a stream.
  void Used(const void* block, uint64_t stream);
  // Returns a token for Unfree. Blocks that it has not seen are ignored.
  int64_t Freeing(const void* block);
  // Takes back a Freeing whose call failed.
  void Unfree(const void* block, int64_t token);

  // Ends the lifetimes that are still open, and starts afresh.
  Trace Finish();

  // Lock it around fork().
  std::mutex& mutex() { return mutex_; }

 private:
  std::mutex mutex_;
  Trace trace_;
  int64_t now_ = 0;
  int64_t first_token_ = 0;  // That of trace_[0]. Tokens are never reused.
  absl::flat_hash_map<const void*, int64_t> live_;
  absl::flat_hash_map<std::thread::id, int64_t, std::hash<std::thread::id>>
      threads_;
  absl::flat_hash_map<uint64_t, int64_t> streams_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_POOL_TRACE_H_
