// A handle to one copy of a variable.

#ifndef TENSORSTOW_VARMGR_VARIABLE_H_
#define TENSORSTOW_VARMGR_VARIABLE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "tensorstow/lazy_array/pin.h"
#include "tensorstow/varmgr/descriptor.h"
#include "tensorstow/varmgr/memory.h"
#include "tensorstow/varmgr/road.h"

namespace tensorstow {

namespace varmgr {

class Charge;

// What a handle points to. It never changes once a session shows it: a variable
// that gets memory or a new form gets a new record.
struct alignas(64) Record {
  std::string_view name() const { return {spelling.data(), spelling.size()}; }

  // A look-up by name reads these two, most often in one cache line.
  void* data = nullptr;
  absl::InlinedVector<char, 64> spelling;
  uint64_t size = 0;
  uint64_t logical_address = 0;
  MemoryKind kind = MemoryKind::kHost;
  Descriptor descriptor;
  std::shared_ptr<const Road> road;
  std::shared_ptr<Charge> charge;          // Null if it is bound.
  std::shared_ptr<VariableMemory> memory;  // Null until it has memory.
  std::shared_ptr<void> block;             // Owns `data`.
};

inline const Record& RecordOf(const Pinnable& pinnable) {
  return *static_cast<const Record*>(pinnable.value.get());
}

// For messages: `variable "NAME"`, with a long name cut short.
std::string Named(std::string_view name, std::string_view what = "variable");

}  // namespace varmgr

// Keeps the bytes alive, and charged to the session's budget, after a free, a
// conversion or the session's end. What it says never changes: look the name up
// again to see a later form. Work on a device must end before the last handle.
//
// Like a shared_ptr, it may be copied and sent to any thread. Ordering reads
// and writes of the bytes is up to the caller.
class Variable {
 public:
  Variable() = default;
  explicit Variable(varmgr::Record record);
  Variable(Pin pin, const varmgr::Record* record)
      : pin_(std::move(pin)), record_(record) {}

  // The other calls need a handle that is not empty.
  explicit operator bool() const { return pin_.get() != nullptr; }

  std::string_view name() const { return record().name(); }
  // The form of the stored bytes.
  const Descriptor& descriptor() const { return record().descriptor; }
  // The user's view: the form before any conversion.
  const Descriptor& original() const {
    return road() != nullptr ? road()->from() : descriptor();
  }
  // Null unless it was converted.
  const Road* road() const { return record().road.get(); }
  // Whether the stored bytes are those of the original form.
  bool stored_as_original() const {
    return road() == nullptr || !road()->moves_data();
  }
  MemoryKind kind() const { return record().kind; }
  uint64_t size() const { return record().size; }
  uint64_t original_size() const { return *ByteSize(original()); }
  uint64_t logical_address() const { return record().logical_address; }

  // False if it is only declared.
  bool has_memory() const { return record().memory != nullptr; }
  // Null if it is only declared, or has no bytes.
  void* data() const { return record().data; }
  bool host_accessible() const {
    return has_memory() && record().memory->host_accessible();
  }

  // The whole value in its original form, to or from host memory of exactly
  // original_size() bytes.
  absl::Status Read(std::span<std::byte> to) const;
  absl::Status Write(std::span<const std::byte> from) const;
  // Any part of the stored bytes.
  absl::Status ReadStored(uint64_t offset, std::span<std::byte> to) const;
  absl::Status WriteStored(uint64_t offset,
                           std::span<const std::byte> from) const;

  // Fails unless it has memory, and that part of the stored bytes exists.
  absl::Status CheckRange(uint64_t offset, uint64_t length) const;

  // Whether both are handles to the same record.
  bool operator==(const Variable& other) const {
    return pin_.get() == other.pin_.get();
  }

  // For varmgr's own use.
  const varmgr::Record& record() const { return *record_; }
  const Pin& pin() const { return pin_; }

 private:
  Pin pin_;
  const varmgr::Record* record_ = nullptr;  // What the pin owns.
};

}  // namespace tensorstow

#endif  // TENSORSTOW_VARMGR_VARIABLE_H_
