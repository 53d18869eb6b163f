// The allocators under comparison, each called through its own entry points.

#ifndef TENSORSTOW_PERF_ALLOCATORS_PEERS_H_
#define TENSORSTOW_PERF_ALLOCATORS_PEERS_H_

#include <cstddef>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace tensorstow {

struct Contender {
  // Returns a block aligned to 64 bytes, as frameworks ask.
  void* (*allocate)(size_t size);
  void (*free)(void* block);
  void (*free_sized)(void* block, size_t size);  // Only tcmalloc's is loaded.
};

// "tensorstow" first, and then the peers.
const std::vector<std::string>& ContenderNames();

// Loads one into this process. `prefix` is the conda environment that has the
// peers. Each process should load just one.
absl::StatusOr<Contender> LoadContender(const std::string& name,
                                        const std::string& prefix);

}  // namespace tensorstow

#endif  // TENSORSTOW_PERF_ALLOCATORS_PEERS_H_
