// Placing buffers in the C API. docs/planning.md defines the problem.

#ifndef TENSORSTOW_RUNTIME_C_PLAN_H_
#define TENSORSTOW_RUNTIME_C_PLAN_H_

#include "tensorstow/runtime/c/base.h"

// NOLINTBEGIN(modernize-use-using,readability-identifier-naming): this is C.
TS_BEGIN_C

// Ends a long call early, from another thread or a signal handler.
typedef struct ts_interrupt ts_interrupt;

TS_API ts_status ts_interrupt_create(ts_interrupt** interrupt);
TS_API void ts_interrupt_raise(ts_interrupt* interrupt);
TS_API void ts_interrupt_destroy(ts_interrupt* interrupt);

// Each array has `count` entries.
typedef struct ts_problem {
  size_t count;
  const int64_t* lower;  // A buffer is live during [lower, upper).
  const int64_t* upper;
  const int64_t* size;
  const int64_t* alignment;  // Null means 1.
  const int64_t* offset;     // Fixes those that are not -1. May be null.
  bool has_capacity;
  int64_t capacity;  // Any plan that fits it ends the search.
} ts_problem;

typedef struct ts_plan_options {
  bool has_time_limit;  // In place of the default, repeatable effort.
  double time_limit_seconds;
  int threads;                    // Zero means one for each core.
  const ts_interrupt* interrupt;  // Gives the best plan so far. May be null.
} ts_plan_options;

// The plan is optimal if the two are equal. A bound above the capacity proves
// that nothing fits.
typedef struct ts_plan_summary {
  int64_t arena_bytes;
  int64_t lower_bound_bytes;
} ts_plan_summary;

// Writes a verified plan to `offsets`, which has room for `count`. A plan over
// the capacity is no error. `options` may be null.
TS_API ts_status ts_plan_buffers(const ts_problem* problem,
                                 const ts_plan_options* options,
                                 int64_t* offsets, ts_plan_summary* summary);

TS_END_C
// NOLINTEND(modernize-use-using,readability-identifier-naming)

#endif  // TENSORSTOW_RUNTIME_C_PLAN_H_
