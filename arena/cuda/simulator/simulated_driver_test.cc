#include "tensorstow/arena/cuda/simulator/simulated_driver.h"

#include <string>
#include <thread>

#include "absl/strings/str_join.h"
#include "tensorstow/base/testing.h"

namespace tensorstow {
namespace {

using testing::HasSubstr;

constexpr uint64_t kPage = 2 << 20;

class SimulatedDriverTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK(cu.primary_ctx_retain(&context, 0));
    ASSERT_OK(cu.ctx_push_current(context));
    ASSERT_OK(cu.mem_address_reserve(&start, 8 * kPage, 0, 0, 0));
    ASSERT_OK(cu.mem_create(&handle, 2 * kPage, &kind, 0));
    ASSERT_OK(cu.stream_create(&first, CU_STREAM_NON_BLOCKING));
    ASSERT_OK(cu.stream_create(&second, CU_STREAM_NON_BLOCKING));
    ASSERT_OK(cu.event_create(&event, 0));
  }
  void TearDown() override { EXPECT_EQ(Broken(), ""); }

  // The rules broken so far. The argument is a call to make first.
  std::string Broken(const absl::Status& = {}) {
    return absl::StrJoin(simulator->TakeViolations(), "; ");
  }
  void MapWithAccess() {
    ASSERT_OK(cu.mem_map(start, 2 * kPage, 0, handle, 0));
    ASSERT_OK(cu.mem_set_access(start, 2 * kPage, &access, 1));
  }
  absl::Status Write(CUstream stream) {
    return cu.memcpy_async(start, start + kPage, 8, stream);
  }

