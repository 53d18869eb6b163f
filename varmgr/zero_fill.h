// Gives variables their first value, zero.

#ifndef TENSORSTOW_VARMGR_ZERO_FILL_H_
#define TENSORSTOW_VARMGR_ZERO_FILL_H_

#include <span>

#include "absl/status/status.h"
#include "tensorstow/varmgr/session.h"
#include "tensorstow/varmgr/variable.h"

namespace tensorstow::varmgr {

// The record has memory, of any kind.
absl::Status ZeroFill(const Record& record);

// Gives zeroed memory to those of the variables' names that are only declared
// by now, all or none. A name may be repeated.
absl::Status FillDeclared(Session& session,
                          std::span<const Variable> variables);

}  // namespace tensorstow::varmgr

#endif  // TENSORSTOW_VARMGR_ZERO_FILL_H_
