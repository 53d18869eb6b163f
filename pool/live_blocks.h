// The set of addresses at which a live block starts.

#ifndef TENSORSTOW_POOL_LIVE_BLOCKS_H_
#define TENSORSTOW_POOL_LIVE_BLOCKS_H_

#include <cstdint>
#include <mutex>

#include "tensorstow/arena/arena.h"
#include "tensorstow/pool/block_marks.h"

namespace tensorstow {

// A bit for every 8 bytes. Thread-safe: a change is one atomic operation.
class LiveBlocks {
 public:
  // `block` is a multiple of 8. False if the system has no room for its bit.
  [[nodiscard]] bool Add(const void* block) {
    BlockMarks::Mark* mark = marks_.Find(GranuleOf(block));
    if (mark == nullptr) {
      const std::lock_guard lock(mutex_);
      mark = marks_.Cover(GranuleOf(block));
      if (mark == nullptr) return false;
    }
    mark->fetch_or(BitOf(block));
    return true;
  }
  bool Contains(const void* block) const {
    const BlockMarks::Mark* mark = marks_.Find(GranuleOf(block));
    return mark != nullptr && (mark->load() & BitOf(block)) != 0;
  }
  // False if it was not there.
  bool Remove(const void* block) {
    BlockMarks::Mark* mark = marks_.Find(GranuleOf(block));
    const uint8_t bit = BitOf(block);
    return mark != nullptr && (mark->fetch_and(~bit) & bit) != 0;
  }

 private:
  static void* GranuleOf(const void* block) {
    return ToPointer(AlignDown(ToAddress(block), Arena::kGranule));
  }
  static uint8_t BitOf(const void* block) {
    const uint64_t offset = ToAddress(block) % Arena::kGranule;
    return offset % 8 == 0 ? 1 << offset / 8 : 0;
  }

  BlockMarks marks_;
  std::mutex mutex_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_POOL_LIVE_BLOCKS_H_
