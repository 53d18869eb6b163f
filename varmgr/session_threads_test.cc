#include <atomic>
#include <chrono>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/base/testing.h"
#include "tensorstow/varmgr/session.h"
#include "tensorstow/varmgr/session_registry.h"
#include "tensorstow/varmgr/testing.h"

namespace tensorstow::varmgr {
namespace {

const Descriptor kForm = {Dtype::kF32, {64}};

void Race(int threads, absl::FunctionRef<void(int)> work) {
  std::vector<std::jthread> running;
  running.reserve(threads);
  for (int i = 0; i < threads; ++i) running.emplace_back(work, i);
}

TEST(Threads, ReadersMissNothingWhileTheTableChurns) {
  FakeMachine machine;
  Session session({.memory = FakeMemory::Provider(machine)});
  constexpr int kNames = 1500;
  // Each name is settled after its neighbours, so their removal moves it.
  std::atomic<int> settled = 0;
  Race(3, [&](int thread) {
    if (thread == 0) {
      for (int i = 0; i < kNames; i += 50) {
        for (int j = 0; j < 100; ++j) {
          Filled(session.Assign(absl::StrCat("brief", j), kForm));
        }
        for (int j = i; j < i + 50; ++j, ++settled) {
          Filled(session.Assign(absl::StrCat(j), kForm));
        }
        for (int j = 0; j < 100; ++j) {
          EXPECT_OK(session.Free(absl::StrCat("brief", j)));
          EXPECT_OK(session.Relabel(absl::StrCat(i),
                                    {Dtype::kF32, {j % 2 + 1, 64 >> j % 2}}));
        }
      }
      settled = -1;
    }
    for (int i = 0, count = 0; (count = settled) >= 0; ++i) {
      if (count == 0) continue;
      const Variable found =
          session.Find(absl::StrCat(count - 1 - i % std::min(count, 50)));
      ASSERT_TRUE(found);
      ASSERT_TRUE(session.Locate(found.logical_address()));
      if (const Variable brief = session.Find(absl::StrCat("brief", i % 100))) {
        ASSERT_EQ(brief.size(), 256);
      }
    }
  });
  EXPECT_EQ(machine.blocks, kNames);
}

TEST(Threads, RacersShareOneAllocationAndOneConversion) {
  Road road = *Road::From(kForm);
  ASSERT_OK(road.Cast(Dtype::kF16));
  for (int round = 0; round < 30; ++round) {
    FakeMachine machine;
    Session session(
        {.variable_budget = 256, .memory = FakeMemory::Provider(machine)});
    Race(4, [&](int) { EXPECT_OK(session.Assign("w", kForm)); });
    Filled(session.Get("w"));
    ASSERT_TRUE(session.variable_budget()->SetLimit(512));
    Race(4, [&](int) { EXPECT_OK(session.Convert("w", road)); });
    EXPECT_EQ(machine.fail_in, -2);
    EXPECT_EQ(ValuesOf(session.Find("w")), Ramp(64));

    ASSERT_OK(session.Declare("shared", kForm));
    Race(4, [&](int graph) {
      ASSERT_OK(session.AddGraph(graph, {"shared"}));
      ASSERT_OK_AND_ASSIGN(const auto loaded, session.LoadGraph(graph));
      EXPECT_EQ(loaded[0], session.Find("shared"));
    });
  }
}

// The first allocation ends well after the second.
class OvertakenMemory final : public VariableMemory {
 public:
  absl::StatusOr<void*> Allocate(size_t size, size_t /*alignment*/) override {
    if (++calls == 1) {
      while (calls == 1) std::this_thread::yield();
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
    return operator new(size);
  }
  void Free(void* block, size_t /*size*/) override { operator delete(block); }

  std::atomic<int> calls = 0;
};

TEST(Threads, AGraphsLoadDoesNotFailAnAssign) {
  auto memory = std::make_shared<OvertakenMemory>();
  Session session({.memory = [&](MemoryKind) { return memory; }});
  ASSERT_OK(session.Declare("w", kForm));
  ASSERT_OK(session.AddGraph(1, {"w"}));
  Race(2, [&](int thread) {
    if (thread == 0) {
      ASSERT_OK_AND_ASSIGN(const Variable w, session.Assign("w", kForm));
      EXPECT_EQ(w, session.Find("w"));
      return;
    }
    while (memory->calls == 0) std::this_thread::yield();
    ASSERT_OK_AND_ASSIGN(const auto loaded, session.LoadGraph(1));
    EXPECT_EQ(loaded[0], session.Find("w"));
  });
  EXPECT_EQ(session.variable_budget()->used(), 256);
}

TEST(Threads, SessionsAreRemovedWhileInUse) {
  FakeMachine machine;
  SessionRegistry registry({.memory = FakeMemory::Provider(machine)});
  Race(4, [&](int thread) {
    for (int i = 0; i < 1500; ++i) {
      if (i % 16 == thread) registry.Clear();
      ASSERT_OK_AND_ASSIGN(auto session, registry.GetOrCreate(i % 2));
      const auto w = session->Assign(absl::StrCat(thread), kForm);
      session = nullptr;
      if (w.ok()) {
        ASSERT_EQ(ValuesOf(Filled(w, i)), Ramp(64, i));
      } else {
        ASSERT_THAT(w, FailsWith("is closed"));
      }
    }
  });
  registry.Clear();
  EXPECT_EQ(machine.blocks, 0);
}

}  // namespace
}  // namespace tensorstow::varmgr
