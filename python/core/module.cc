// The extension module tensorstow._core.

#include <nanobind/nanobind.h>

NB_MODULE(_core, module) { module.doc() = "Tensorstow's C API."; }
