// How much memory an arena may hold before it reuses free pages instead.

#ifndef TENSORSTOW_ARENA_GROWTH_POLICY_H_
#define TENSORSTOW_ARENA_GROWTH_POLICY_H_

#include <algorithm>
#include <array>
#include <cstdint>

namespace tensorstow {

// Holding little needs page moves, and moves take time. The policy starts with
// no slack over the peak of used bytes, and adds some when a request misses
// again and as moves add up, so that they stop. Thread-compatible.
class GrowthPolicy {
 public:
  // Demand is remembered for this many periods.
  static constexpr int kPeriods = 4;

  explicit GrowthPolicy(bool cheap_moves) : cheap_moves_(cheap_moves) {}

  void NoteUsed(uint64_t used) { period_peak_ = std::max(period_peak_, used); }
  void NoteMoved(uint64_t bytes) { moved_ += bytes; }

  // Notes that no committed range fits `request` while `used` bytes are in use,
  // and returns the bytes that may be committed in all.
  uint64_t NoteMiss(uint64_t request, uint64_t used);

  // Ends a period, and returns how many of the committed bytes the remembered
  // periods' demand justifies.
  uint64_t EndPeriod(uint64_t used, uint64_t committed);

  // Forgets past demand, once the memory that served it has gone back.
  void Reset(uint64_t used);

 private:
  struct Miss {
    uint64_t request = 0;
    uint64_t used = 0;
    uint64_t peak = 0;
  };

  const bool cheap_moves_;
  uint64_t period_peak_ = 0;
  std::array<uint64_t, kPeriods> past_peaks_ = {};
  uint64_t peak_ = 0;  // The demand that the committed bytes were sized for.
  uint64_t moved_ = 0;
  std::array<Miss, 256> recent_misses_ = {};
  uint64_t misses_ = 0;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_ARENA_GROWTH_POLICY_H_
