#include "tensorstow/pool/cuda/cccl_resource.h"

#include <memory>
#include <utility>

#include "tensorstow/base/testing.h"
#include "tensorstow/pool/cuda/testing/pool_fixture.h"

namespace tensorstow {
namespace {

using cuda::mr::device_accessible;
using cuda::mr::host_accessible;
using Cccl = AnyDriverFixture;
TS_ON_BOTH_DRIVERS(Cccl);

static_assert(cuda::mr::async_resource_with<CcclResource, device_accessible>);
static_assert(!cuda::has_property<CcclResource, host_accessible>);
static_assert(cuda::mr::async_resource_with<PinnedCcclResource, host_accessible,
                                            device_accessible>);

TEST_P(Cccl, AnErasedResourceOrdersItsStreams) {
  Limit(2 * kMiB);
  const std::shared_ptr<CudaPool> shared = std::move(pool);
  CcclResource resource(shared);
  cuda::mr::async_resource_ref<device_accessible> ref = resource;
  for (int i = 0; i < 3; ++i) {
    CUstream stream = NewHandle();
    void* block = ref.allocate_async(2 * kMiB, 256, stream);
    rig->Fill(stream, block, 2 * kMiB, i);
    rig->Check(stream, block, 2 * kMiB, i, /*late=*/true);
    EXPECT_THROW((void)ref.allocate(1, 256), CudaOutOfMemory);
    ref.deallocate_async(block, 2 * kMiB, 256, stream);
  }
  ref.deallocate(ref.allocate(100, 256), 100, 256);
  EXPECT_EQ(shared->Stats().live_blocks, 0);
  EXPECT_THROW(PinnedCcclResource{shared}, std::invalid_argument);
}

}  // namespace
}  // namespace tensorstow
