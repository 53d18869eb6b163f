// LazyArray without its element type.

#ifndef TENSORSTOW_LAZY_ARRAY_SLOT_TABLE_H_
#define TENSORSTOW_LAZY_ARRAY_SLOT_TABLE_H_

#include <array>
#include <atomic>
#include <bit>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "tensorstow/lazy_array/pin.h"

namespace tensorstow {

// Slots are the leaves of radix trees, one for each length of index, so a low
// index is one load away and a huge one costs one path. Thread-safe.
class SlotTable {
 public:
  using Factory = absl::FunctionRef<absl::StatusOr<std::shared_ptr<void>>()>;

  SlotTable() = default;
  SlotTable(const SlotTable&) = delete;
  SlotTable& operator=(const SlotTable&) = delete;
  ~SlotTable() { Clear(); }

  Pin Find(uint64_t index) const {
    const Slot* slot = SlotAt(index);
    return slot == nullptr ? Pin() : Pin::Load(*slot);
  }
  absl::StatusOr<Pin> Create(int64_t index, Factory factory);
  bool Erase(uint64_t index);
  void Visit(absl::FunctionRef<void(int64_t, Pinnable&)> visit) const;
  void Clear();
  size_t size() const;

 private:
  static constexpr int kDigitBits = 6;
  static constexpr uint64_t kFanOut = 1 << kDigitBits;
  static constexpr int kHeights = 11;

  using Slot = std::atomic<Pinnable*>;
  using Leaf = std::array<Slot, kFanOut>;
  using Link = std::atomic<void*>;  // To a Leaf at height 1, or else a Branch.
  using Branch = std::array<Link, kFanOut>;

  struct Creation {
    std::thread::id thread;
    bool cancelled = false;
  };

  static int HeightOf(uint64_t index) {
    return (std::bit_width(index) - 1) / kDigitBits;
  }
  static uint64_t Digit(uint64_t index, int height) {
    return (index >> (height * kDigitBits)) % kFanOut;
  }
  Slot* SlotAt(uint64_t index) const {
    if (index < kFanOut) [[likely]]
      return &low_[index];
    int height = HeightOf(index);
    void* node = roots_[height].load(std::memory_order_acquire);
    for (; node != nullptr && height > 0; --height) {
      node = (*static_cast<Branch*>(node))[Digit(index, height)].load(
          std::memory_order_acquire);
    }
    return node == nullptr ? nullptr
                           : &(*static_cast<Leaf*>(node))[Digit(index, 0)];
  }
  void VisitSlots(absl::FunctionRef<void(int64_t, Slot&)> visit) const;
  static void VisitTree(void* node, int height, uint64_t prefix,
                        absl::FunctionRef<void(int64_t, Slot&)> visit);

  // These need the mutex.
  Slot& MakeSlot(uint64_t index);
  bool WouldDeadlock(int64_t index) const;

  mutable Leaf low_ = {};
  std::array<Link, kHeights> roots_ = {};

  // Never held while a factory, a visitor or a destructor runs.
  alignas(64) mutable std::mutex mutex_;
  std::condition_variable created_;
  // Not atomic, so that TSan sees any change to a slot that lacks the mutex.
  size_t size_ = 0;
  int clears_ = 0;  // In progress.
  absl::flat_hash_map<int64_t, Creation> creations_;
  absl::flat_hash_map<std::thread::id, int64_t, std::hash<std::thread::id>>
      awaited_;
  // Readers may be anywhere in the trees, so nodes last as long as the table.
  std::vector<std::unique_ptr<Leaf>> leaves_;
  std::vector<std::unique_ptr<Branch>> branches_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_LAZY_ARRAY_SLOT_TABLE_H_
