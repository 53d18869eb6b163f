// The C API's planning options, as the solver takes them.

#ifndef TENSORSTOW_RUNTIME_C_SOLVE_OPTIONS_H_
#define TENSORSTOW_RUNTIME_C_SOLVE_OPTIONS_H_

#include "absl/status/statusor.h"
#include "tensorstow/reuse/solver.h"
#include "tensorstow/runtime/c/plan.h"

namespace tensorstow::c_api {

// Null gives the defaults.
absl::StatusOr<SolveOptions> ToSolveOptions(const ts_plan_options* options);

}  // namespace tensorstow::c_api

#endif  // TENSORSTOW_RUNTIME_C_SOLVE_OPTIONS_H_
