#include "tensorstow/runtime/c/plan.h"

#include <algorithm>
#include <string>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "tensorstow/base/size.h"
#include "tensorstow/reuse/problem.h"
#include "tensorstow/reuse/solver.h"
#include "tensorstow/runtime/c/handles.h"
#include "tensorstow/runtime/c/solve_options.h"

namespace tensorstow::c_api {
namespace {

absl::StatusOr<Problem> ToProblem(const ts_problem& given) {
  if (given.count > kMaxBuffers) {
    return absl::InvalidArgumentError(absl::StrCat(
        "a problem has at most ", FormatCount(kMaxBuffers), " buffers"));
  }
  if (given.count != 0 && !(given.lower && given.upper && given.size)) {
    return absl::InvalidArgumentError("lower, upper or size is null");
  }
  Problem problem;
  if (given.has_capacity) problem.capacity = given.capacity;
  problem.buffers.reserve(given.count);
  for (size_t i = 0; i < given.count; ++i) {
    Buffer& buffer = problem.buffers.emplace_back(
        Buffer{std::to_string(i), given.lower[i], given.upper[i], given.size[i],
               given.alignment ? given.alignment[i] : 1});
    if (given.offset && given.offset[i] != -1) buffer.offset = given.offset[i];
  }
  return problem;
}

}  // namespace

absl::StatusOr<SolveOptions> ToSolveOptions(const ts_plan_options* options) {
  SolveOptions solve;
  if (options == nullptr) return solve;
  if (options->threads < 0) {
    return absl::InvalidArgumentError("the number of threads is negative");
  }
  if (options->has_time_limit) {
    if (!(options->time_limit_seconds >= 0)) {
      return absl::InvalidArgumentError("the time limit is not zero or more");
    }
    solve.time_limit = absl::Seconds(options->time_limit_seconds);
  }
  solve.threads = options->threads;
  solve.interrupt = FlagOf(options->interrupt);
  return solve;
}

extern "C" {

ts_status ts_interrupt_create(ts_interrupt** interrupt) {
  const auto create = [&] {
    *interrupt = new ts_interrupt;
    return absl::OkStatus();
  };
  return Call(create, interrupt);
}

void ts_interrupt_raise(ts_interrupt* interrupt) {
  if (interrupt != nullptr) interrupt->raised = true;
}

void ts_interrupt_destroy(ts_interrupt* interrupt) { delete interrupt; }

ts_status ts_plan_buffers(const ts_problem* problem,
                          const ts_plan_options* options, int64_t* offsets,
                          ts_plan_summary* summary) {
  const auto solve = [&]() -> absl::Status {
    if (offsets == nullptr && problem->count != 0) {
      return absl::InvalidArgumentError("offsets is null");
    }
    ABSL_ASSIGN_OR_RETURN(const SolveOptions how, ToSolveOptions(options));
    ABSL_ASSIGN_OR_RETURN(const Problem what, ToProblem(*problem));
    ABSL_ASSIGN_OR_RETURN(const Plan plan, Solve(what, how));
    std::ranges::copy(plan.offsets, offsets);
    *summary = {plan.arena_bytes, plan.lower_bound_bytes};
    return absl::OkStatus();
  };
  return Call(solve, problem, summary);
}

}  // extern "C"
}  // namespace tensorstow::c_api
