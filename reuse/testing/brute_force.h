// The problem's definition, executed literally: an oracle for tiny problems.

#ifndef TENSORSTOW_REUSE_TESTING_BRUTE_FORCE_H_
#define TENSORSTOW_REUSE_TESTING_BRUTE_FORCE_H_

#include <cstdint>
#include <optional>
#include <span>

#include "tensorstow/reuse/problem.h"

namespace tensorstow {

// Compares every pair of buffers at every moment.
bool IsValidByBruteForce(const Problem& problem,
                         std::span<const int64_t> offsets);

// Tries every offset for every buffer. Empty if no arena up to `most` will do.
std::optional<int64_t> SmallestArenaByBruteForce(const Problem& problem,
                                                 int64_t most);

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_TESTING_BRUTE_FORCE_H_
