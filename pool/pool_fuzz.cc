#include <atomic>
#include <chrono>
#include <memory>

#include "absl/log/absl_check.h"
#include "tensorstow/arena/fake_backing.h"
#include "tensorstow/arena/host_memory.h"
#include "tensorstow/fuzz/program.h"
#include "tensorstow/fuzz/stress.h"
#include "tensorstow/pool/pool.h"
#include "tensorstow/pool/stress_subject.h"

namespace tensorstow {
namespace {

std::chrono::steady_clock::time_point RacingClock() {
  static std::atomic<int64_t> seconds = 0;
  return std::chrono::steady_clock::time_point(
      std::chrono::seconds(seconds += 3));
}

void Run(Program program) {
  const uint64_t limit =
      program.Below(2) == 0 ? Budget::kUnlimited : program.Size(22);
  const uint64_t page =
      program.Below(4) == 0 ? 0 : HostMemory::PageBytesFor(limit);
  const auto make = [&](Faults& faults) {
    return std::make_unique<ResourceSubject>(std::make_shared<Pool>(PoolOptions{
        std::make_shared<Budget>(limit),
        std::make_unique<FailingBacking>(std::make_unique<HostMemory>(page),
                                         [&] { return faults.Next(); }),
        RacingClock}));
  };
  ABSL_CHECK_OK(RunProgram(make, program, {.max_size_bits = 20}));
}
}  // namespace
}  // namespace tensorstow

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tensorstow::Run(tensorstow::Program({data, size}));
  return 0;
}
