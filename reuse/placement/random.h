// Random numbers that are the same under every standard library, which the
// standard distributions are not.

#ifndef TENSORSTOW_REUSE_PLACEMENT_RANDOM_H_
#define TENSORSTOW_REUSE_PLACEMENT_RANDOM_H_

#include <cstdint>
#include <random>

namespace tensorstow::placement {

class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  uint64_t Seed() { return engine_(); }
  // In [0, bound).
  int Below(int bound) { return static_cast<int>(engine_() % bound); }
  // In [0, 1).
  double Fraction() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }

 private:
  std::mt19937_64 engine_;
};

}  // namespace tensorstow::placement

#endif  // TENSORSTOW_REUSE_PLACEMENT_RANDOM_H_
