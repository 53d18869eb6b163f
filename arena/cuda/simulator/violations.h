// The rules that a program broke on the simulated driver.

#ifndef TENSORSTOW_ARENA_CUDA_SIMULATOR_VIOLATIONS_H_
#define TENSORSTOW_ARENA_CUDA_SIMULATOR_VIOLATIONS_H_

#include <cuda.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tensorstow::simulator {

class Violations {
 public:
  // Notes a broken rule, and returns `result` for the call to return.
  CUresult Add(std::string_view rule,
               CUresult result = CUDA_ERROR_INVALID_VALUE) {
    if (rules_.size() < kMaxKept) rules_.emplace_back(rule);
    return result;
  }
  std::vector<std::string> Take() { return std::exchange(rules_, {}); }

 private:
  static constexpr size_t kMaxKept = 100;

  std::vector<std::string> rules_;
};

}  // namespace tensorstow::simulator

#endif  // TENSORSTOW_ARENA_CUDA_SIMULATOR_VIOLATIONS_H_
