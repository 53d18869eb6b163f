#include "absl/log/absl_check.h"
#include "tensorstow/arena/arena_subject.h"
#include "tensorstow/fuzz/program.h"
#include "tensorstow/fuzz/stress.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tensorstow::Program program({data, size});
  const uint64_t kind = program.Below(3);
  const auto make = [&](tensorstow::Faults& faults) {
    return std::make_unique<tensorstow::ArenaSubject>(
        faults, kind == 0 ? 0 : 256 << 10, kind == 1 ? 0 : 4096);
  };
  ABSL_CHECK_OK(tensorstow::RunProgram(make, program));
  return 0;
}
