// Places items one at a time, each at the lowest offset that is free. It keeps
// every kind of constraint, so it turns any order into a valid plan.

#ifndef TENSORSTOW_REUSE_PLACEMENT_FIRST_FIT_H_
#define TENSORSTOW_REUSE_PLACEMENT_FIRST_FIT_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "tensorstow/reuse/placement/cell_tree.h"
#include "tensorstow/reuse/placement/effort.h"
#include "tensorstow/reuse/placement/model.h"

namespace tensorstow::placement {

// The bytes taken in every cell: a segment tree over the cells, whose nodes
// hold merged byte ranges. Tight packing merges well, so a query skips whole
// stacks of items in one step.
class Occupancy {
 public:
  // Starts with the fixed items. `model` and `effort` must outlive this.
  Occupancy(const Model& model, Effort& effort);

  void Place(int item, int64_t offset);
  // The lowest free offset from `lowest` on.
  int64_t FindHole(int item, int64_t lowest = 0);
  // The lowest offset above all that the item could meet. O(log cells).
  int64_t FindTop(int item);

 private:
  struct Range {
    int64_t bottom, top;
  };
  using Ranges = absl::InlinedVector<Range, 1>;  // Ascending, and not touching.

  // The bytes of the pieces that have the node in their cover, and on their
  // path.
  struct Node {
    Ranges covering, starting;
  };

  struct Cursor {
    int64_t
        clear_to;  // The highest offset at which the piece stays below `next`.
    const Range* next;
    const Range* end;
    const Piece* piece;
  };

  // False if the bytes were taken already.
  bool Insert(Ranges& ranges, Range range);
  void FindObstacles(int item);

  const Model& model_;
  Effort& effort_;
  LongestPieces longest_;
  // No piece fits a hole this small, so it counts as taken.
  int64_t sliver_ = kUnreachable;
  std::vector<Node> exclusive_, shared_;
  std::vector<Cursor> cursors_;
};

// Places the fixed items, then the others in `order`. Once the effort is spent
// it stops looking for holes, and finishes in near-linear time.
Offsets FirstFit(const Model& model, std::span<const int> order,
                 Effort& effort);

}  // namespace tensorstow::placement

#endif  // TENSORSTOW_REUSE_PLACEMENT_FIRST_FIT_H_
