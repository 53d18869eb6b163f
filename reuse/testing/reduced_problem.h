// A problem beside its model, so that a strategy's offsets can be verified.

#ifndef TENSORSTOW_REUSE_TESTING_REDUCED_PROBLEM_H_
#define TENSORSTOW_REUSE_TESTING_REDUCED_PROBLEM_H_

#include <cstdint>
#include <optional>

#include "tensorstow/reuse/placement/reduction.h"
#include "tensorstow/reuse/problem.h"
#include "tensorstow/reuse/testing/problems.h"

namespace tensorstow::placement {

class ReducedProblem {
 public:
  // Empty if the problem contradicts itself.
  static std::optional<ReducedProblem> From(const Problem& problem);
  // With every kind of constraint, and no contradiction.
  static ReducedProblem Random(uint64_t seed, const ProblemShape& shape);

  const Problem& problem() const { return problem_; }
  const Model& model() const { return reduction_.model; }
  std::vector<int64_t> BufferOffsets(const Offsets& offsets) const {
    return MemberOffsets(reduction_.members, offsets);
  }
  // The arena's bytes. Fails the running test if the plan is invalid.
  int64_t Verified(const Offsets& offsets) const;

 private:
  Problem problem_;
  Reduction reduction_;
};

}  // namespace tensorstow::placement

#endif  // TENSORSTOW_REUSE_TESTING_REDUCED_PROBLEM_H_
