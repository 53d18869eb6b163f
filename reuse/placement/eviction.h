// Builds and repairs plans by chains of evictions. An item that is too high
// goes to the cheapest place below a limit, whatever it displaces does the
// same, and so on until all have found holes. It looks only at conflicts, never
// at time, so it also serves where claims dwarf the lifetimes.

#ifndef TENSORSTOW_REUSE_PLACEMENT_EVICTION_H_
#define TENSORSTOW_REUSE_PLACEMENT_EVICTION_H_

#include <cstdint>
#include <queue>
#include <span>
#include <utility>
#include <vector>

#include "tensorstow/reuse/placement/effort.h"
#include "tensorstow/reuse/placement/model.h"
#include "tensorstow/reuse/placement/neighbours.h"
#include "tensorstow/reuse/placement/random.h"

namespace tensorstow::placement {

class Evictor {
 public:
  // `model` and `neighbours` must outlive this.
  Evictor(const Model& model, const Neighbours& neighbours, uint64_t seed);

  // On a new Evictor: first fit, except that an item which would end above a
  // limit evicts earlier ones. The limit starts at `goal` or the lower bound,
  // and rises when that fails. Only evictions stop when the effort is
  // exhausted.
  const Offsets& Fill(std::span<const int> order, int64_t goal, Effort& effort);

  // Starts from a valid plan.
  void Load(const Offsets& offsets);
  // Lowers the plan until it is within `goal`, or about `work` is done. The
  // plan stays valid and never grows.
  void Lower(int64_t goal, int64_t work, Effort& effort);

  const Offsets& offsets() const { return offsets_; }
  int64_t bytes();

 private:
  struct Extent {
    int64_t bottom = 0;
    int64_t top = 0;  // 0 while its item is evicted.
    int item = 0;
    uint32_t visit = 0;
  };
  // At the offsets [first, end) the moving item would hit `item`.
  struct Obstacle {
    int64_t first, end;
    int item;
  };

  int64_t Top(int item) const {
    return offsets_[item] + model_.items[item].height;
  }
  void Put(int item, int64_t offset);
  bool Squeeze(int item, int64_t limit, int64_t until, Effort& effort);
  void FindObstacles(int item, int64_t last, Effort& effort);
  void Sort(std::span<const Obstacle> obstacles, int64_t Obstacle::* key,
            int64_t most, std::vector<Obstacle>& sorted, Effort& effort);
  int64_t LowestHole(int item) const;
  int64_t CheapestOffset(int item, int64_t last, Effort& effort);

  const Model& model_;
  const Neighbours& neighbours_;
  Offsets offsets_;
  std::vector<Extent> extents_;  // By slab.
  uint32_t visit_ = 0;           // Marks the extents that one search has seen.
  // By item, of evicting it. That grows with each eviction, which breaks
  // cycles.
  std::vector<double> costs_;
  // Tops and their items. An entry is stale once its item has moved.
  std::priority_queue<std::pair<int64_t, int>> highest_;
  int64_t limit_ = 0;

  std::vector<std::pair<int, int64_t>> moved_;  // Items, and where they were.
  std::vector<Obstacle> obstacles_, by_end_, scratch_;
  std::vector<int> buckets_;
};

}  // namespace tensorstow::placement

#endif  // TENSORSTOW_REUSE_PLACEMENT_EVICTION_H_
