#include "tensorstow/varmgr/session.h"

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "tensorstow/arena/cuda/simulator/simulated_driver.h"
#include "tensorstow/arena/host_memory.h"
#include "tensorstow/base/testing.h"
#include "tensorstow/fuzz/program.h"
#include "tensorstow/varmgr/arena_memory.h"
#include "tensorstow/varmgr/session_model.h"
#include "tensorstow/varmgr/session_registry.h"
#include "tensorstow/varmgr/testing.h"

namespace tensorstow::varmgr {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::IsEmpty;

Descriptor Bytes(int64_t count) { return {Dtype::kU8, {count}}; }
Descriptor Floats(int64_t count) { return {Dtype::kF32, {count}}; }

TEST(Session, AgreesWithItsModel) {
  for (int seed = 0; seed < 40; ++seed) {
    Program program(seed, 300);
    RunSessionProgram(program);
  }
}

TEST(Session, BudgetsAreSharesOfTheDevice) {
  SessionOptions options = {.device_bytes = 1 << 30};
  EXPECT_EQ(Session(options).graph_budget()->limit(), 26 << 25);
  EXPECT_EQ(Session(options).variable_budget()->limit(), 5 << 25);
  SessionOptions other = options;
  ASSERT_OK(options.Set("graph_budget", "536870912"));
  EXPECT_EQ(Session(options).graph_budget()->limit(), 1 << 29);
  EXPECT_EQ(Session(options).variable_budget()->limit(), 5 << 25);
  ASSERT_OK(other.Set("variable_budget", "536870912"));
  EXPECT_EQ(Session(other).graph_budget()->limit(), 26 << 25);
  EXPECT_EQ(Session(other).variable_budget()->limit(), 1 << 29);
  EXPECT_FALSE(Session().variable_budget()->limited());
}

TEST(Session, AFailedOptionChangesNothing) {
  SessionOptions options;
  ASSERT_OK(options.Set("variable_budget", "5 * 1024 * 1024 * 1024"));
  EXPECT_EQ(options.variable_budget, uint64_t{5} << 30);
  ASSERT_OK(options.Set("variable_budget", "010"));
  for (const char* text :
       {"", "2**3", "*2", "2*", "-1", "1.5", "1073741824*17179869184"}) {
    EXPECT_FALSE(options.Set("variable_budget", text).ok()) << text;
  }
  EXPECT_EQ(options.variable_budget, 10);
  EXPECT_THAT(options.Set("device_id", "-1"), FailsWith("not an id"));
  EXPECT_THAT(options.Set("budget", "1"), FailsWith("no option"));
}

TEST(Session, FitsExactlyAndFailuresCostNothing) {
  Session session({.variable_budget = 64 + 512 + 576});
  ASSERT_OK(session.Assign("a", Bytes(1)));
  ASSERT_OK(session.Assign("b", Bytes(512)));
  EXPECT_THAT(session.Assign("c", Bytes(577)), FailsWith("576 B left"));
  EXPECT_THAT(session.Assign("c", Bytes(-1)), FailsWith("negative"));
  EXPECT_THAT(session.Assign("c", {Dtype::kF4, {3}}), FailsWith("whole byte"));
  EXPECT_THAT(session.Assign("c", {Dtype::kU8, {1L << 32, 1L << 32}}),
              FailsWith("over the limit"));
  EXPECT_THAT(session.Assign("c", Bytes(1), {MemoryKind::kRemote}),
              FailsWith("no remotely accessible memory"));
  EXPECT_THAT(session.Assign("a", Bytes(1), {MemoryKind::kPinned}),
              FailsWith("in host memory"));
  ASSERT_OK(session.Assign("b", Bytes(512)));
  ASSERT_OK(session.Assign("c", Bytes(513)));
  ASSERT_OK(session.Assign("empty", Bytes(0)));
  EXPECT_EQ(session.variable_budget()->available(), 0);
  EXPECT_EQ(session.used_bytes(MemoryKind::kHost), 1152);
}

TEST(Session, ShapeIsPartOfTheKey) {
  Session session;
  EXPECT_THAT(session.List(), IsEmpty());
  const Variable small = Filled(session.Assign("w", Floats(4)));
  const Variable large = Filled(session.Assign("w", Floats(400)), 9);
  EXPECT_EQ(ValuesOf(small), Ramp(4));
  EXPECT_EQ(session.Find("w"), large);
  EXPECT_EQ(session.Find("w", Floats(4)), small);
  EXPECT_THAT(session.List(), ElementsAre(large));
  EXPECT_THAT(session.List(true), ElementsAre(small, large));
  ASSERT_OK(session.Free("w", Floats(400)));
  EXPECT_EQ(session.Find("w"), small);
}

TEST(Session, ReusesAndReturnsFreedSpace) {
  auto memory = std::make_shared<ArenaMemory>(std::make_unique<HostMemory>());
  Session session({.memory = [&](MemoryKind) { return memory; }});
  void* first = Filled(session.Assign("a", Floats(1000))).data();
  ASSERT_OK(session.Free("a"));
  ASSERT_OK_AND_ASSIGN(const Variable b, session.Assign("b", Floats(1000)));
  EXPECT_EQ(b.data(), first);
  EXPECT_THAT(ValuesOf(b), Each(0));
  ASSERT_OK(session.Assign("big", Bytes(1 << 28), {.zero = false}));
  ASSERT_OK(session.Free("big"));
  EXPECT_LE(memory->stats().committed_bytes, 8 << 20);
}

TEST(Session, LogicalAddressesComeBeforeMemory) {
  int asked = 0;
  Session session({.memory = [&](MemoryKind kind) {
    ++asked;
    return DefaultMemories()(kind);
  }});
  ASSERT_OK_AND_ASSIGN(const uint64_t w, session.Declare("w", Bytes(512)));
  ASSERT_OK_AND_ASSIGN(const uint64_t none, session.Declare("0", Bytes(0)));
  ASSERT_OK(session.Declare("next", Bytes(512)));
  ASSERT_OK(session.Declare("huge", Bytes(1L << 50)));
  EXPECT_EQ(asked, 0);
  EXPECT_GE(w, Session::kLogicalBase);
  EXPECT_EQ(session.Locate(w + 511).name(), "w");
  EXPECT_EQ(session.Locate(none).name(), "0");
  EXPECT_THAT(session.Translate(w, 1), FailsWith("no memory yet"));

  ASSERT_OK_AND_ASSIGN(const Variable real, session.Assign("w", Bytes(512)));
  EXPECT_EQ(*session.Translate(w + 12, 500),
            static_cast<char*>(real.data()) + 12);
  EXPECT_THAT(session.Translate(w + 12, 501), FailsWith("pass the end"));
  EXPECT_THAT(session.Translate(w + 1, UINT64_MAX), FailsWith("pass the end"));
  for (const uint64_t stray : {w - 1, w + 512, uint64_t{0}, UINT64_MAX}) {
    EXPECT_THAT(session.Translate(stray, 1), FailsWith("no variable holds"));
  }
  ASSERT_OK(session.Free("w"));
  ASSERT_OK(session.Assign("w", Bytes(512)));
  EXPECT_FALSE(session.Locate(w));
}

TEST(Session, BindsTheCallersMemory) {
  auto values = std::make_shared<std::vector<float>>(Ramp(4));
  void* data = values->data();
  const std::weak_ptr<void> owner = values;
  Session session;
  ASSERT_OK_AND_ASSIGN(const uint64_t w, session.Declare("w", Floats(4)));
  EXPECT_THAT(session.Bind("w", Floats(4), data, 15), FailsWith("needs 16"));
  ASSERT_OK_AND_ASSIGN(Variable bound, session.Bind("w", Floats(4), data, 16,
                                                    {}, std::move(values)));
  EXPECT_EQ(*session.Translate(w, 16), data);
  EXPECT_EQ(session.variable_budget()->used(), 0);
  EXPECT_THAT(session.Bind("w", Floats(4), data, 16), FailsWith("already"));
  ASSERT_OK(session.Free("w"));
  EXPECT_EQ(ValuesOf(bound), Ramp(4));
  bound = {};
  EXPECT_TRUE(owner.expired());
}

TEST(Session, CommitsAllOrNothing) {
  Session session;
  const std::array staged = {
      Filled(session.Stage("a", Floats(4), MemoryKind::kHost)),
      Filled(session.Stage("b", Floats(4), MemoryKind::kHost))};
  EXPECT_THAT(Session().Commit(staged), FailsWith("this session"));
  EXPECT_THAT(session.Commit(std::array{staged[0], staged[0]}),
              FailsWith("twice"));
  ASSERT_OK(session.Declare("b", Floats(4)));
  EXPECT_THAT(session.Commit(staged), FailsWith("meanwhile"));
  EXPECT_FALSE(session.Find("a"));
  ASSERT_OK(session.Free("b"));
  ASSERT_OK(session.Commit(staged));
  EXPECT_EQ(ValuesOf(session.Find("b")), Ramp(4));
}

TEST(Session, HoldsEveryKindAndReturnsItAll) {
  for (const bool virtual_memory : {true, false}) {
    auto gpu = SimulatedDriver::Create({.virtual_memory = virtual_memory});
    alignas(64) static std::array<char, 2 << 20> window;
    ASSERT_OK_AND_ASSIGN(auto remote,
                         ArenaMemory::InRegion(window.data(), window.size()));
    EXPECT_EQ(remote->region().size, window.size());
    Session session({.memory = DefaultMemories(0, gpu->driver(), remote)});
    ASSERT_OK(session.Assign("first", Floats(1)));
    EXPECT_EQ(gpu->Calls(), 0);
    for (int i = 0; i < kMemoryKinds; ++i) {
      const auto kind = static_cast<MemoryKind>(i);
      const auto w =
          session.Assign(MemoryKindName(kind), Floats(300'000), {kind});
      ASSERT_OK(w);
      EXPECT_EQ(w->host_accessible(), kind != MemoryKind::kDevice);
      EXPECT_TRUE(ValuesOf(*w) == std::vector<float>(300'000));
      EXPECT_TRUE(ValuesOf(Filled(w)) == Ramp(300'000));
      EXPECT_EQ(session.Locate(w->logical_address()).kind(), kind);
    }
    EXPECT_THAT(session.Assign("more", Floats(300'000), {MemoryKind::kRemote}),
                FailsWith("variable \"more\""));
    session.Close();
    EXPECT_EQ(remote->stats().used_bytes, 0);
    EXPECT_EQ(gpu->LiveObjects(), 0);
    EXPECT_THAT(gpu->TakeViolations(), IsEmpty());
  }
}

TEST(SessionRegistry, TheProcessHasOneThatAllCallersShare) {
  const auto session = SessionRegistry::Global().Create(7);
  ASSERT_OK(session);
  EXPECT_EQ(SessionRegistry::Global().Find(7), *session);
  EXPECT_OK(SessionRegistry::Global().Remove(7));
}

TEST(SessionRegistry, IsolatesSessionsAndOutlivesNoHandle) {
  SessionRegistry registry({.job_id = 5, .variable_budget = 1000});
  ASSERT_OK_AND_ASSIGN(auto a, registry.Create(0));
  ASSERT_OK_AND_ASSIGN(
      auto b, registry.GetOrCreate(7, {.device_id = 1, .variable_budget = 64}));
  EXPECT_THAT(registry.Create(7), FailsWith("exists already"));
  EXPECT_THAT(registry.Create(-1), FailsWith("negative"));
  EXPECT_EQ(*registry.GetOrCreate(7), b);
  EXPECT_THAT(registry.Ids(), ElementsAre(0, 7));
  EXPECT_EQ(a->variable_budget()->limit(), 1000);
  EXPECT_EQ(b->variable_budget()->limit(), 64);
  EXPECT_EQ(std::tuple(b->id(), b->device_id(), b->job_id()),
            std::tuple(7, 1, 5));

  Filled(a->Assign("w", Floats(4)), 1);
  const Variable w = Filled(b->Assign("w", Floats(4)), 2);
  ASSERT_OK(registry.Remove(7));
  EXPECT_EQ(registry.Find(7), nullptr);
  EXPECT_THAT(registry.Remove(7), FailsWith("no session 7"));
  EXPECT_THAT(b->Assign("v", Bytes(0)), FailsWith("session 7 is closed"));
  EXPECT_FALSE(b->Find("w"));
  b = nullptr;
  EXPECT_EQ(ValuesOf(w), Ramp(4, 2));
  EXPECT_EQ(ValuesOf(a->Find("w")), Ramp(4, 1));
}

}  // namespace
}  // namespace tensorstow::varmgr
