// LazyArray under the stress harness: a block is a held element's bytes.

#ifndef TENSORSTOW_LAZY_ARRAY_LAZY_ARRAY_SUBJECT_H_
#define TENSORSTOW_LAZY_ARRAY_LAZY_ARRAY_SUBJECT_H_

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/status/status_macros.h"
#include "tensorstow/fuzz/stress.h"
#include "tensorstow/lazy_array/lazy_array.h"

namespace tensorstow {

// Slots are erased and cleared at any time, so only a Ref keeps a block alive.
// Blocks have no alignment.
class LazyArraySubject : public StressSubject {
 public:
  explicit LazyArraySubject(Faults& faults) : faults_(faults) {}

  absl::StatusOr<void*> Allocate(size_t size, size_t) override {
    const int64_t index = IndexOf(next_++);
    auto ref = array_.GetOrCreate(
        index, [&]() -> absl::StatusOr<std::unique_ptr<Element>> {
          if (faults_.Next()) return absl::ResourceExhaustedError("injected");
          return std::make_unique<Element>(*this, index, size);
        });
    if (!ref.ok()) return absl::ResourceExhaustedError(ref.status().message());
    if (Ref found = array_.Find(index)) *ref = std::move(found);
    void* block = (*ref)->bytes.data();
    const std::lock_guard lock(mutex_);
    held_[block] = *std::move(ref);
    return block;
  }
  absl::Status Free(void* block, size_t) override {
    std::unique_lock lock(mutex_);
    const auto entry = held_.extract(block);
    lock.unlock();
    if (ToggleErase()) array_.Erase(entry.mapped()->index);
    return absl::OkStatus();
  }
  absl::StatusOr<void*> Resize(void* block, size_t old_size, size_t size,
                               size_t) override {
    ABSL_ASSIGN_OR_RETURN(void* moved, Allocate(size, 1));
    std::memcpy(moved, block, std::min(size, old_size));
    ABSL_RETURN_IF_ERROR(Free(block, old_size));
    return moved;
  }
  absl::Status Disturb(Program& program) override {
    if (program.Below(4) == 0) array_.Clear();
    Contend(program);
    if (overlapped_) return absl::InternalError("a slot had two factories");
    int64_t previous = -1;
    bool right = true;
    array_.ForEach([&](int64_t index, const Element& element) {
      right &= std::exchange(previous, index) < index && element.index == index;
    });
    return right ? absl::OkStatus() : absl::InternalError("a visit went wrong");
  }
  absl::Status CheckEmpty() override {
    array_.Clear();
    return alive_ == 0 ? absl::OkStatus()
                       : absl::InternalError("elements leaked");
  }

 private:
  struct Element {
    Element(LazyArraySubject& subject, int64_t slot, size_t size)
        : owner(subject), index(slot), bytes(size) {
      ++owner.alive_;
    }
    ~Element() {
      owner.array_.Find(index + 1);
      --owner.alive_;
    }

    LazyArraySubject& owner;
    int64_t index;
    std::vector<char> bytes;
  };
  using Ref = LazyArray<Element>::Ref;

  // Threads race to fill a few slots, with factories that ask for those slots
  // in turn. Any call may be refused, but none may hang.
  void Contend(Program& program) {
    const size_t slot = program.Below(filling_.size());
    if (program.Below(2) == 0) contended_.Erase(slot);
    if (program.Below(16) == 0) contended_.Clear();
    const auto factory = [&] {
      if (filling_[slot].exchange(true)) overlapped_ = true;
      std::this_thread::yield();
      if (program.Below(2) == 1) Contend(program);
      filling_[slot] = false;
      return faults_.Next() ? nullptr : std::make_unique<int>();
    };
    contended_.GetOrCreate(slot, factory).IgnoreError();
  }

  // Distinct, and spread over trees of several heights.
  static int64_t IndexOf(int64_t n) { return n << (n % 3 * 20); }
  bool ToggleErase() { return frees_++ % 2 == 0; }

  Faults& faults_;
  std::atomic<int64_t> next_ = 0;
  std::atomic<int64_t> frees_ = 0;
  std::atomic<int64_t> alive_ = 0;
  LazyArray<Element> array_;
  LazyArray<int> contended_;
  std::array<std::atomic<bool>, 3> filling_ = {};
  std::atomic<bool> overlapped_ = false;
  std::mutex mutex_;
  std::map<void*, Ref> held_;
};

inline constexpr StressOptions kLazyArrayStress = {.max_size_bits = 8,
                                                   .max_alignment_bits = 0};

}  // namespace tensorstow

#endif  // TENSORSTOW_LAZY_ARRAY_LAZY_ARRAY_SUBJECT_H_
