// A hash table of variables that is read with no lock and no shared write.

#ifndef TENSORSTOW_VARMGR_VARIABLE_INDEX_H_
#define TENSORSTOW_VARMGR_VARIABLE_INDEX_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "tensorstow/lazy_array/pin.h"
#include "tensorstow/varmgr/variable.h"

namespace tensorstow::varmgr {

// One writer at a time, and any number of readers, who never wait for it. It
// owns no variable: the writer keeps each alive while it is here, and calls
// Pin::Retire once it is in no index.
class VariableIndex {
 public:
  VariableIndex() { Grow(); }

  template <typename Predicate>
  Variable Find(uint64_t hash, Predicate matches) const {
    hash |= kFilled;
    while (true) {
      const uint64_t moves = moves_.load(std::memory_order_acquire);
      const Table& table = *table_.load(std::memory_order_acquire);
      for (uint64_t at = hash;; ++at) {
        const Slot& slot = table.slots[at & table.mask];
        const uint64_t seen = slot.hash.load(std::memory_order_acquire);
        if (seen == hash) [[likely]] {
          const char* hint = slot.hint.load(std::memory_order_relaxed);
          __builtin_prefetch(hint);
          __builtin_prefetch(hint + 64);
          Variable found(Pin::Load(slot.variable));
          if (found && matches(found.record())) [[likely]]
            return found;
        } else if (seen == 0) {
          break;
        }
      }
      if (moves_.load(std::memory_order_acquire) == moves) return {};
    }
  }

  // Takes the place of the one that matches, if any, in one step.
  void Set(uint64_t hash, const Variable& variable,
           absl::FunctionRef<bool(const Record&)> matches);
  // Does nothing if that very record is not here.
  void Erase(uint64_t hash, const Variable& variable);

 private:
  static constexpr uint64_t kFilled = uint64_t{1} << 63;

  struct Slot {
    void Fill(uint64_t new_hash, Pinnable* new_variable) {
      if (new_variable != nullptr) {
        hint.store(static_cast<const char*>(new_variable->value.get()),
                   std::memory_order_relaxed);
      }
      variable.store(new_variable, std::memory_order_release);
      hash.store(new_hash, std::memory_order_release);
    }

    std::atomic<uint64_t> hash = 0;
    std::atomic<Pinnable*> variable = nullptr;
    // The record, only for prefetching: its cache miss then overlaps the pin's.
    std::atomic<const char*> hint = nullptr;
  };
  struct Table {
    uint64_t mask;
    std::vector<Slot> slots;
  };

  void Grow();

  std::atomic<Table*> table_ = nullptr;
  // Rises after an entry is copied and before its old slot is overwritten, so
  // that a reader who was overtaken looks again.
  std::atomic<uint64_t> moves_ = 0;
  uint64_t size_ = 0;
  // Readers may be in any of them. Together, the old are smaller than the last.
  std::vector<std::unique_ptr<Table>> tables_;
};

}  // namespace tensorstow::varmgr

#endif  // TENSORSTOW_VARMGR_VARIABLE_INDEX_H_
