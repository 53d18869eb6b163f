#include "tensorstow/lazy_array/lazy_array.h"

#include <atomic>
#include <functional>
#include <latch>
#include <stdexcept>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "tensorstow/base/testing.h"
#include "tensorstow/fuzz/stress.h"
#include "tensorstow/lazy_array/lazy_array_subject.h"

namespace tensorstow {
namespace {

auto Make(int value) {
  return [value] { return std::make_unique<int>(value); };
}

struct OnDeath {
  ~OnDeath() { action(); }
  std::function<void()> action;
};
auto MakeOnDeath(const std::function<void()>& action) {
  return [action] { return std::make_unique<OnDeath>(action); };
}

TEST(LazyArrayTest, CreatesFindsVisitsAndErasesAtAnyIndex) {
  LazyArray<int> array;
  const std::vector<int64_t> indices = {0,    15,   16,        63,       64,
                                        4095, 4096, INT32_MAX, INT64_MAX};
  for (int i = indices.size() - 1; i >= 0; --i) {
    EXPECT_FALSE(array.Find(indices[i]));
    ASSERT_OK(array.GetOrCreate(indices[i], Make(i)));
    EXPECT_EQ(**array.GetOrCreate(indices[i], Make(-1)), i);
  }
  std::vector<int64_t> visited;
  array.ForEach([&](int64_t index, int&) { visited.push_back(index); });
  EXPECT_EQ(visited, indices);
  EXPECT_TRUE(array.Erase(4096));
  EXPECT_FALSE(array.Erase(4096));
  EXPECT_EQ(array.size(), indices.size() - 1);
  EXPECT_FALSE(array.Find(-1));
  EXPECT_THAT(array.GetOrCreate(-1, Make(0)), FailsWith("negative"));
}

TEST(LazyArrayTest, RacingThreadsRunOneFactory) {
  LazyArray<int> array;
  std::atomic<int> calls = 0;
  std::vector<std::jthread> threads(8);
  for (auto& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 200; ++i) {
        EXPECT_OK(array.GetOrCreate(i, [&] {
          std::this_thread::yield();
          return std::make_shared<int>(++calls);
        }));
      }
    });
  }
  threads.clear();
  EXPECT_EQ(calls, 200);
}

TEST(LazyArrayTest, AFailedFactoryLeavesTheSlotEmpty) {
  LazyArray<int> array;
  EXPECT_THAT(array.GetOrCreate(1, [] { return std::unique_ptr<int>(); }),
              FailsWith("null"));
  EXPECT_THAT(
      array.GetOrCreate(1, [] { return absl::UnknownError("no device"); }),
      FailsWith("no device"));
  const auto throws = []() -> std::unique_ptr<int> {
    throw std::runtime_error("no");
  };
  EXPECT_THROW(array.GetOrCreate(1, throws).IgnoreError(), std::runtime_error);
  EXPECT_EQ(**array.GetOrCreate(1, Make(7)), 7);
}

TEST(LazyArrayTest, AFactoryMayUseEverySlotButItsOwn) {
  LazyArray<int> array;
  EXPECT_OK(array.GetOrCreate(1, [&] {
    EXPECT_THAT(array.GetOrCreate(1, Make(0)), FailsWith("needs that slot"));
    return std::make_unique<int>(**array.GetOrCreate(100, Make(5)));
  }));
  EXPECT_EQ(*array.Find(1), 5);
}

TEST(LazyArrayTest, FactoriesThatNeedEachOtherDoNotDeadlock) {
  LazyArray<int> array;
  std::latch both(2);
  std::atomic<int> refused = 0;
  const auto create = [&](int index) {
    EXPECT_OK(array.GetOrCreate(index, [&] {
      both.arrive_and_wait();
      refused += !array.GetOrCreate(1 - index, Make(0)).ok();
      return std::make_unique<int>(index);
    }));
  };
  std::jthread other(create, 0);
  create(1);
  other.join();
  EXPECT_EQ(refused, 1);
}

TEST(LazyArrayTest, ASlowFactoryHoldsUpNothingAndLosesToAClear) {
  LazyArray<int> array;
  std::latch started(1);
  std::latch go_on(1);
  std::jthread slow([&] {
    const auto factory = [&] {
      started.count_down();
      go_on.wait();
      return std::make_unique<int>();
    };
    EXPECT_THAT(array.GetOrCreate(0, factory), FailsWith("cleared"));
  });
  started.wait();
  EXPECT_OK(array.GetOrCreate(1, Make(1)));
  array.Clear();
  go_on.count_down();
  slow.join();
  EXPECT_EQ(array.size(), 0);
}

TEST(LazyArrayTest, NothingIsCreatedUntilTheLastClearEnds) {
  LazyArray<OnDeath> array;
  ASSERT_OK(array.GetOrCreate(0, MakeOnDeath([&] {
                                std::jthread([&] { array.Clear(); }).join();
                                EXPECT_THAT(
                                    array.GetOrCreate(1, MakeOnDeath([] {})),
                                    FailsWith("being cleared"));
                              })));
  array.Clear();
  EXPECT_OK(array.GetOrCreate(1, MakeOnDeath([] {})));
}

TEST(LazyArrayTest, AnElementDiesWithItsLastHolder) {
  int deaths = 0;
  std::vector<LazyArray<OnDeath>::Ref> refs(20);
  {
    LazyArray<OnDeath> array;
    ASSERT_OK(array.GetOrCreate(3, MakeOnDeath([&] { ++deaths; })));
    std::jthread([&] { refs[0] = array.Find(3); }).join();
    for (size_t i = 1; i < refs.size(); ++i) refs[i] = array.Find(3);
  }
  for (; !refs.empty(); refs.pop_back()) EXPECT_EQ(deaths, 0);
  EXPECT_EQ(deaths, 1);
}

TEST(LazyArrayTest, ReadersRaceWithClears) {
  LazyArray<std::shared_ptr<int>> array;
  const auto token = std::make_shared<int>(42);
  std::vector<std::jthread> threads(4);
  for (auto& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 100'000; ++i) {
        const auto ref = array.GetOrCreate(
            0, [&] { return std::make_unique<std::shared_ptr<int>>(token); });
        if (ref.ok()) ASSERT_EQ(***ref, 42);
        if (i % 100 == 0) array.Clear();
      }
    });
  }
  threads.clear();
  array.Clear();
  EXPECT_EQ(token.use_count(), 1);
}

TEST(LazyArrayTest, SurvivesStress) {
  EXPECT_OK(Stress(
      [](Faults& faults) { return std::make_unique<LazyArraySubject>(faults); },
      kLazyArrayStress));
}

}  // namespace
}  // namespace tensorstow
