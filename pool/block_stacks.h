// A stack of free blocks for each size class.

#ifndef TENSORSTOW_POOL_BLOCK_STACKS_H_
#define TENSORSTOW_POOL_BLOCK_STACKS_H_

#include <array>
#include <cstdint>

#include "tensorstow/pool/block_marks.h"
#include "tensorstow/pool/size_class.h"

namespace tensorstow {

struct CachedBlock {
  void* block;
  BlockMarks::Mark* mark;
};

// Each stack has a limit, which starts at zero. The limits bound the bytes
// held, so that pushing and popping keep no total. Thread-compatible.
template <unsigned kDepth>
class BlockStacks {
 public:
  BlockStacks() {
    for (unsigned c = 0; c < kWidth; ++c) states_[c] = limits_[c] = c;
  }

  unsigned count(size_t size_class) const { return top(size_class) / kWidth; }
  unsigned limit(size_t size_class) const {
    return limits_[size_class] / kWidth;
  }
  bool empty(size_t size_class) const { return top(size_class) < kWidth; }
  // Always true of class 0 and kCachedClass.
  bool full(size_t size_class) const {
    return top(size_class) >= limits_[size_class];
  }

  // `count` is from the stack's present count up to kDepth.
  void SetLimit(size_t size_class, unsigned count) {
    limit_bytes_ +=
        (int64_t{count} - limit(size_class)) * kClassBytes[size_class];
    limits_[size_class] = count * kWidth + size_class;
  }
  uint64_t limit_bytes() const { return limit_bytes_; }

  void Push(size_t size_class, CachedBlock block) {
    const uint16_t slot = top(size_class);
    states_[size_class] += kWidth;
    blocks_[slot] = block;
  }
  CachedBlock Pop(size_t size_class) {
    states_[size_class] -= kWidth;
    return blocks_[top(size_class)];
  }
  // Pops a block for a user, and counts that in the same addition.
  CachedBlock PopCounted(size_t size_class) {
    const size_t slot = top(size_class);
    states_[size_class] += kOneCounted - kWidth;
    return blocks_[slot - kWidth];
  }

  struct Totals {
    uint64_t blocks = 0;
    uint64_t bytes = 0;
    uint64_t counted = 0;
  };
  Totals totals() const {
    Totals sum;
    for (size_t c = 1; c < kSizeClasses; ++c) {
      sum.blocks += count(c);
      sum.bytes += uint64_t{count(c)} * kClassBytes[c];
      sum.counted += states_[c] / kOneCounted;
    }
    return sum;
  }

 private:
  static constexpr unsigned kWidth = kCachedClass + 1;
  static constexpr uint64_t kOneCounted = 1 << 16;
  static_assert((kDepth + 1) * kWidth < kOneCounted);

  uint16_t top(size_t size_class) const { return states_[size_class]; }

  // The low 16 bits are the stack's next slot, and the rest its counted pops.
  std::array<uint64_t, kWidth> states_;
  std::array<uint16_t, kWidth> limits_;
  uint64_t limit_bytes_ = 0;
  // By depth first: most stacks are shallow, so their blocks share cache lines.
  std::array<CachedBlock, kDepth * kWidth> blocks_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_POOL_BLOCK_STACKS_H_
