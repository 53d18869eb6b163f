// A byte for each address at which a small block can start, read with no lock.

#ifndef TENSORSTOW_POOL_BLOCK_MARKS_H_
#define TENSORSTOW_POOL_BLOCK_MARKS_H_

#include <atomic>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

#include "tensorstow/arena/arena.h"

namespace tensorstow {

// A mark is the size class of a block that a user holds and a cache may take,
// kCachedClass for a block in a cache, and zero for any other address. So one
// load tells a free the block's size, and catches double, interior and foreign
// frees.
//
// Tables are mapped lazily, so they cost 1/64 of the memory that small blocks
// have used. Find is thread-safe; the other calls need the pool's lock.
class BlockMarks {
 public:
  using Mark = std::atomic<uint8_t>;

  BlockMarks();
  BlockMarks(const BlockMarks&) = delete;
  BlockMarks& operator=(const BlockMarks&) = delete;
  ~BlockMarks();

  // Null for an address that cannot be marked.
  Mark* Find(const void* block) const {
    const uint64_t address = ToAddress(block);
    // Nearly all small blocks are in the first leaf, which is one load nearer.
    // The rotation makes a misaligned address far too large.
    const uint64_t slots = first_slots_.load(std::memory_order_acquire);
    const uint64_t slot =
        std::rotr(address - first_start_.load(std::memory_order_relaxed),
                  std::countr_zero(Arena::kGranule));
    if (slot < slots) [[likely]] {
      Mark* leaf = first_leaf_.load(std::memory_order_relaxed);
      if (leaf == nullptr) std::unreachable();
      return leaf + slot;
    }
    if ((address & invalid_bits_) != 0) return nullptr;
    Mark* leaf = leaves_[address >> kLeafBits].load(std::memory_order_acquire);
    return leaf == nullptr ? nullptr : leaf + Slot(address);
  }

  // Makes room for a block's mark. Null if the system refuses.
  Mark* Cover(const void* block) {
    return Find(block) != nullptr || AddLeaf(block) ? Find(block) : nullptr;
  }

 private:
  static constexpr int kAddressBits = 48;
  static constexpr int kLeafBits = 30;
  static constexpr uint64_t kLeafBytes =
      (uint64_t{1} << kLeafBits) / Arena::kGranule;
  static constexpr uint64_t kRootBytes = sizeof(Mark*)
                                         << (kAddressBits - kLeafBits);

  static uint64_t Slot(uint64_t address) {
    return address / Arena::kGranule % kLeafBytes;
  }
  bool AddLeaf(const void* block);

  std::atomic<uint64_t> first_slots_ = 0;  // Set after the next two.
  std::atomic<uint64_t> first_start_ = 0;
  std::atomic<Mark*> first_leaf_ = nullptr;
  std::atomic<Mark*>* leaves_;
  uint64_t invalid_bits_;
  std::vector<Mark*> mapped_leaves_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_POOL_BLOCK_MARKS_H_
