#include "tensorstow/pool/block_marks.h"

#include <sys/mman.h>

namespace tensorstow {

namespace {

void* MapZeros(uint64_t bytes) {
  void* table = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (table == MAP_FAILED) return nullptr;
  madvise(table, bytes, MADV_NOHUGEPAGE);
  return table;
}

// Stands in for a root that the system refused. Only null is looked up in it.
std::atomic<BlockMarks::Mark*> no_leaves = nullptr;

}  // namespace

BlockMarks::BlockMarks()
    : leaves_(static_cast<std::atomic<Mark*>*>(MapZeros(kRootBytes))),
      invalid_bits_(~uint64_t{0} << kAddressBits | (Arena::kGranule - 1)) {
  if (leaves_ != nullptr) return;
  leaves_ = &no_leaves;
  invalid_bits_ = ~uint64_t{0};
}

BlockMarks::~BlockMarks() {
  for (Mark* leaf : mapped_leaves_) munmap(leaf, kLeafBytes);
  if (leaves_ != &no_leaves) munmap(leaves_, kRootBytes);
}

bool BlockMarks::AddLeaf(const void* block) {
  const uint64_t address = ToAddress(block);
  if ((address & invalid_bits_) != 0) return false;
  auto* leaf = static_cast<Mark*>(MapZeros(kLeafBytes));
  if (leaf == nullptr) return false;
  if (mapped_leaves_.empty()) {
    first_start_ = address >> kLeafBits << kLeafBits;
    first_leaf_ = leaf;
    first_slots_ = kLeafBytes;
  }
  mapped_leaves_.push_back(leaf);
  leaves_[address >> kLeafBits].store(leaf, std::memory_order_release);
  return true;
}

}  // namespace tensorstow
