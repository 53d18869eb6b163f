// Runs a program of operations on a session, beside a model of it.

#ifndef TENSORSTOW_VARMGR_SESSION_MODEL_H_
#define TENSORSTOW_VARMGR_SESSION_MODEL_H_

#include "tensorstow/fuzz/program.h"

namespace tensorstow::varmgr {

// Allocations and copies fail now and then. Aborts at the first difference.
void RunSessionProgram(Program& program);

}  // namespace tensorstow::varmgr

#endif  // TENSORSTOW_VARMGR_SESSION_MODEL_H_
