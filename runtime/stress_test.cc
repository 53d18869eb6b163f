#include "tensorstow/fuzz/stress.h"

#include <memory>
#include <string>

#include "tensorstow/base/testing.h"
#include "tensorstow/pool/cuda/testing/rig.h"
#include "tensorstow/runtime/testing/runtime_subject.h"

namespace tensorstow {
namespace {

using WholeRuntime = testing::TestWithParam<std::string>;

TEST_P(WholeRuntime, KeepsEveryPatternAndLeaksNothing) {
  const std::string& where = GetParam();
  if (where == "Gpu" && Rig::Gpu() == nullptr) {
    GTEST_SKIP() << "this machine has no GPU";
  }
  uint64_t round = 0;
  const auto make = [&](Faults& faults) {
    std::unique_ptr<Rig> rig = where == "Gpu" ? Rig::Gpu() : nullptr;
    if (where == "Simulated") {
      rig = Rig::Simulated({.pace = round % 3 * 0.1, .seed = round});
    }
    const uint64_t limit = ++round % 4 < 2 ? 32 << 20 : Budget::kUnlimited;
    return std::make_unique<RuntimeSubject>(std::move(rig), limit, faults);
  };
  EXPECT_OK(Stress(
      make, {.steps = 600, .max_size_bits = 21, .max_alignment_bits = 16}));
}

INSTANTIATE_TEST_SUITE_P(On, WholeRuntime,
                         testing::Values("Host", "Simulated", "Gpu"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace tensorstow
