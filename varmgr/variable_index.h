// A hash table of variables that is read with no lock and no shared write.

#ifndef TENSORSTOW_VARMGR_VARIABLE_INDEX_H_
#define TENSORSTOW_VARMGR_VARIABLE_INDEX_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>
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
      const uint64_t version = version_.load(std::memory_order_acquire);
      const Table& table = *table_.load(std::memory_order_acquire);
      for (uint64_t at = hash;; ++at) {
        const Slot& slot = table.slots[at & table.mask];
        const uint64_t seen = slot.hash.load(std::memory_order_acquire);
        if (seen == 0) break;
        if (seen != hash) continue;
        Pin pin = Pin::Load(slot.variable);
        if (pin.get() == nullptr) continue;
        const Record* record = slot.record.load(std::memory_order_acquire);
        if (version % 2 != 0 ||
            version_.load(std::memory_order_acquire) != version) [[unlikely]] {
          record = &RecordOf(*pin.get());
        }
        if (matches(*record)) [[likely]]
          return {std::move(pin), record};
      }
      if (version_.load(std::memory_order_acquire) == version) return {};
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
    std::atomic<uint64_t> hash = 0;
    std::atomic<Pinnable*> variable = nullptr;
    // Spares a cache miss on `variable`, if no write overlaps the look-up.
    std::atomic<const Record*> record = nullptr;
  };
  struct Table {
    uint64_t mask;
    std::vector<Slot> slots;
  };

  void Fill(Slot& slot, uint64_t hash, Pinnable* variable);
  void Grow();

  std::atomic<Table*> table_ = nullptr;
  // Odd while a slot is written. An entry that moves is in its new slot before
  // the old one is overwritten, so a reader who was overtaken sees this change.
  std::atomic<uint64_t> version_ = 0;
  uint64_t size_ = 0;
  // Readers may be in any of them. Together, the old are smaller than the last.
  std::vector<std::unique_ptr<Table>> tables_;
};

}  // namespace tensorstow::varmgr

#endif  // TENSORSTOW_VARMGR_VARIABLE_INDEX_H_
