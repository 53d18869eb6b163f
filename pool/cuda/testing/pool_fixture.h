// The fixture of CudaPool's tests.

#ifndef TENSORSTOW_POOL_CUDA_TESTING_POOL_FIXTURE_H_
#define TENSORSTOW_POOL_CUDA_TESTING_POOL_FIXTURE_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "tensorstow/base/testing.h"
#include "tensorstow/pool/cuda/cuda_pool.h"
#include "tensorstow/pool/cuda/testing/rig.h"

namespace tensorstow {

inline constexpr uint64_t kMiB = 1 << 20;

// Has a pool, and at the end requires that no rule was broken, no pattern was
// overwritten and, on the simulated driver, nothing has leaked.
class PoolFixture : public testing::Test {
 protected:
  void SetUp() override { Open(Rig::Simulated()); }
  void TearDown() override { Close(); }

  void Open(std::unique_ptr<Rig> opened) {
    Close();
    rig = std::move(opened);
    if (rig == nullptr) GTEST_SKIP() << "this machine has no GPU";
    if (rig->simulator() != nullptr) objects_ = simulator().LiveObjects();
    Remake({});
  }
  // Replaces the pool. Its clock is `seconds`.
  void Remake(CudaPoolOptions options) {
    options.clock = [this] {
      return std::chrono::steady_clock::time_point(
          std::chrono::seconds(seconds));
    };
    pool = std::make_unique<CudaPool>(rig->device(), std::move(options));
  }
  void Limit(uint64_t bytes) {
    Remake({.budget = std::make_shared<Budget>(bytes)});
  }
  CUstream NewHandle(unsigned flags = CU_STREAM_NON_BLOCKING) {
    return handles_.emplace_back(rig->NewStream(flags));
  }
  CudaStream& NewStream() { return *pool->RegisterStream(NewHandle()).value(); }
  // Allocates a block, and writes the pattern of `seed` to it.
  void* Filled(CudaStream& stream, size_t size, uint64_t seed = 0) {
    void* block = pool->Allocate(size, stream).value();
    rig->Fill(stream.handle(), block, size, seed);
    return block;
  }
  SimulatedDriver& simulator() const { return *rig->simulator(); }

  std::atomic<int64_t> seconds = 0;
  std::unique_ptr<Rig> rig;
  std::unique_ptr<CudaPool> pool;

 private:
  void Close() {
    if (rig == nullptr) return;
    if (pool != nullptr) pool->CheckInvariants();
    pool.reset();
    for (CUstream handle : std::exchange(handles_, {})) rig->Destroy(handle);
    EXPECT_OK(rig->Verdict());
    if (rig->simulator() != nullptr) {
      EXPECT_EQ(simulator().LiveObjects(), objects_);
    }
  }

  std::vector<CUstream> handles_;
  size_t objects_ = 0;
};

// For tests that run on both: see TS_ON_BOTH_DRIVERS.
class AnyDriverFixture : public PoolFixture,
                         public testing::WithParamInterface<bool> {
 protected:
  void SetUp() override { Open(GetParam() ? Rig::Gpu() : Rig::Simulated()); }
};

#define TS_ON_BOTH_DRIVERS(suite)                                       \
  INSTANTIATE_TEST_SUITE_P(Simulated, suite, ::testing::Values(false)); \
  INSTANTIATE_TEST_SUITE_P(Gpu, suite, ::testing::Values(true))

}  // namespace tensorstow

#endif  // TENSORSTOW_POOL_CUDA_TESTING_POOL_FIXTURE_H_
