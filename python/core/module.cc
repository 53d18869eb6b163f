// The extension module tensorstow._core: the C API, with Python's lifetimes.

#include "python/core/bindings.h"

NB_MODULE(_core, module) {
  // Frameworks keep blocks past the interpreter's end.
  nanobind::set_leak_warnings(false);
  tensorstow::python::BindRuntime(module);
  tensorstow::python::BindPools(module);
  tensorstow::python::BindSessions(module);
  tensorstow::python::BindPlanning(module);
  tensorstow::python::BindNumpyHandler(module);
}
