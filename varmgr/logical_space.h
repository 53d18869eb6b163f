// Hands out logical addresses, each once.

#ifndef TENSORSTOW_VARMGR_LOGICAL_SPACE_H_
#define TENSORSTOW_VARMGR_LOGICAL_SPACE_H_

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

namespace tensorstow::varmgr {

// Each power of two has a zone, divided into slots of that size. So the start
// of a variable follows from any address within it, with no search. A variable
// is smaller than its slot, so its end is not the start of another.
class LogicalSpace {
 public:
  static constexpr uint64_t kBase = uint64_t{1} << 62;

  // Whether `count` more variables of this size can have an address.
  bool HasRoom(uint64_t size, uint64_t count = 1) const {
    const int zone = ZoneFor(size);
    return zone <= kZoneBits &&
           used_[zone] + count <= uint64_t{1} << (kZoneBits - zone);
  }
  uint64_t Take(uint64_t size) {
    const uint64_t zone = ZoneFor(size);
    return kBase + (zone << kZoneBits) + (used_[zone]++ << zone);
  }
  static uint64_t SlotOf(uint64_t address) {
    const int zone = (address >> kZoneBits) % 64;
    return address >> zone << zone;
  }

 private:
  static constexpr int kZoneBits = 56;

  static int ZoneFor(uint64_t size) {
    return std::max<int>(std::bit_width(size), 8);
  }

  std::array<uint64_t, kZoneBits + 1> used_ = {};
};

}  // namespace tensorstow::varmgr

#endif  // TENSORSTOW_VARMGR_LOGICAL_SPACE_H_
