// Free small blocks that one thread reuses with no lock and no atomic
// read-modify-write, and that another thread can still take away.

#ifndef TENSORSTOW_POOL_THREAD_CACHE_H_
#define TENSORSTOW_POOL_THREAD_CACHE_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "tensorstow/lazy_array/asymmetric_fence.h"
#include "tensorstow/pool/block_stacks.h"
#include "tensorstow/pool/spin_lock.h"

namespace tensorstow {

class ThreadCaches;

// What a thread and the pool signal to each other about a cache.
struct CacheFlags {
  // Null while closed, so that one comparison says both whose and whether.
  std::atomic<const ThreadCaches*> open_for = nullptr;
  std::atomic<bool> busy = false;
  std::atomic<bool> favoured = false;
  // Set by whichever of the thread and the pool ends first.
  std::atomic<bool> abandoned = false;
};

struct alignas(64) ThreadCache : CacheFlags {
  static constexpr unsigned kDepth = 64;

  unsigned next_victim = kSizeClasses - 1;
  BlockStacks<kDepth> stacks;
};

// One pool's caches, and its lock. A thread uses its cache inside an Entry, or
// under the lock. Others use it under the lock, while the caches are closed.
//
// A thread that has had the lock to itself for a while is favoured: its Entry
// then stands for the lock too, until another thread asks for that.
class ThreadCaches {
 public:
  // A short section that never waits. It costs two plain stores.
  class Entry {
   public:
    [[gnu::always_inline]] explicit Entry(const ThreadCaches& caches) {
      Enter(last_);
      std::atomic_signal_fence(std::memory_order_seq_cst);
      if (OpenFor(caches)) [[likely]]
        return;
      Leave();
      Enter(recent_[caches.slot_].cache);
      AsymmetricFence::Light();
      if (AsymmetricFence::expedited()) last_ = flags_;
      open_ = OpenFor(caches);
    }
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry() { Leave(); }

    // False if the caches are closed, or Remind must find this thread's.
    bool open() const { return open_; }
    bool favoured() const {
      return open_ && flags_->favoured.load(std::memory_order_relaxed);
    }
    ThreadCache& cache() const { return static_cast<ThreadCache&>(*flags_); }

   private:
    void Enter(CacheFlags* flags) {
      flags_ = flags;
      flags->busy.store(true, std::memory_order_relaxed);
    }
    bool OpenFor(const ThreadCaches& caches) const {
      return flags_->open_for.load(std::memory_order_acquire) == &caches;
    }
    void Leave() { flags_->busy.store(false, std::memory_order_release); }

    CacheFlags* flags_ = nullptr;
    bool open_ = true;
  };

  ThreadCaches();
  ~ThreadCaches();

  // The calling thread's cache, or null if it has none.
  ThreadCache* Recall() const {
    const Recent& recent = recent_[slot_];
    return recent.id == id_ ? static_cast<ThreadCache*>(recent.cache)
                            : RecallSlowly();
  }

  // True if this thread has a cache that an Entry could not find until now.
  bool Remind() const {
    return recent_[slot_].id != id_ && RecallSlowly() != nullptr;
  }

  void lock() {
    lock_.lock();
    if (favourite_ != nullptr) [[unlikely]]
      Unfavour();
  }
  void unlock() { lock_.unlock(); }

  // The rest need the lock.

  // The calling thread's cache: if it has none, an exited thread's or a new
  // one.
  ThreadCache& Mine();
  // Counts a use of the lock that being favoured would have saved.
  void CourtFavour();

  // Returns once no thread is in an open Entry. Closings nest.
  void Close();
  void Open();
  std::span<const std::shared_ptr<ThreadCache>> all() const { return caches_; }
  // Deletes the empty caches of threads that have exited, and returns the
  // allocations that they had counted.
  uint64_t Prune();
  // In a forked child, while closed: only the calling thread is left.
  void AbandonOthers();

 private:
  struct Recent {
    uint64_t id;
    CacheFlags* cache;
  };
  struct Owned;
  static constexpr int kRecent = 8;
  static constexpr std::array<Recent, kRecent> NoneRecent() {
    std::array<Recent, kRecent> none = {};
    none.fill({0, &no_cache_});
    return none;
  }

  ThreadCache* RecallSlowly() const;
  void Unfavour();
  static void ForgetRecent();
  static void OnThreadExit(void* owned);

  // Lets an Entry set `busy` before it has checked anything.
  static CacheFlags no_cache_;
  // Initial-exec makes the look-up one instruction in a shared library too.
  [[gnu::tls_model("initial-exec")]] static constinit thread_local std::array<
      Recent, kRecent> recent_;
  // The cache of the pool that this thread used last. It is entered with no
  // fence, so it is set only where light fences are free.
  [[gnu::tls_model(
      "initial-exec")]] static inline constinit thread_local CacheFlags* last_ =
      &no_cache_;
  static constinit thread_local Owned* owned_;

  const uint64_t id_;  // Never zero, and never reused.
  const uint64_t slot_ = id_ % kRecent;

  alignas(64) SpinLock lock_;
  ThreadCache* favourite_ = nullptr;
  const ThreadCache* suitor_ = nullptr;
  int streak_ = 0;
  int closings_ = 0;
  std::vector<std::shared_ptr<ThreadCache>> caches_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_POOL_THREAD_CACHE_H_
