#include "tensorstow/arena/cuda/driver.h"

#include <cstdlib>

#include "tensorstow/base/testing.h"

namespace tensorstow {
namespace {

constexpr char kStub[] = "arena/cuda/stub_driver.so";

TEST(DriverTest, SaysWhatIsMissing) {
  EXPECT_THAT(LoadCudaDriver("libabsent.so"), FailsWith("no NVIDIA driver"));
  EXPECT_THAT(LoadCudaDriver("libm.so.6"), FailsWith("CUDA 12.0 or later"));
  EXPECT_THAT(LoadCudaDriver(kStub),
              FailsWith("cuInit failed with CUDA_ERROR_NO_DEVICE (100)"));
  setenv("STUB_DRIVER_LACKS", "cuMemMap", 1);  // NOLINT(concurrency-mt-unsafe)
  EXPECT_THAT(LoadCudaDriver(kStub), FailsWith("lacks cuMemMap"));
  EXPECT_TRUE(absl::IsUnavailable(LoadCudaDriver(kStub).status()));
}

}  // namespace
}  // namespace tensorstow
