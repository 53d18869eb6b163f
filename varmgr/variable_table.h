// A session's variables: who owns them, and the indexes that find them.

#ifndef TENSORSTOW_VARMGR_VARIABLE_TABLE_H_
#define TENSORSTOW_VARMGR_VARIABLE_TABLE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/hash/hash.h"
#include "tensorstow/lazy_array/pin.h"
#include "tensorstow/varmgr/descriptor.h"
#include "tensorstow/varmgr/graph_records.h"
#include "tensorstow/varmgr/variable.h"
#include "tensorstow/varmgr/variable_index.h"

namespace tensorstow::varmgr {

// Records that have left the table. They go when this does, which should be
// with no lock held: their memory is freed, and their owners run.
class Garbage {
 public:
  Garbage() = default;
  Garbage(const Garbage&) = delete;
  Garbage& operator=(const Garbage&) = delete;
  ~Garbage() { Pin::Retire(pins_); }

  void Add(const Variable& variable) { pins_.push_back(variable.pin()); }

 private:
  std::vector<Pin> pins_;
};

// The three look-ups are thread-safe. The rest need the session's lock.
class VariableTable {
 public:
  using Copies = absl::InlinedVector<Variable, 1>;  // The last is current.
  struct Entry {
    Copies copies;
    VariableHistory history;
    std::optional<std::string> derived_from;
  };

  Variable Find(std::string_view name) const {
    return current_.Find(absl::HashOf(name), [&](const Record& record) {
      return record.name() == name;
    });
  }
  Variable Find(std::string_view name, const Descriptor& stored) const;
  Variable Locate(uint64_t logical_address) const;

  // Null if the name has no copy.
  Entry* EntryOf(std::string_view name);
  Copies CopiesOf(std::string_view name);
  std::vector<Variable> List(bool every_copy) const;

  // Makes these the name's copies. A look-up meanwhile finds the old or the
  // new.
  void Set(std::string_view name, const Copies& copies, Garbage& garbage);

 private:
  absl::flat_hash_map<std::string, Entry> entries_;
  VariableIndex current_, by_form_, by_address_;
};

}  // namespace tensorstow::varmgr

#endif  // TENSORSTOW_VARMGR_VARIABLE_TABLE_H_
