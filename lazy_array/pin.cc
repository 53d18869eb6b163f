#include "tensorstow/lazy_array/pin.h"

#include <pthread.h>

#include <array>
#include <deque>
#include <mutex>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_set.h"

namespace tensorstow {

namespace {

// A thread that holds more Pins than this, less one, counts the rest.
constexpr int kRecordsPerThread = 8;

}  // namespace

struct alignas(64) Pin::Records {
  std::array<Record, kRecordsPerThread> records;
};

// Records are never freed, since a Pin may outlive the thread that made it.
struct Pin::Registry {
  Registry() {
    AsymmetricFence::Prepare();
    pthread_key_create(&key, [](void* first) {
      Registry& registry = TheRegistry();
      const std::lock_guard lock(registry.mutex);
      registry.unclaimed.push_back(static_cast<Record*>(first));
      first_record_ = nullptr;
    });
    const auto unlock = [] { TheRegistry().mutex.unlock(); };
    pthread_atfork([] { TheRegistry().mutex.lock(); }, unlock, unlock);
  }

  pthread_key_t key = -1;
  std::mutex mutex;
  std::deque<Records> all;
  std::vector<Record*> unclaimed;
};

Pin::Registry& Pin::TheRegistry() {
  static absl::NoDestructor<Registry> registry;
  return *registry;
}

Pin::Record* Pin::ClaimRecords() {
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  if (registry.unclaimed.empty()) {
    registry.unclaimed.push_back(registry.all.emplace_back().records.data());
  }
  Record* first = registry.unclaimed.back();
  registry.unclaimed.pop_back();
  pthread_setspecific(registry.key, first);
  return first;
}

Pin Pin::LoadSlowly(const std::atomic<Pinnable*>& source) {
  while (Pinnable* object = source.load(std::memory_order_acquire)) {
    if (first_record_ == nullptr) first_record_ = ClaimRecords();
    Record* record = first_record_;
    Record* last = record + kRecordsPerThread - 1;
    while (record != last && record->taken.load(std::memory_order_acquire))
      ++record;
    if (!Protect(*record, source, object)) continue;
    Pin pin(object, record);
    if (record != last) return pin;
    // A copy holds a count, which leaves the last record free for next time.
    return {std::as_const(pin)};
  }
  return {};
}

void Pin::Settle(Record& record) {
  Pinnable* owed = record.owed.exchange(nullptr);
  record.taken.store(false, std::memory_order_release);
  if (owed != nullptr) Drop(owed);
}

void Pin::Drop(Pinnable* object) {
  if (object->count.fetch_sub(1, std::memory_order_acq_rel) == 1) delete object;
}

void Pin::Retire(std::span<const Pin> objects) {
  if (objects.empty()) return;
  absl::flat_hash_set<Pinnable*> retired;
  for (const Pin& pin : objects) retired.insert(pin.get());

  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  // After this, a reader has either shown its record or seen the empty source.
  AsymmetricFence::Heavy();
  std::vector<std::pair<Record*, Pinnable*>> debtors;
  for (Records& thread : registry.all) {
    for (Record& record : thread.records) {
      Pinnable* object = record.object.load(std::memory_order_acquire);
      if (!retired.contains(object)) continue;
      object->count.fetch_add(1);
      record.owed.store(object);
      debtors.emplace_back(&record, object);
    }
  }
  if (debtors.empty()) return;
  // After this, a reader has either shown that it left or will see its debt.
  AsymmetricFence::Heavy();
  for (const auto& [record, object] : debtors) {
    if (record->object.load(std::memory_order_acquire) != object &&
        record->owed.exchange(nullptr) != nullptr) {
      object->count.fetch_sub(1);
    }
  }
}

}  // namespace tensorstow
