#include <memory>

#include "absl/log/absl_check.h"
#include "tensorstow/fuzz/program.h"
#include "tensorstow/fuzz/stress.h"
#include "tensorstow/pool/cuda/testing/rig.h"
#include "tensorstow/runtime/testing/runtime_subject.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tensorstow::Program program({data, size});
  const bool on_host = program.Below(2) == 0;
  const uint64_t limit = (1 + program.Below(16)) << 21;
  const auto make = [&](tensorstow::Faults& faults) {
    return std::make_unique<tensorstow::RuntimeSubject>(
        on_host ? nullptr : tensorstow::Rig::Simulated(), limit, faults);
  };
  ABSL_CHECK_OK(tensorstow::RunProgram(make, program));
  return 0;
}
