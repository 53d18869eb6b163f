#include "tensorstow/pool/thread_cache.h"

#include <pthread.h>

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace tensorstow {

namespace {

// Taking favour back costs about as much as this many uses of the lock.
constexpr int kStreakForFavour = 2048;

std::atomic<uint64_t> next_id = 1;

void WaitUntilOutside(const ThreadCache& cache) {
  WaitUntil([&] { return !cache.busy.load(std::memory_order_acquire); });
}

}  // namespace

struct ThreadCaches::Owned {
  absl::flat_hash_map<uint64_t, std::shared_ptr<ThreadCache>> by_id;
};

[[gnu::tls_model("initial-exec")]] constinit thread_local std::array<
    ThreadCaches::Recent, ThreadCaches::kRecent> ThreadCaches::recent_ =
    NoneRecent();
constinit CacheFlags ThreadCaches::no_cache_;
constinit thread_local ThreadCaches::Owned* ThreadCaches::owned_ = nullptr;

ThreadCaches::ThreadCaches() : id_(next_id++) { AsymmetricFence::Prepare(); }

ThreadCaches::~ThreadCaches() {
  for (const auto& cache : caches_) {
    // A thread may still point to it when another pool has this address.
    cache->open_for = nullptr;
    cache->abandoned = true;
  }
}

void ThreadCaches::ForgetRecent() {
  recent_ = NoneRecent();
  last_ = &no_cache_;
}

ThreadCache* ThreadCaches::RecallSlowly() const {
  if (owned_ == nullptr) return nullptr;
  const auto entry = owned_->by_id.find(id_);
  if (entry == owned_->by_id.end()) return nullptr;
  recent_[slot_] = {id_, entry->second.get()};
  return entry->second.get();
}

ThreadCache& ThreadCaches::Mine() {
  if (ThreadCache* cache = Recall()) return *cache;
  // A key's destructor runs after those of thread_local objects, which may
  // free blocks, and runs again if another key's destructor comes back here.
  static const pthread_key_t key = [] {
    pthread_key_t created = -1;
    pthread_key_create(&created, OnThreadExit);
    return created;
  }();
  if (owned_ == nullptr) {
    owned_ = new Owned;
    pthread_setspecific(key, owned_);
  }
  ForgetRecent();
  absl::erase_if(owned_->by_id, [](const auto& entry) {
    return entry.second->abandoned.load();
  });
  auto cache = std::ranges::find_if(
      caches_, [](const auto& other) { return other->abandoned.load(); });
  if (cache == caches_.end()) {
    cache =
        caches_.emplace(cache, std::make_shared_for_overwrite<ThreadCache>());
  }
  (*cache)->abandoned = false;
  if (closings_ == 0) (*cache)->open_for = this;
  owned_->by_id[id_] = *cache;
  return *Recall();
}

void ThreadCaches::OnThreadExit(void* owned) {
  const std::unique_ptr<Owned> caches(static_cast<Owned*>(owned));
  ForgetRecent();
  owned_ = nullptr;
  for (const auto& [id, cache] : caches->by_id) cache->abandoned = true;
}

void ThreadCaches::CourtFavour() {
  ThreadCache& cache = Mine();
  if (std::exchange(suitor_, &cache) != &cache) streak_ = 0;
  if (streak_ < kStreakForFavour) {
    ++streak_;
  } else {
    favourite_ = &cache;
    cache.favoured.store(true, std::memory_order_relaxed);
  }
}

void ThreadCaches::Unfavour() {
  if (favourite_ == Recall()) return;
  favourite_->favoured.store(false, std::memory_order_relaxed);
  AsymmetricFence::Heavy();
  WaitUntilOutside(*favourite_);
  favourite_ = nullptr;
  streak_ = 0;
}

void ThreadCaches::Close() {
  if (closings_++ > 0) return;
  for (const auto& cache : caches_) {
    cache->open_for.store(nullptr, std::memory_order_relaxed);
  }
  const ThreadCache* mine = Recall();
  if (std::ranges::all_of(caches_, [&](const auto& cache) {
        return cache.get() == mine || cache->abandoned;
      })) {
    return;
  }
  AsymmetricFence::Heavy();
  for (const auto& cache : caches_) WaitUntilOutside(*cache);
}

void ThreadCaches::Open() {
  if (--closings_ > 0) return;
  for (const auto& cache : caches_) {
    cache->open_for.store(this, std::memory_order_release);
  }
}

uint64_t ThreadCaches::Prune() {
  uint64_t allocations = 0;
  std::erase_if(caches_, [&](const auto& cache) {
    if (!cache->abandoned) return false;
    const auto totals = cache->stacks.totals();
    if (totals.blocks == 0) allocations += totals.counted;
    return totals.blocks == 0;
  });
  return allocations;
}

void ThreadCaches::AbandonOthers() {
  const ThreadCache* mine = Recall();
  for (const auto& cache : caches_) {
    if (cache.get() == mine) continue;
    cache->busy = false;
    cache->abandoned = true;
  }
}

}  // namespace tensorstow
