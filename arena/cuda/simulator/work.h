// What a kernel or a copy does on the simulated driver.

#ifndef TENSORSTOW_ARENA_CUDA_SIMULATOR_WORK_H_
#define TENSORSTOW_ARENA_CUDA_SIMULATOR_WORK_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "tensorstow/arena/range_index.h"

namespace tensorstow::simulator {

// Gives the bytes from an address to the end of the mapping that it lies in,
// or none if it lies in none.
using Bytes = absl::FunctionRef<std::span<std::byte>(uint64_t address)>;

struct Work {
  std::vector<Range> reads;
  std::vector<Range> writes;
  // Runs when the stream gets there. May be empty.
  std::function<void(Bytes)> effect;
};

}  // namespace tensorstow::simulator

#endif  // TENSORSTOW_ARENA_CUDA_SIMULATOR_WORK_H_
