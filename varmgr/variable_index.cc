#include "tensorstow/varmgr/variable_index.h"

namespace tensorstow::varmgr {

void VariableIndex::Set(uint64_t hash, const Variable& variable,
                        absl::FunctionRef<bool(const Record&)> matches) {
  if (2 * size_ > table_.load()->mask) Grow();
  hash |= kFilled;
  Table& table = *table_;
  for (uint64_t at = hash;; ++at) {
    Slot& slot = table.slots[at & table.mask];
    const bool empty = slot.hash == 0;
    if (empty || (slot.hash == hash && matches(RecordOf(*slot.variable)))) {
      size_ += empty;
      return Fill(slot, hash, variable.pin().get());
    }
  }
}

void VariableIndex::Erase(uint64_t hash, const Variable& variable) {
  auto& [mask, slots] = *table_;
  uint64_t hole = hash & mask;
  for (; slots[hole].variable != variable.pin().get();
       hole = (hole + 1) & mask) {
    if (slots[hole].hash == 0) return;
  }
  for (uint64_t at = (hole + 1) & mask; slots[at].hash != 0;
       at = (at + 1) & mask) {
    const bool probes_past_hole =
        ((at - slots[at].hash) & mask) >= ((at - hole) & mask);
    if (!probes_past_hole) continue;
    Fill(slots[hole], slots[at].hash, slots[at].variable);
    hole = at;
  }
  Fill(slots[hole], 0, nullptr);
  --size_;
}

void VariableIndex::Fill(Slot& slot, uint64_t hash, Pinnable* variable) {
  constexpr auto kRelease = std::memory_order_release;
  const uint64_t version = version_.load(std::memory_order_relaxed);
  version_.store(version + 1, kRelease);
  slot.record.store(variable == nullptr ? nullptr : &RecordOf(*variable),
                    kRelease);
  slot.variable.store(variable, kRelease);
  slot.hash.store(hash, kRelease);
  version_.store(version + 2, kRelease);
}

void VariableIndex::Grow() {
  Table* old = table_;
  const uint64_t count = old == nullptr ? 16 : 2 * old->slots.size();
  Table& table = *tables_.emplace_back(
      std::make_unique<Table>(count - 1, std::vector<Slot>(count)));
  if (old == nullptr) return table_.store(&table);
  for (const Slot& slot : old->slots) {
    if (slot.hash == 0) continue;
    uint64_t at = slot.hash;
    while (table.slots[at & table.mask].hash != 0) ++at;
    Fill(table.slots[at & table.mask], slot.hash, slot.variable);
  }
  table_ = &table;
  for (Slot& slot : old->slots) Fill(slot, 0, nullptr);
}

}  // namespace tensorstow::varmgr
