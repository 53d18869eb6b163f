// Holding an object without writing to anything that other readers share.

#ifndef TENSORSTOW_LAZY_ARRAY_PIN_H_
#define TENSORSTOW_LAZY_ARRAY_PIN_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "tensorstow/lazy_array/asymmetric_fence.h"

namespace tensorstow {

// An object that lives until its last count and its last Pin are gone.
struct Pinnable {
  std::shared_ptr<void> value;
  std::atomic<int64_t> count = 1;
};

// A hazard pointer that turns into a reference count when it must. A reader
// names the object in a record of its own thread. Whoever retires the object
// finds those records, and leaves each a count to drop.
//
// One Pin is thread-compatible, and may move to another thread.
class Pin {
 public:
  Pin() = default;
  Pin(const Pin& other) : object_(other.object_) {
    if (object_ != nullptr)
      object_->count.fetch_add(1, std::memory_order_relaxed);
  }
  Pin(Pin&& other) noexcept
      : object_(std::exchange(other.object_, nullptr)),
        record_(std::exchange(other.record_, nullptr)) {}
  Pin& operator=(Pin other) noexcept {
    std::swap(object_, other.object_);
    std::swap(record_, other.record_);
    return *this;
  }
  ~Pin() {
    if (record_ != nullptr) [[likely]] {
      Release(*record_);
    } else if (object_ != nullptr) {
      Drop(object_);
    }
  }

  // Pins what `source` points to, if anything. Takes no lock, except the first
  // time on each thread.
  static Pin Load(const std::atomic<Pinnable*>& source) {
    Pinnable* object = source.load(std::memory_order_acquire);
    if (object == nullptr) return {};
    Record* record = first_record_;
    if (record != nullptr && !record->taken.load(std::memory_order_acquire) &&
        Protect(*record, source, object)) [[likely]] {
      return {object, record};
    }
    return LoadSlowly(source);
  }
  // Takes over one of the object's counts.
  static Pin Adopt(Pinnable* object) { return {object, nullptr}; }

  // Gives a count to each Pin of these objects, which no source may point to
  // any longer. The caller's own counts can then be dropped.
  static void Retire(std::span<const Pin> objects);

  Pinnable* get() const { return object_; }

 private:
  struct Record {
    std::atomic<Pinnable*> object = nullptr;
    std::atomic<Pinnable*> owed = nullptr;
    std::atomic<bool> taken = false;
  };
  struct Records;
  struct Registry;

  Pin(Pinnable* object, Record* record) : object_(object), record_(record) {}

  static bool Protect(Record& record, const std::atomic<Pinnable*>& source,
                      Pinnable* object) {
    record.taken.store(true, std::memory_order_relaxed);
    record.object.store(object, std::memory_order_release);
    AsymmetricFence::Light();
    if (source.load(std::memory_order_acquire) == object) [[likely]]
      return true;
    Release(record);
    return false;
  }
  static void Release(Record& record) {
    record.object.store(nullptr, std::memory_order_release);
    AsymmetricFence::Light();
    if (record.owed.load(std::memory_order_relaxed) != nullptr) [[unlikely]] {
      Settle(record);
    } else {
      record.taken.store(false, std::memory_order_release);
    }
  }
  static Pin LoadSlowly(const std::atomic<Pinnable*>& source);
  static void Settle(Record& record);
  static void Drop(Pinnable* object);
  static Registry& TheRegistry();
  static Record* ClaimRecords();

  [[gnu::tls_model(
      "initial-exec")]] static inline constinit thread_local Record*
      first_record_ = nullptr;

  Pinnable* object_ = nullptr;
  Record* record_ = nullptr;  // Null if this Pin holds a count.
};

}  // namespace tensorstow

#endif  // TENSORSTOW_LAZY_ARRAY_PIN_H_
