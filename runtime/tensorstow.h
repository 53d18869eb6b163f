// The C API of libtensorstow.so. runtime/c/base.h states its conventions.

#ifndef TENSORSTOW_RUNTIME_TENSORSTOW_H_
#define TENSORSTOW_RUNTIME_TENSORSTOW_H_

#include "tensorstow/runtime/c/base.h"
#include "tensorstow/runtime/c/graph.h"
#include "tensorstow/runtime/c/plan.h"
#include "tensorstow/runtime/c/pool.h"
#include "tensorstow/runtime/c/session.h"
#include "tensorstow/runtime/c/stream.h"

#endif  // TENSORSTOW_RUNTIME_TENSORSTOW_H_
