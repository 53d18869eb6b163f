// Which streams' work may touch each address.

#ifndef TENSORSTOW_POOL_CUDA_USE_MAP_H_
#define TENSORSTOW_POOL_CUDA_USE_MAP_H_

#include <cstdint>
#include <memory>

#include "absl/container/btree_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "tensorstow/arena/range_index.h"
#include "tensorstow/pool/cuda/timeline.h"

namespace tensorstow {

// A stream's work, up to the end of an epoch.
struct Use {
  std::shared_ptr<Timeline> timeline;
  uint64_t epoch = 0;

  bool operator==(const Use&) const = default;
};

using Uses = absl::InlinedVector<Use, 2>;

// Under a live block it holds the streams that use the block, and under free
// memory the work that the next owner must follow. It stands beside the arena,
// so free ranges merge and serve requests whichever streams freed them.
//
// Equal neighbours are one entry: memory that one stream reuses needs no
// update. Thread-compatible. A call is logarithmic in the entries, and linear
// in those that its range meets.
class UseMap {
 public:
  // The uses of a range that lies in one entry, or else null.
  const Uses* Covering(Range range) const {
    const auto it = entries_.upper_bound(range.start);
    return it != entries_.end() && it->second.start <= range.start &&
                   range.end() <= it->first
               ? &it->second.uses
               : nullptr;
  }

  // Stops at the first failure.
  absl::Status Visit(Range range,
                     absl::FunctionRef<absl::Status(const Use&)> visit) const;
  void Assign(Range range, Uses uses);
  // Linear in the entries.
  void Forget(absl::FunctionRef<bool(const Use&)> over);
  void Clear() { entries_.clear(); }
  size_t size() const { return entries_.size(); }

 private:
  struct Entry {
    uint64_t start;
    Uses uses;
  };

  absl::btree_map<uint64_t, Entry> entries_;  // By their ends.
};

}  // namespace tensorstow

#endif  // TENSORSTOW_POOL_CUDA_USE_MAP_H_
