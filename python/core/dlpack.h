// Variables as DLPack tensors, and other libraries' arrays as descriptors.

#ifndef TENSORSTOW_PYTHON_CORE_DLPACK_H_
#define TENSORSTOW_PYTHON_CORE_DLPACK_H_

#include <nanobind/ndarray.h>

#include <cstdint>
#include <vector>

#include "python/core/calls.h"

namespace tensorstow::python {

// Raises TypeError if a variable can have no such elements.
const char* TypeName(nb::dlpack::dtype type);
// The row-major shape of the bytes: `shape`, unless the layout is blocked.
std::vector<int64_t> StorageShape(const ts_descriptor& descriptor);

// A capsule for __dlpack__, which holds a handle of its own. `device` is where
// the stored bytes are. A `copy` of them is made on the host, which from a
// GPU needs them to be in their original form.
nb::object ExportVariable(const ts_variable* variable, int device,
                          bool versioned, bool read_only, bool copy);

}  // namespace tensorstow::python

#endif  // TENSORSTOW_PYTHON_CORE_DLPACK_H_
