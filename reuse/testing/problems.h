// Generated placement problems, for tests, fuzzers and benchmarks.

#ifndef TENSORSTOW_REUSE_TESTING_PROBLEMS_H_
#define TENSORSTOW_REUSE_TESTING_PROBLEMS_H_

#include <cstdint>
#include <functional>

#include "tensorstow/reuse/problem.h"

namespace tensorstow {

// Gives a number in [lowest, highest].
using Draw = std::function<int64_t(int64_t lowest, int64_t highest)>;

Draw SeededDraw(uint64_t seed);

struct ProblemShape {
  int buffers = 5;
  int64_t times = 6;
  int64_t longest = 6;
  int64_t largest = 4;
};

// Lifetimes and sizes only.
Problem RandomIntervals(const Draw& draw, const ProblemShape& shape);

// Adds a random mix of alignments, gaps, fixed offsets, hints, claims and ties,
// which may contradict each other.
void AddConstraints(const Draw& draw, Problem& problem);

// Cuts a rectangle into about `buffers` tiles, so the best arena is `bytes`.
// Each buffer's hint is its place in the tiling.
Problem RandomTiling(const Draw& draw, int buffers, int64_t times,
                     int64_t bytes);

Problem WithoutHints(Problem problem);

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_TESTING_PROBLEMS_H_
