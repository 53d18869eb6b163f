// A guard that gives one thread a pool to itself.

#ifndef TENSORSTOW_POOL_PAUSED_H_
#define TENSORSTOW_POOL_PAUSED_H_

#include "tensorstow/pool/pool.h"

namespace tensorstow {

// Holds the pool's lock, and keeps every thread out of its cache.
class Pool::Paused {
 public:
  explicit Paused(Pool& pool) : pool_(pool) {
    pool_.caches_.lock();
    pool_.caches_.Close();
  }
  Paused(const Paused&) = delete;
  Paused& operator=(const Paused&) = delete;
  ~Paused() {
    pool_.caches_.Open();
    pool_.caches_.unlock();
  }

 private:
  Pool& pool_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_POOL_PAUSED_H_
