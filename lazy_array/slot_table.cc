#include "tensorstow/lazy_array/slot_table.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace tensorstow {

absl::StatusOr<Pin> SlotTable::Create(int64_t index, Factory factory) {
  if (index < 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("index ", index, " is negative"));
  }
  const std::thread::id self = std::this_thread::get_id();
  {
    std::unique_lock lock(mutex_);
    while (clears_ == 0 && creations_.contains(index)) {
      if (WouldDeadlock(index)) {
        return absl::FailedPreconditionError(
            absl::StrCat("the factory of slot ", index, " needs that slot"));
      }
      awaited_[self] = index;
      created_.wait(lock);
      awaited_.erase(self);
    }
    if (clears_ != 0)
      return absl::UnavailableError("the array is being cleared");
    // The slot's own count cannot go while the mutex is held.
    if (const Slot* slot = SlotAt(index); slot != nullptr && *slot != nullptr) {
      ++slot->load()->count;
      return Pin::Adopt(*slot);
    }
    creations_[index] = {self};
  }

  // Declared first, so that an element that is not kept dies last, unlocked.
  Pin pin;
  const absl::Cleanup finish = [&] {
    const std::lock_guard lock(mutex_);
    creations_.erase(index);
    created_.notify_all();
  };
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<void> value, factory());
  if (value == nullptr) {
    return absl::InternalError(
        absl::StrCat("the factory of slot ", index, " gave null"));
  }
  pin = Pin::Adopt(new Pinnable{std::move(value)});
  const std::lock_guard lock(mutex_);
  if (creations_[index].cancelled) {
    return absl::UnavailableError(
        "the array was cleared while the factory ran");
  }
  Slot& slot = MakeSlot(index);
  ++pin.get()->count;
  slot.store(pin.get(), std::memory_order_release);
  ++size_;
  return pin;
}

// Follows who waits for whom, from the slot's creator.
bool SlotTable::WouldDeadlock(int64_t index) const {
  for (auto creation = creations_.find(index); creation != creations_.end();) {
    if (creation->second.thread == std::this_thread::get_id()) return true;
    const auto next = awaited_.find(creation->second.thread);
    if (next == awaited_.end()) break;
    creation = creations_.find(next->second);
  }
  return false;
}

SlotTable::Slot& SlotTable::MakeSlot(uint64_t index) {
  if (index < kFanOut) return low_[index];
  int height = HeightOf(index);
  Link* link = &roots_[height];
  for (; height > 0; --height) {
    if (*link == nullptr)
      *link = branches_.emplace_back(std::make_unique<Branch>()).get();
    link = &(*static_cast<Branch*>(link->load()))[Digit(index, height)];
  }
  if (*link == nullptr)
    *link = leaves_.emplace_back(std::make_unique<Leaf>()).get();
  return *SlotAt(index);
}

bool SlotTable::Erase(uint64_t index) {
  Pin erased;
  {
    const std::lock_guard lock(mutex_);
    Slot* slot = SlotAt(index);
    if (slot == nullptr || *slot == nullptr) return false;
    erased = Pin::Adopt(slot->exchange(nullptr));
    --size_;
  }
  Pin::Retire({&erased, 1});
  return true;
}

void SlotTable::Clear() {
  std::vector<Pin> erased;
  {
    const std::lock_guard lock(mutex_);
    erased.reserve(size_);
    VisitSlots([&](int64_t, Slot& slot) {
      if (slot != nullptr) erased.push_back(Pin::Adopt(slot.exchange(nullptr)));
    });
    size_ = 0;
    ++clears_;
    for (auto& [index, creation] : creations_) creation.cancelled = true;
    created_.notify_all();
  }
  Pin::Retire(erased);
  for (Pin& pin : erased) pin = Pin();
  const std::lock_guard lock(mutex_);
  --clears_;
}

size_t SlotTable::size() const {
  const std::lock_guard lock(mutex_);
  return size_;
}

void SlotTable::Visit(absl::FunctionRef<void(int64_t, Pinnable&)> visit) const {
  VisitSlots([&](int64_t index, Slot& slot) {
    if (const Pin pin = Pin::Load(slot); pin.get() != nullptr)
      visit(index, *pin.get());
  });
}

void SlotTable::VisitSlots(
    absl::FunctionRef<void(int64_t, Slot&)> visit) const {
  VisitTree(&low_, 0, 0, visit);
  for (int height = 1; height < kHeights; ++height) {
    VisitTree(roots_[height], height, 0, visit);
  }
}

void SlotTable::VisitTree(void* node, int height, uint64_t prefix,
                          absl::FunctionRef<void(int64_t, Slot&)> visit) {
  if (node == nullptr) return;
  for (uint64_t digit = 0; digit < kFanOut; ++digit) {
    const uint64_t index = prefix * kFanOut + digit;
    if (height == 0) {
      visit(index, (*static_cast<Leaf*>(node))[digit]);
    } else {
      VisitTree((*static_cast<Branch*>(node))[digit], height - 1, index, visit);
    }
  }
}

}  // namespace tensorstow
