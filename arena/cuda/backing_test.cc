#include <memory>

#include "tensorstow/arena/arena.h"
#include "tensorstow/arena/cuda/device_memory.h"
#include "tensorstow/arena/cuda/region_memory.h"
#include "tensorstow/arena/cuda/simulator/simulated_driver.h"
#include "tensorstow/base/testing.h"

namespace tensorstow {
namespace {

constexpr uint64_t kPage = 2 << 20;

class CudaBackingTest : public testing::Test {
 protected:
  void TearDown() override {
    EXPECT_THAT(simulator->TakeViolations(), testing::IsEmpty());
    EXPECT_EQ(simulator->LiveObjects(), 0);
  }

  std::shared_ptr<SimulatedDriver> simulator = SimulatedDriver::Create();
  std::shared_ptr<CudaDevice> device =
      *CudaDevice::Open(0, simulator->driver());
};

TEST_F(CudaBackingTest, OnlyDevicesThatExistOpen) {
  EXPECT_THAT(CudaDevice::Open(1, simulator->driver()),
              FailsWith("no CUDA device 1: this machine has 1"));
}

TEST_F(CudaBackingTest, AMoveKeepsThePagesWhicheverCallFails) {
  for (int nth = 1; nth < 30; ++nth) {
    DeviceMemory memory(device);
    ASSERT_OK_AND_ASSIGN(const uint64_t start, memory.Reserve(8 * kPage));
    ASSERT_OK(memory.Commit({start, 3 * kPage}));
    int value = nth;
    ASSERT_OK(memory.Copy({ToAddress(&value), sizeof(value)}, start));
    simulator->FailCall(nth);
    const uint64_t to = start + 4 * kPage;
    const bool moved = memory.Move({start, 3 * kPage}, to).ok();
    simulator->SetFaults({});
    value = 0;
    ASSERT_OK(
        memory.Copy({moved ? to : start, sizeof(value)}, ToAddress(&value)));
    EXPECT_EQ(value, nth);
    EXPECT_EQ(simulator->UsedBytes(), 3 * kPage);
    EXPECT_OK(memory.Commit({moved ? start : to, 3 * kPage}));
    memory.Unreserve({start, 8 * kPage});
  }
}

TEST_F(CudaBackingTest, EachKindServesAnArenaAlone) {
  std::unique_ptr<Backing> backings[] = {std::make_unique<DeviceMemory>(device),
                                         RegionMemory::Device(device),
                                         RegionMemory::Pinned(device)};
  for (auto& backing : backings) {
    Arena arena(std::move(backing));
    ASSERT_OK_AND_ASSIGN(void* block, arena.Allocate(2 * kPage));
    ASSERT_OK(arena.Allocate(100));
    EXPECT_THAT(arena.Allocate(uint64_t{1} << 40).status().code(),
                absl::StatusCode::kResourceExhausted);
    ASSERT_OK(arena.Free(block));
  }
}

}  // namespace
}  // namespace tensorstow
