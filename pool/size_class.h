// The sizes that thread caches hold.

#ifndef TENSORSTOW_POOL_SIZE_CLASS_H_
#define TENSORSTOW_POOL_SIZE_CLASS_H_

#include <array>
#include <bit>
#include <cstdint>

#include "tensorstow/arena/arena.h"

namespace tensorstow {

// Multiples of 64 up to 2 KiB, then 16 to each doubling, so that rounding adds
// at most 6.25% to larger blocks. Class 0 is none.
inline constexpr auto kClassOfLastGranule = [] {
  std::array<uint8_t, Arena::kMaxSmall / Arena::kGranule> classes = {};
  for (unsigned granule = 0; granule < classes.size(); ++granule) {
    const int shift = std::bit_width(granule | 16) - 5;
    classes[granule] = shift * 16 + (granule >> shift) + 1;
  }
  return classes;
}();

// `size` is from 1 to Arena::kMaxSmall.
constexpr unsigned SizeClassOf(uint64_t size) {
  return kClassOfLastGranule[(size - 1) / Arena::kGranule];
}

inline constexpr unsigned kSizeClasses = SizeClassOf(Arena::kMaxSmall) + 1;
// In place of a block's class while a cache holds it.
inline constexpr unsigned kCachedClass = kSizeClasses;

inline constexpr auto kClassBytes = [] {
  std::array<uint32_t, kSizeClasses + 1> bytes = {};
  for (uint32_t size = Arena::kGranule; size <= Arena::kMaxSmall;
       size += Arena::kGranule) {
    bytes[SizeClassOf(size)] = size;
  }
  return bytes;
}();

}  // namespace tensorstow

#endif  // TENSORSTOW_POOL_SIZE_CLASS_H_
