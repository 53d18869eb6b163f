#include <memory>

#include "absl/log/absl_check.h"
#include "tensorstow/fuzz/program.h"
#include "tensorstow/fuzz/stress.h"
#include "tensorstow/pool/cuda/testing/stream_subject.h"

namespace tensorstow {
namespace {

void Run(Program program) {
  const auto memory = static_cast<CudaMemory>(program.Below(3));
  const uint64_t limit = (1 + program.Below(16)) << 21;
  const SimulatorOptions options = {.devices = 2,
                                    .capacity = (1 + program.Below(32)) << 21,
                                    .pace = program.Below(4) / 8.0};
  const auto make = [&](Faults& faults) {
    return std::make_unique<StreamSubject>(Rig::Simulated(options), memory,
                                           limit, faults);
  };
  ABSL_CHECK_OK(RunProgram(make, program));
}

}  // namespace
}  // namespace tensorstow

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tensorstow::Run(tensorstow::Program({data, size}));
  return 0;
}
