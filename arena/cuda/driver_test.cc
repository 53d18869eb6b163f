#include "tensorstow/arena/cuda/driver.h"

#include "tensorstow/base/testing.h"

namespace tensorstow {
namespace {

constexpr char kStub[] = "arena/cuda/stub_driver.so";

TEST(DriverTest, SaysWhatIsMissing) {
  EXPECT_THAT(LoadCudaDriver("libabsent.so"), FailsWith("no NVIDIA driver"));
  EXPECT_THAT(LoadCudaDriver("libm.so.6"), FailsWith("CUDA 12.0 or later"));
  EXPECT_THAT(LoadCudaDriver(kStub),
              FailsWith("cuInit failed with CUDA_ERROR_NO_DEVICE (100)"));
  EXPECT_TRUE(absl::IsUnavailable(LoadCudaDriver(kStub).status()));
}

}  // namespace
}  // namespace tensorstow
