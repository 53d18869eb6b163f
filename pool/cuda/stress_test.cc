#include "tensorstow/fuzz/stress.h"

#include <memory>
#include <tuple>
#include <utility>

#include "tensorstow/base/testing.h"
#include "tensorstow/pool/conformance.h"
#include "tensorstow/pool/cuda/cuda_pool.h"
#include "tensorstow/pool/cuda/testing/rig.h"
#include "tensorstow/pool/cuda/testing/stream_subject.h"

namespace tensorstow {
namespace {

constexpr uint64_t kLimit = 64 << 20;

ResourceKind Kind(const char* name, bool gpu, CudaMemory memory) {
  return {name,
          [=](Faults& faults) -> std::shared_ptr<Resource> {
            const auto rig = gpu ? Rig::Gpu() : Rig::Simulated();
            if (rig == nullptr) return nullptr;
            if (!gpu) {
              rig->simulator()->SetFaults([&faults](std::string_view symbol) {
                return symbol.starts_with("cuMem") && !Rig::sheltered() &&
                       faults.Next();
              });
            }
            return std::make_shared<CudaPool>(
                rig->device(),
                CudaPoolOptions{memory, std::make_shared<Budget>(kLimit)});
          },
          /*touchable=*/memory == CudaMemory::kPinned};
}

auto Kinds(bool gpu) {
  return testing::Values(Kind("Pages", gpu, CudaMemory::kDevice),
                         Kind("Regions", gpu, CudaMemory::kDeviceRegions),
                         Kind("Pinned", gpu, CudaMemory::kPinned));
}

INSTANTIATE_TEST_SUITE_P(Simulated, Conformance, Kinds(false),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Gpu, Conformance, Kinds(true),
                         testing::PrintToStringParamName());

using Kernels = testing::TestWithParam<std::tuple<bool, CudaMemory>>;

TEST_P(Kernels, KeepTheirPatternsAcrossStreamsAndGraphs) {
  const auto [gpu, memory] = GetParam();
  if (gpu && Rig::Gpu() == nullptr) GTEST_SKIP() << "this machine has no GPU";
  uint64_t round = 0;
  EXPECT_OK(Stress(
      [&](Faults& faults) {
        const SimulatorOptions options = {
            .devices = 2, .pace = round % 3 * 0.1, .seed = round};
        const uint64_t limit =
            ++round % 4 < 2 ? kLimit / 2 : Budget::kUnlimited;
        return std::make_unique<StreamSubject>(
            gpu ? Rig::Gpu() : Rig::Simulated(options), memory, limit, faults);
      },
      {.steps = 500, .max_alignment_bits = 16}));
}

auto Memories(bool gpu) {
  return testing::Combine(
      testing::Values(gpu),
      testing::Values(CudaMemory::kDevice, CudaMemory::kDeviceRegions,
                      CudaMemory::kPinned));
}

INSTANTIATE_TEST_SUITE_P(Simulated, Kernels, Memories(false));
INSTANTIATE_TEST_SUITE_P(Gpu, Kernels, Memories(true));

}  // namespace
}  // namespace tensorstow
