// Rounding to a unit that need not be a power of two.

#ifndef TENSORSTOW_BASE_ROUNDING_H_
#define TENSORSTOW_BASE_ROUNDING_H_

#include <cstdint>

namespace tensorstow {

// `count` is not negative, `unit` is positive, and their sum fits.
constexpr int64_t CeilDiv(int64_t count, int64_t unit) {
  return (count + unit - 1) / unit;
}
constexpr int64_t RoundUp(int64_t count, int64_t unit) {
  return CeilDiv(count, unit) * unit;
}

}  // namespace tensorstow

#endif  // TENSORSTOW_BASE_ROUNDING_H_
