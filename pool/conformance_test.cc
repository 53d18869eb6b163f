#include "tensorstow/pool/conformance.h"

#include <memory>
#include <vector>

#include "tensorstow/arena/fake_backing.h"
#include "tensorstow/arena/host_memory.h"
#include "tensorstow/pool/pool.h"
#include "tensorstow/pool/scalable_pool.h"
#include "tensorstow/pool/system_pool.h"

namespace tensorstow {
namespace {

constexpr uint64_t kLimit = 64 << 20;

PoolOptions Over(std::unique_ptr<Backing> backing, Faults& faults,
                 uint64_t limit) {
  return {std::make_shared<Budget>(limit),
          std::make_unique<FailingBacking>(std::move(backing),
                                           [&] { return faults.Next(); })};
}

ResourceKind HostPool(const char* name, uint64_t page, uint64_t limit) {
  return {name, [=](Faults& faults) {
            return std::make_shared<Pool>(
                Over(std::make_unique<HostMemory>(page), faults, limit));
          }};
}

std::shared_ptr<Resource> FixedPool(Faults&) {
  struct Both {
    std::unique_ptr<char[]> memory =
        std::make_unique_for_overwrite<char[]>(kLimit);
    Pool pool{{.backing = FixedRegionsOnly()}};
  };
  const auto both = std::make_shared<Both>();
  EXPECT_TRUE(both->pool.AddRegion(both->memory.get(), kLimit).ok());
  return {both, &both->pool};
}

std::shared_ptr<Resource> DevicePool(Faults& faults) {
  return std::make_shared<Pool>(
      Over(std::make_unique<FakeBacking>(2 << 20), faults, kLimit));
}

std::shared_ptr<Resource> Scalable(Faults& faults) {
  return *ScalablePool::Create(
      Over(std::make_unique<HostMemory>(), faults, kLimit));
}

INSTANTIATE_TEST_SUITE_P(
    All, Conformance,
    testing::Values(
        HostPool("Unlimited", 2 << 20, Budget::kUnlimited),
        HostPool("Budgeted", 64 << 10, kLimit), HostPool("Regions", 0, kLimit),
        ResourceKind{"Fixed", FixedPool},
        ResourceKind{"Device", DevicePool, false},
        ResourceKind{"Scalable", Scalable},
        ResourceKind{"System",
                     [](Faults&) { return std::make_shared<SystemPool>(); }}),
    testing::PrintToStringParamName());

}  // namespace
}  // namespace tensorstow
