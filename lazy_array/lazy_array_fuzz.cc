#include "absl/log/absl_check.h"
#include "tensorstow/fuzz/program.h"
#include "tensorstow/fuzz/stress.h"
#include "tensorstow/lazy_array/lazy_array_subject.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tensorstow::Program program({data, size});
  ABSL_CHECK_OK(tensorstow::RunProgram(
      [](auto& faults) {
        return std::make_unique<tensorstow::LazyArraySubject>(faults);
      },
      program, tensorstow::kLazyArrayStress));
  return 0;
}
