// A concurrent array whose slots are created on first use.
//
//   LazyArray<Device> devices;
//   ABSL_ASSIGN_OR_RETURN(auto device, devices.GetOrCreate(id, [&] {
//     return std::make_unique<Device>(id);
//   }));
//   device->Launch(kernel);

#ifndef TENSORSTOW_LAZY_ARRAY_LAZY_ARRAY_H_
#define TENSORSTOW_LAZY_ARRAY_LAZY_ARRAY_H_

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "tensorstow/lazy_array/pin.h"
#include "tensorstow/lazy_array/slot_table.h"

namespace tensorstow {

// Thread-safe. Reading a filled slot takes no lock and writes to nothing that
// other threads share. Factories, visitors and destructors run with no lock
// held, and may call back in. Erasing costs a few microseconds.
template <typename T>
class LazyArray {
 public:
  // Shares ownership of an element, which it keeps alive through Erase, Clear
  // and the array's end. Moving is free; a copy costs what a shared_ptr's does.
  class Ref {
   public:
    Ref() = default;

    T* get() const { return *this ? &**this : nullptr; }
    T& operator*() const { return *static_cast<T*>(pin_.get()->value.get()); }
    T* operator->() const { return &**this; }
    explicit operator bool() const { return pin_.get() != nullptr; }
    std::shared_ptr<T> Share() const {
      return *this ? std::static_pointer_cast<T>(pin_.get()->value) : nullptr;
    }

   private:
    friend LazyArray;
    explicit Ref(Pin pin) : pin_(std::move(pin)) {}

    Pin pin_;
  };

  // Empty if the slot is.
  Ref Find(int64_t index) const { return Ref(table_.Find(index)); }

  // `factory` returns a unique_ptr or shared_ptr to T, or a StatusOr of one. It
  // runs only if the slot is empty and no other factory is filling it. If it
  // fails, gives null or throws, the slot stays empty for the next caller.
  //
  // A negative index is kInvalidArgument. A factory that needs its own slot,
  // even through other threads' factories, gets kFailedPrecondition. A call
  // that overlaps a Clear may get kUnavailable, and then leaves no element
  // behind.
  template <std::invocable Factory>
  absl::StatusOr<Ref> GetOrCreate(int64_t index, Factory&& factory) {
    if (Ref found = Find(index)) [[likely]]
      return found;
    const auto untyped = [&]() -> absl::StatusOr<std::shared_ptr<void>> {
      ABSL_ASSIGN_OR_RETURN(std::shared_ptr<T> element,
                            absl::StatusOr<std::shared_ptr<T>>(factory()));
      return std::const_pointer_cast<std::remove_const_t<T>>(
          std::move(element));
    };
    ABSL_ASSIGN_OR_RETURN(Pin created, table_.Create(index, untyped));
    return Ref(std::move(created));
  }

  // False if the slot was empty.
  bool Erase(int64_t index) { return table_.Erase(index); }

  // Calls `visit(index, element)` for filled slots, in rising order.
  template <std::invocable<int64_t, T&> Visitor>
  void ForEach(Visitor&& visit) const {
    table_.Visit([&](int64_t index, Pinnable& element) {
      visit(index, *static_cast<T*>(element.value.get()));
    });
  }

  // Empties every slot, then lets go of the elements in rising order. Nothing
  // is created until every Clear in progress has returned.
  void Clear() { table_.Clear(); }

  // The number of filled slots.
  size_t size() const { return table_.size(); }

 private:
  SlotTable table_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_LAZY_ARRAY_LAZY_ARRAY_H_
