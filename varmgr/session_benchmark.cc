// Look-ups among 100,000 variables, against a mutex and an unordered_map. Each
// reads the variable's address. The target is 5 times the peer on 2 threads.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <mutex>
#include <random>
#include <string>
#include <unordered_map>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "benchmark/benchmark.h"
#include "tensorstow/varmgr/session.h"

namespace tensorstow {
namespace {

constexpr int kVariables = 100'000;

struct Fixture {
  Fixture() {
    for (int i = 0; i < kVariables; ++i) {
      names.push_back(absl::StrCat("model.layers.", i / 1000, ".mlp.experts.",
                                   i % 1000, ".weight"));
      session.Assign(names.back(), {Dtype::kF32, {16}}).IgnoreError();
    }
    for (const std::string& name : names) map[name] = session.Find(name).data();
  }

  Session session;
  std::vector<std::string> names;
  std::mutex mutex;
  std::unordered_map<std::string, void*> map;
};

Fixture& TheFixture() {
  static absl::NoDestructor<Fixture> fixture;
  return *fixture;
}

// Each thread goes through every variable, in a random order of its own.
template <typename MakeKey, typename LookUp>
void Run(benchmark::State& state, MakeKey make_key, LookUp look_up) {
  Fixture& fixture = TheFixture();
  std::vector<std::string_view> order(fixture.names.begin(),
                                      fixture.names.end());
  std::ranges::shuffle(order, std::mt19937(state.thread_index()));
  std::vector<decltype(make_key(fixture, ""))> keys;
  keys.reserve(order.size());
  for (const std::string_view name : order) {
    keys.push_back(make_key(fixture, name));
  }
  while (state.KeepRunningBatch(kVariables)) {
    // A sum, since DoNotOptimize alone lets GCC leave an address unread.
    uintptr_t sum = 0;
    for (const auto& key : keys) {
      sum += reinterpret_cast<uintptr_t>(look_up(fixture, key));
    }
    benchmark::DoNotOptimize(sum);
  }
  state.SetItemsProcessed(state.iterations());
}

std::string NameOf(Fixture&, std::string_view name) {
  return std::string(name);
}

void MutexAndMap(benchmark::State& state) {
  Run(state, NameOf, [](Fixture& fixture, const std::string& name) {
    const std::lock_guard lock(fixture.mutex);
    return fixture.map.find(name)->second;
  });
}

void ByName(benchmark::State& state) {
  Run(state, NameOf, [](Fixture& fixture, const std::string& name) {
    return fixture.session.Find(name).data();
  });
}

void ByHandle(benchmark::State& state) {
  Run(
      state,
      [](Fixture& fixture, std::string_view name) {
        return fixture.session.Find(name);
      },
      [](Fixture&, const Variable& variable) { return variable.data(); });
}

void ByLogicalAddress(benchmark::State& state) {
  Run(
      state,
      [](Fixture& fixture, std::string_view name) {
        return fixture.session.Find(name).logical_address();
      },
      [](Fixture& fixture, uint64_t address) {
        return *fixture.session.Translate(address, 64);
      });
}

BENCHMARK(MutexAndMap)->ThreadRange(1, 2)->UseRealTime();
BENCHMARK(ByName)->ThreadRange(1, 2)->UseRealTime();
BENCHMARK(ByHandle)->ThreadRange(1, 2)->UseRealTime();
BENCHMARK(ByLogicalAddress)->ThreadRange(1, 2)->UseRealTime();

}  // namespace
}  // namespace tensorstow
