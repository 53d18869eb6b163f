#include "tensorstow/pool/caretaker.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <mutex>
#include <thread>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"

namespace tensorstow {

namespace {

struct Registry {
  std::mutex mutex;
  absl::flat_hash_map<Ward*, Budget*> wards;
  absl::flat_hash_map<Budget*, int> wards_of_budget;
};

std::atomic<bool> running = false;

Registry& TheRegistry() {
  static absl::NoDestructor<Registry> registry;
  return *registry;
}

void BeforeFork() {
  Registry& registry = TheRegistry();
  registry.mutex.lock();
  for (const auto& [budget, count] : registry.wards_of_budget) {
    budget->reclaim_mutex().lock();
  }
  for (const auto& [ward, budget] : registry.wards) ward->BeforeFork();
}

void AfterFork(bool in_child) {
  Registry& registry = TheRegistry();
  if (in_child) running = false;
  for (const auto& [ward, budget] : registry.wards) ward->AfterFork(in_child);
  for (const auto& [budget, count] : registry.wards_of_budget) {
    budget->reclaim_mutex().unlock();
  }
  registry.mutex.unlock();
}

void* Run(void*) {
  pthread_setname_np(pthread_self(), "tensorstow");
  Registry& registry = TheRegistry();
  while (true) {
    std::this_thread::sleep_for(std::chrono::seconds(1));
    const std::lock_guard lock(registry.mutex);
    if (registry.wards.empty()) {
      running = false;
      return nullptr;
    }
    for (const auto& [ward, budget] : registry.wards) ward->Tend();
  }
}

}  // namespace

void AddWard(Ward& ward, Budget& budget) {
  Registry& registry = TheRegistry();
  static std::once_flag once;
  std::call_once(once, [] {
    pthread_atfork(
        BeforeFork, [] { AfterFork(false); }, [] { AfterFork(true); });
  });
  const std::lock_guard lock(registry.mutex);
  registry.wards[&ward] = &budget;
  ++registry.wards_of_budget[&budget];
}

void RemoveWard(Ward& ward) {
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  Budget* budget = registry.wards.extract(&ward).mapped();
  if (--registry.wards_of_budget[budget] == 0) {
    registry.wards_of_budget.erase(budget);
  }
}

void WakeCaretaker() {
  if (running.load(std::memory_order_relaxed) || running.exchange(true)) return;
  // The thread inherits this mask, and so takes none of the program's signals.
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  pthread_t thread;
  if (pthread_create(&thread, nullptr, Run, nullptr) == 0) {
    pthread_detach(thread);
  } else {
    running = false;
  }
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
}

}  // namespace tensorstow
