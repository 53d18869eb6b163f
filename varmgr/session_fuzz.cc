// Sequences of session operations, with faults, against a model.

#include <cstddef>
#include <cstdint>

#include "tensorstow/fuzz/program.h"
#include "tensorstow/varmgr/session_model.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tensorstow::Program program({data, size});
  tensorstow::varmgr::RunSessionProgram(program);
  return 0;
}
