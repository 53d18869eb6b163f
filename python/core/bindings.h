// The parts of the extension module. _core.pyi lists what they define.

#ifndef TENSORSTOW_PYTHON_CORE_BINDINGS_H_
#define TENSORSTOW_PYTHON_CORE_BINDINGS_H_

#include <memory>

#include "python/core/calls.h"

namespace tensorstow::python {

struct RuntimeHandle {
  std::shared_ptr<ts_runtime> runtime;
};

uint64_t ParseSize(const char* text);

void BindRuntime(nb::module_& module);
void BindPools(nb::module_& module);
void BindSessions(nb::module_& module);
void BindPlanning(nb::module_& module);
void BindNumpyHandler(nb::module_& module);

}  // namespace tensorstow::python

#endif  // TENSORSTOW_PYTHON_CORE_BINDINGS_H_