  std::shared_ptr<SimulatedDriver> simulator =
      SimulatedDriver::Create({.capacity = 3 * kPage});
  const CudaDriver& cu = *simulator->driver();
  const CUmemAllocationProp kind = {
      .type = CU_MEM_ALLOCATION_TYPE_PINNED,
      .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  const CUmemAccessDesc access = {kind.location,
                                  CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUcontext context = nullptr;
  CUdeviceptr start = 0;
  CUmemGenericAllocationHandle handle = 0;
  CUstream first = nullptr;
  CUstream second = nullptr;
  CUevent event = nullptr;
};

TEST_F(SimulatedDriverTest, EnforcesTheRulesOfMapping) {
  CUmemGenericAllocationHandle other = 0;
  EXPECT_THAT(Broken(cu.mem_create(&other, 4096, &kind, 0)),
              HasSubstr("granularity"));
  EXPECT_THAT(Broken(cu.mem_map(start, kPage, 0, handle, 0)),
              HasSubstr("whole handle"));
  EXPECT_THAT(Broken(cu.mem_map(start + 7 * kPage, 2 * kPage, 0, handle, 0)),
              HasSubstr("reservation"));
  ASSERT_OK(cu.mem_map(start, 2 * kPage, 0, handle, 0));
  EXPECT_THAT(Broken(Write(first)), HasSubstr("no access"));
  EXPECT_THAT(Broken(cu.mem_map(start + kPage, 2 * kPage, 0, handle, 0)),
              HasSubstr("twice"));
  EXPECT_THAT(Broken(cu.mem_unmap(start, kPage)), HasSubstr("whole mapping"));
  EXPECT_THAT(Broken(cu.mem_address_free(start, kPage)),
              HasSubstr("one reservation"));
}

TEST_F(SimulatedDriverTest, MemoryIsFiniteAndLastsWhileMapped) {
  MapWithAccess();
  ASSERT_OK(cu.mem_release(handle));
  EXPECT_TRUE(
      absl::IsResourceExhausted(cu.mem_create(&handle, 2 * kPage, &kind, 0)));
  ASSERT_OK(cu.mem_unmap(start, 2 * kPage));
  EXPECT_OK(cu.mem_create(&handle, 3 * kPage, &kind, 0));
}

TEST_F(SimulatedDriverTest, OnlyAWaitOrdersTwoStreams) {
  MapWithAccess();
  ASSERT_OK(Write(first));
  ASSERT_OK(cu.event_record(event, first));
  ASSERT_OK(cu.stream_wait_event(second, event, 0));
  EXPECT_EQ(Broken(Write(second)), "");
  EXPECT_THAT(Broken(Write(first)), HasSubstr("race"));
  EXPECT_TRUE(absl::IsUnavailable(cu.event_query(event)));
  ASSERT_OK(cu.event_synchronize(event));
  EXPECT_THAT(Broken(cu.mem_unmap(start, 2 * kPage)),
              HasSubstr("running work"));
}

TEST_F(SimulatedDriverTest, AStalledStreamNeverFinishes) {
  simulator->SetStalled(first, true);
  EXPECT_OK(cu.stream_synchronize(second));
  EXPECT_THAT(Broken(cu.stream_synchronize(first)), HasSubstr("stalled"));
  simulator->SetStalled(first, false);
  EXPECT_OK(cu.stream_synchronize(first));
}

TEST_F(SimulatedDriverTest, HandlesAreRecycledAndIdsAreNot) {
  unsigned long long ids[2] = {};  // NOLINT(google-runtime-int)
  ASSERT_OK(cu.stream_get_id(first, &ids[0]));
  ASSERT_OK(cu.stream_destroy(first));
  EXPECT_THAT(Broken(cu.event_record(event, first)), HasSubstr("destroyed"));
  ASSERT_OK(cu.stream_create(&second, 0));
  ASSERT_OK(cu.stream_get_id(second, &ids[1]));
  EXPECT_EQ(first, second);
  EXPECT_NE(ids[0], ids[1]);
}

TEST_F(SimulatedDriverTest, ACaptureForbidsUnsafeCallsOnEveryThread) {
  ASSERT_OK(cu.stream_begin_capture(first, CU_STREAM_CAPTURE_MODE_GLOBAL));
  std::thread([&] {
    CUdeviceptr block = 0;
    EXPECT_THAT(Broken(cu.mem_alloc(&block, 1)), HasSubstr("no context"));
    ASSERT_OK(cu.ctx_push_current(context));
    EXPECT_THAT(Broken(cu.mem_alloc(&block, 1)), HasSubstr("unsafe"));
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    ASSERT_OK(cu.exchange_capture_mode(&mode));
    EXPECT_OK(cu.mem_alloc(&block, 1));
    ASSERT_OK(cu.event_record(event, first));
    EXPECT_THAT(Broken(cu.event_query(event)), HasSubstr("captured event"));
    EXPECT_THAT(Broken(cu.ctx_synchronize()), HasSubstr("in a capture"));
  }).join();
  CUgraph graph = nullptr;
  EXPECT_FALSE(cu.stream_end_capture(first, &graph).ok());
}

TEST_F(SimulatedDriverTest, TheBranchesOfAGraphCanRace) {
  MapWithAccess();
  ASSERT_OK(cu.stream_begin_capture(first, CU_STREAM_CAPTURE_MODE_GLOBAL));
  ASSERT_OK(cu.event_record(event, first));
  ASSERT_OK(cu.stream_wait_event(second, event, 0));
  ASSERT_OK(Write(first));
  ASSERT_OK(Write(second));
  ASSERT_OK(cu.event_record(event, second));
  ASSERT_OK(cu.stream_wait_event(first, event, 0));
  CUgraph graph = nullptr;
  CUgraphExec exec = nullptr;
  ASSERT_OK(cu.stream_end_capture(first, &graph));
  EXPECT_EQ(Broken(cu.graph_instantiate(&exec, graph, 0)), "");
  EXPECT_THAT(Broken(cu.graph_launch(exec, first)), HasSubstr("race"));
}

TEST_F(SimulatedDriverTest, FailsExactlyTheNthCall) {
  simulator->FailCall(2);
  EXPECT_OK(cu.init(0));
  EXPECT_THAT(cu.init(0), FailsWith("cuInit failed"));
  EXPECT_OK(cu.init(0));
}

}  // namespace
}  // namespace tensorstow
