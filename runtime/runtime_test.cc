#include "tensorstow/runtime/runtime.h"

#include <atomic>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "tensorstow/arena/backing.h"
#include "tensorstow/base/testing.h"
#include "tensorstow/pool/cuda/testing/rig.h"
#include "tensorstow/reuse/graph/builder.h"
#include "tensorstow/reuse/graph/planner.h"

namespace tensorstow {
namespace {

constexpr int64_t kMiB = 1 << 20;
constexpr int kWeight = 0;
constexpr int kResult = 1;

// One kernel, which reads the constant "w" and writes `bytes`.
KernelGraph OneKernel(int64_t bytes, int64_t weight_bytes = 64) {
  GraphBuilder builder;
  const int weight = builder.Constant("w", weight_bytes);
  builder.AddKernel("kernel", {weight}).Output("result", bytes);
  return builder.graph();
}

std::shared_ptr<Session> WithWeight(Runtime& runtime,
                                    SessionOptions options = {}) {
  const auto session = runtime.CreateSession(0, std::move(options)).value();
  EXPECT_OK(session->Assign("w", {Dtype::kF32, {4, 4}}, {MemoryKind::kDevice}));
  return session;
}

TEST(RuntimeTest, OneBudgetCoversVariablesGraphsAndPools) {
  for (const int id : {kHostDevice, 0}) {
    Runtime runtime(
        {64 * kMiB, 64 * kMiB, SimulatedDriver::Create()->driver()});
    const auto device = runtime.GetDevice(id).value();
    const auto session = WithWeight(runtime, {.device_id = id});
    const auto pool = device->NewPool(PoolKind::kDevice).value();
    const KernelGraph graph = OneKernel(40 * kMiB);
    const Descriptor large = {Dtype::kU8, {40 * kMiB}};

    ASSERT_OK_AND_ASSIGN(void* block, pool->Allocate(40 * kMiB));
    EXPECT_TRUE(absl::IsResourceExhausted(
        runtime.LoadGraph(session, {&graph}).status()));
    EXPECT_EQ(session->graph_budget()->used(), 0);
    ASSERT_OK(pool->Free(block));
    ASSERT_OK_AND_ASSIGN(auto loaded, runtime.LoadGraph(session, {&graph}));
    EXPECT_FALSE(session->Assign("large", large, {MemoryKind::kRemote}).ok());
    loaded.reset();
    ASSERT_OK(session->Assign("large", large, {MemoryKind::kRemote}));
    EXPECT_FALSE(pool->Allocate(40 * kMiB).ok());
    ASSERT_OK(session->Free("large"));
    EXPECT_OK(pool->Allocate(40 * kMiB));
    EXPECT_LE(device->budget().peak(), 64 * kMiB);
  }
}

TEST(RuntimeTest, PinnedMemoryAndObjectsCountAgainstTheHost) {
  Runtime runtime(
      {.driver = SimulatedDriver::Create({.devices = 2})->driver()});
  EXPECT_EQ(runtime.GpuCount().value(), 2);
  const auto host = runtime.GetDevice(kHostDevice).value();
  const auto gpu = runtime.GetDevice(1).value();
  ASSERT_OK(gpu->GetPool(PoolKind::kPinned).value()->Allocate(4 * kMiB));
  EXPECT_EQ(host->budget().used(), 4 * kMiB);
  ASSERT_OK(gpu->GetPool(PoolKind::kObjects).value()->Allocate(8));
  EXPECT_GT(host->budget().used(), 4 * kMiB);
  EXPECT_EQ(gpu->budget().used(), 0);
  EXPECT_THAT(host->SetBudget(kMiB), FailsWith("in use"));
  EXPECT_THAT(host->GetPool(PoolKind::kPinned), FailsWith("a CUDA device"));
  EXPECT_FALSE(runtime.GetDevice(2).ok());
  EXPECT_FALSE(runtime.CreateSession(0, {.device_id = -2}).ok());
}

TEST(RuntimeTest, GraphsThatTakeTurnsShareTheLargestBlock) {
  Runtime runtime;
  const auto session = WithWeight(runtime, {.graph_budget = 9 * kMiB});
  const KernelGraph small = OneKernel(2 * kMiB);
  const KernelGraph large = OneKernel(8 * kMiB);
  const GraphSource sources[] = {{&small}, {&large}};
  ASSERT_OK_AND_ASSIGN(const auto graphs, runtime.LoadGraphs(session, sources));
  EXPECT_EQ(session->graph_budget()->used(), 8 * kMiB);
  EXPECT_EQ(graphs[0]->addresses().Address(kResult),
            graphs[1]->addresses().Address(kResult));
  EXPECT_EQ(graphs[0]->addresses().Address(kWeight), session->Find("w").data());
  {
    ASSERT_OK_AND_ASSIGN(const GraphRun run, graphs[0]->StartRun());
    EXPECT_THAT(graphs[1]->StartRun(), FailsWith("is running"));
  }
  EXPECT_OK(graphs[1]->StartRun());

  EXPECT_THAT(runtime.LoadGraph(session, {&small}), FailsWith("graph budget"));
  const GraphLoadOptions shared = {.share_with = graphs[0].get()};
  EXPECT_OK(runtime.LoadGraph(session, {&small}, shared));
  const KernelGraph larger = OneKernel(8 * kMiB + 1);
  EXPECT_THAT(runtime.LoadGraph(session, {&larger}, shared),
              FailsWith("in one call"));
}

TEST(RuntimeTest, EachMemoryOfAGraphGetsItsKind) {
  Runtime runtime({.driver = SimulatedDriver::Create()->driver()});
  const auto session = WithWeight(runtime, {.device_id = 0});
  KernelGraph graph = OneKernel(4 * kMiB);
  graph.memories = {{"device"}, {"staging"}};
  graph.tensors[kResult].memory = 1;
  ASSERT_OK_AND_ASSIGN(
      const auto loaded,
      runtime.LoadGraph(
          session, {.graph = &graph,
                    .memories = {MemoryKind::kDevice, MemoryKind::kPinned}}));
  std::memset(loaded->addresses().Address(kResult), 1, 4 * kMiB);
  EXPECT_GE(runtime.GetDevice(kHostDevice).value()->budget().used(), 4 * kMiB);
}

TEST(RuntimeTest, ConstantsNeedAVariableOfTheirSizeOrAnAddress) {
  Runtime runtime;
  const auto session = runtime.CreateSession(0).value();
  const KernelGraph graph = OneKernel(64);
  char own[64];
  EXPECT_THAT(runtime.LoadGraph(session, {&graph}),
              FailsWith("\"w\" has no variable"));
  EXPECT_THAT(
      runtime.LoadGraph(session, {&graph, nullptr, {{"w", own}, {"v", own}}}),
      FailsWith("called \"v\""));
  EXPECT_EQ(runtime.LoadGraph(session, {&graph, nullptr, {{"w", own}}})
                .value()
                ->addresses()
                .Input(0, 0),
            own);

  ASSERT_OK_AND_ASSIGN(const uint64_t logical,
                       session->Declare("w", {Dtype::kU8, {64}}));
  const KernelGraph other = OneKernel(64, 128);
  EXPECT_THAT(runtime.LoadGraph(session, {&other}), FailsWith("U8[64]"));
  const GraphPlan plan = PlanGraph(graph).value();
  EXPECT_FALSE(runtime.LoadGraph(session, {&other, &plan}).ok());
  EXPECT_FALSE(session->Find("w").has_memory());
  ASSERT_OK_AND_ASSIGN(const auto loaded,
                       runtime.LoadGraph(session, {&graph, &plan}));
  EXPECT_EQ(loaded->addresses().Address(kWeight),
            session->Translate(logical, 64).value());
}

TEST(RuntimeTest, AGpusGraphRefusesAVariableThatItsKernelsCannotReach) {
  Runtime runtime({.driver = SimulatedDriver::Create()->driver()});
  const auto session = runtime.CreateSession(0, {.device_id = 0}).value();
  KernelGraph graph = OneKernel(64);
  ASSERT_OK(session->Assign("w", {Dtype::kU8, {64}}));
  EXPECT_THAT(
      runtime.LoadGraph(session, {&graph}),
      FailsWith("belongs in device memory, but its variable is in host"));

  graph.memories = {{"device"}, {"host"}};
  graph.tensors[kWeight].memory = 1;
  const GraphSource source = {
      .graph = &graph, .memories = {MemoryKind::kDevice, MemoryKind::kHost}};
  for (const MemoryKind kind :
       {MemoryKind::kHost, MemoryKind::kPinned, MemoryKind::kDevice}) {
    ASSERT_OK(session->Free("w"));
    ASSERT_OK(session->Assign("w", {Dtype::kU8, {64}}, {kind}));
    EXPECT_EQ(runtime.LoadGraph(session, source).ok(),
              kind != MemoryKind::kDevice);
  }
}

TEST(RuntimeTest, GraphsThatDoNotAllFitGiveNoVariableMemory) {
  Runtime runtime({.host_budget = 16 * kMiB});
  const auto session = runtime.CreateSession(0).value();
  ASSERT_OK(session->Declare("w", {Dtype::kU8, {64}}));
  ASSERT_OK(session->Declare("v", {Dtype::kU8, {32 * kMiB}}));
  const KernelGraph small = OneKernel(64);
  KernelGraph large = OneKernel(64, 32 * kMiB);
  large.tensors[kWeight].name = "v";
  const GraphSource sources[] = {{&small}, {&large}};
  EXPECT_TRUE(
      absl::IsResourceExhausted(runtime.LoadGraphs(session, sources).status()));
  EXPECT_FALSE(session->Find("w").has_memory());

  ASSERT_OK(runtime.GetDevice(kHostDevice).value()->SetBudget(64 * kMiB));
  ASSERT_OK_AND_ASSIGN(const auto graphs, runtime.LoadGraphs(session, sources));
  EXPECT_EQ(session->History("v")->allocated_by, graphs[1]->id());
}

TEST(RuntimeTest, AGraphDoesNotRunOnAVariableThatHasChanged) {
  Runtime runtime;
  const auto session = WithWeight(runtime);
  const KernelGraph graph = OneKernel(64);
  const auto loaded = runtime.LoadGraph(session, {&graph}).value();
  Road road = Road::From(session->Find("w").descriptor()).value();
  ASSERT_OK(road.Transpose(Extents{1, 0}));
  ASSERT_OK(session->Convert("w", road));
  EXPECT_THAT(loaded->StartRun(), FailsWith("load the graph again"));
  EXPECT_OK(runtime.LoadGraph(session, {&graph}).value()->StartRun());
}

TEST(RuntimeTest, AGraphOutlivesItsSessionAndItsRuntime) {
  std::optional<Runtime> runtime(std::in_place);
  const auto session = WithWeight(*runtime);
  const KernelGraph graph = OneKernel(kMiB);
  const auto loaded = runtime->LoadGraph(session, {&graph}).value();
  ASSERT_OK(runtime->RemoveSession(0));
  EXPECT_THAT(runtime->LoadGraph(session, {&graph}), FailsWith("was removed"));
  runtime.reset();
  ASSERT_OK_AND_ASSIGN(const GraphRun run, loaded->StartRun());
  std::memset(loaded->addresses().Address(kResult), 1, kMiB);
  EXPECT_EQ(static_cast<float*>(loaded->addresses().Address(kWeight))[15], 0);
}

TEST(RuntimeTest, ShutdownWaitsForRunsAndForTheDevice) {
  const auto rig = Rig::Simulated();
  Runtime runtime({.driver = rig->simulator()->driver()});
  const auto session = WithWeight(runtime, {.device_id = 0});
  const KernelGraph graph = OneKernel(kMiB);
  auto loaded = runtime.LoadGraph(session, {&graph}).value();
  void* result = loaded->addresses().Address(kResult);
  CUstream stream = rig->NewStream();
  std::optional<GraphRun> run = loaded->StartRun(stream).value();

  std::atomic<bool> done = false;
  std::thread closer([&] {
    EXPECT_OK(runtime.Shutdown());
    done = true;
  });
  while (absl::IsUnavailable(loaded->StartRun(stream).status())) {
    std::this_thread::yield();
  }
  EXPECT_THAT(runtime.CreateSession(1), FailsWith("shut down"));
  rig->Fill(stream, result, kMiB, 1);
  EXPECT_FALSE(done);
  run.reset();
  closer.join();
  EXPECT_FALSE(rig->simulator()->InUse({ToAddress(result), kMiB}));
  loaded.reset();
  runtime.Trim();
  EXPECT_EQ(runtime.GetDevice(0).value()->budget().used(), 0);
  rig->Destroy(stream);
  EXPECT_OK(rig->Verdict());
}

}  // namespace
}  // namespace tensorstow
