// The choices that drive a program of operations: drawn from a seed in stress
// tests, and read from the input in fuzz targets.

#ifndef TENSORSTOW_FUZZ_PROGRAM_H_
#define TENSORSTOW_FUZZ_PROGRAM_H_

#include <cstddef>
#include <cstdint>
#include <random>
#include <span>

namespace tensorstow {

// Thread-compatible.
class Program {
 public:
  Program(uint64_t seed, int64_t steps) : random_(seed), steps_(steps) {}
  // `bytes` must outlive the program.
  explicit Program(std::span<const uint8_t> bytes)
      : bytes_(bytes), seeded_(false) {}

  // Whether to run another step.
  bool Next() { return seeded_ ? steps_-- > 0 : !bytes_.empty(); }

  // From 0 to `bound` - 1. Input that has run out gives zeros.
  uint64_t Below(uint64_t bound) {
    if (seeded_) return random_() % bound;
    uint64_t value = 0;
    for (uint64_t left = bound - 1; left != 0 && !bytes_.empty(); left >>= 8) {
      value = value << 8 | bytes_.front();
      bytes_ = bytes_.subspan(1);
    }
    return value % bound;
  }

  // From 1 to 2^max_bits, with every order of magnitude as likely.
  uint64_t Size(int max_bits) {
    return 1 + Below(uint64_t{1} << Below(max_bits + 1));
  }

 private:
  std::mt19937_64 random_;
  int64_t steps_ = 0;
  std::span<const uint8_t> bytes_;
  bool seeded_ = true;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_FUZZ_PROGRAM_H_
