// What variables are charged.

#ifndef TENSORSTOW_VARMGR_LEDGER_H_
#define TENSORSTOW_VARMGR_LEDGER_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "tensorstow/arena/budget.h"
#include "tensorstow/varmgr/memory.h"

namespace tensorstow::varmgr {

// It outlives its session for as long as a handle does.
struct Ledger {
  std::shared_ptr<Budget> budget;
  std::array<std::atomic<uint64_t>, kMemoryKinds> used = {};
};

// One copy's share of the budget, which all its records hold together.
class Charge {
 public:
  Charge(std::shared_ptr<Ledger> ledger, MemoryKind kind)
      : ledger_(std::move(ledger)), kind_(kind) {}
  Charge(const Charge&) = delete;
  Charge& operator=(const Charge&) = delete;
  ~Charge() { Resize("", 0).IgnoreError(); }

  // Thread-compatible. Shrinking never fails.
  absl::Status Resize(std::string_view name, uint64_t size);
  const Ledger& ledger() const { return *ledger_; }

 private:
  const std::shared_ptr<Ledger> ledger_;
  const MemoryKind kind_;
  uint64_t bytes_ = 0;
};

}  // namespace tensorstow::varmgr

#endif  // TENSORSTOW_VARMGR_LEDGER_H_
