// The argument of the Pattern kernel, for the host and the device.

#ifndef TENSORSTOW_POOL_CUDA_TESTING_PATTERN_H_
#define TENSORSTOW_POOL_CUDA_TESTING_PATTERN_H_

namespace tensorstow {

using PatternWord = __UINT64_TYPE__;

// Word i holds seed + i.
struct PatternCall {
  PatternWord* words;
  PatternWord count;
  PatternWord seed;
  PatternWord delay_cycles;  // Spent before the first access.
  // Null to write the pattern. Otherwise it is checked, and a wrong word sets
  // this.
  PatternWord* mismatch;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_POOL_CUDA_TESTING_PATTERN_H_
