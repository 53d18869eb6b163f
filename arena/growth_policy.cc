#include "tensorstow/arena/growth_policy.h"

namespace tensorstow {

namespace {

// A size that misses twice under one peak belongs to a loop, where a move may
// only open the next round's gap. This much slack settles most training steps.
constexpr double kRepeatSlack = 0.015;
// For a loop that misses a fourth time at the very same point.
constexpr double kStuckSlack = 0.1;
// Times the square of the turnover, which is bytes moved over the peak.
constexpr double kTurnoverSlack = 0.007;
// At this turnover, moves stop until the arena holds twice the peak.
constexpr double kMaxTurnover = 4;

}  // namespace

uint64_t GrowthPolicy::NoteMiss(uint64_t request, uint64_t used) {
  const uint64_t old_peak = std::max(peak_, period_peak_);
  const uint64_t peak = std::max(old_peak, used + request);
  bool repeats = false;
  int at_same_point = 0;
  for (const Miss& miss : recent_misses_) {
    if (miss.request != request || miss.peak <= peak - peak / 256) continue;
    repeats = true;
    at_same_point +=
        std::max(miss.used, used) - std::min(miss.used, used) <= request / 256;
  }
  recent_misses_[misses_++ % recent_misses_.size()] = {request, used, peak};
  if (moved_ + request > kMaxTurnover * peak) return 2 * peak;

  const double turnover = static_cast<double>(moved_) / peak;
  double slack = kTurnoverSlack * turnover * turnover;
  if (repeats) slack += kRepeatSlack;
  const bool stuck = at_same_point >= 3 && peak - old_peak <= peak / 4096;
  // A model's layers look like a loop too, and that one soon ends.
  if (stuck && (!cheap_moves_ || turnover >= 1)) slack += kStuckSlack;
  return peak + static_cast<uint64_t>(slack * peak);
}

uint64_t GrowthPolicy::EndPeriod(uint64_t used, uint64_t committed) {
  std::shift_right(past_peaks_.begin(), past_peaks_.end(), 1);
  past_peaks_[0] = period_peak_;
  peak_ = std::max(peak_, period_peak_);
  period_peak_ = used;
  const uint64_t recent = std::ranges::max(past_peaks_);
  if (recent <= used) {
    Reset(used);
    return used;
  }
  // A small dip is not worth unsettling a layout that needs no more moves.
  if (recent >= peak_ - peak_ / 16) return committed;
  const double share = static_cast<double>(recent) / peak_;
  peak_ = recent;
  moved_ *= share * share;
  recent_misses_ = {};
  return committed * share;
}

void GrowthPolicy::Reset(uint64_t used) {
  period_peak_ = peak_ = used;
  past_peaks_.fill(used);
  moved_ = 0;
  recent_misses_ = {};
}

}  // namespace tensorstow
