// Checks of the project's own invariants, never of input.
//
// They are on in sanitized builds, which define TENSORSTOW_CHECKED. `assert`
// cannot serve: the prebuilt Abseil requires NDEBUG in every build.

#ifndef TENSORSTOW_BASE_CHECK_H_
#define TENSORSTOW_BASE_CHECK_H_

#include "absl/log/absl_check.h"

namespace tensorstow {

#ifdef TENSORSTOW_CHECKED
inline constexpr bool kCheckedBuild = true;
#else
inline constexpr bool kCheckedBuild = false;
#endif

}  // namespace tensorstow

#define TS_DCHECK(condition) \
  ABSL_CHECK(!::tensorstow::kCheckedBuild || (condition))

#endif  // TENSORSTOW_BASE_CHECK_H_
