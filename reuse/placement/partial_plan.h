// The state of the exact search: a plan under construction, from the bottom up.
//
// Each unplaced item has a lowest offset that it can still take. If any plan
// exists, one exists in which every item rests on another or on the ground, so
// an item is either tried at its lowest offset or "floats": it waits for an
// item that is not yet placed to rest on. A cell's floor is the lowest of its
// unplaced items, and the search is at a dead end when they no longer fit
// between that floor and the target.

#ifndef TENSORSTOW_REUSE_PLACEMENT_PARTIAL_PLAN_H_
#define TENSORSTOW_REUSE_PLACEMENT_PARTIAL_PLAN_H_

#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "tensorstow/reuse/placement/conflict_graph.h"
#include "tensorstow/reuse/placement/model.h"

namespace tensorstow::placement {

class PartialPlan {
 public:
  struct Cell {
    int64_t level = 0;       // The least level of its unplaced items.
    int64_t candidates = 0;  // How many of them are at that level.
    int64_t room = 0;        // The highest floor on which they would all fit.
    int64_t joins = 0;  // Unplaced items whose hull has it and the cell before.

    int64_t floor() const { return level >> 1; }
    bool open() const { return (level & 1) == 0; }  // An item rests at floor().
  };

  // Why the last change failed: a cell that overflows, or an item with no
  // place.
  struct DeadEnd {
    int cell = -1;
    int item = -1;
  };

  // `graph` must outlive this.
  explicit PartialPlan(const ConflictGraph& graph);

  // Starts again, toward an arena of at most `target`. With `stepwise`, items
  // never float but go through every offset, and may interlock: that is slow,
  // and needed only to complete a search that has overhangs.
  bool Reset(int64_t target, bool stepwise);

  // These return false at a dead end, and must then be undone. `item` must
  // rest, with no unplaced neighbour lower than it.
  bool Place(int item);   // At its lowest offset.
  bool Reject(int item);  // Rules that offset out.

  size_t Mark() const { return trail_.size(); }
  void Undo(size_t mark);

  // Whether placing `item` would bear on the neighbour across `edge`.
  bool Affects(int item, const ConflictGraph::Edge& edge) const {
    return stepwise_ || floats(edge.item) ||
           lowest(edge.item) < lowest(item) + edge.to_cover_me;
  }

  // Twice the lowest offset, plus one if the item floats; kPlaced once placed.
  static constexpr int64_t kPlaced = std::numeric_limits<int64_t>::max();
  int64_t level(int item) const { return level_[item]; }
  int64_t lowest(int item) const { return level_[item] >> 1; }
  bool placed(int item) const { return level_[item] == kPlaced; }
  bool floats(int item) const {
    return (level_[item] & 1) != 0 && !placed(item);
  }
  const Cell& cell(int index) const { return cells_[index]; }
  const Offsets& offsets() const { return offsets_; }
  DeadEnd dead_end() const { return dead_end_; }
  int64_t TakeWork() { return std::exchange(work_, 0); }

 private:
  void Set(int64_t& field, int64_t value) {
    trail_.emplace_back(&field, field);
    field = value;
  }
  void SetLevel(int item, int64_t level);
  bool Raise(int item, int64_t offset, bool floating);
  bool StepUp(int item, int64_t offset);
  bool Float(int item, int64_t rejected);
  bool SupportFloating();
  int64_t LowestSupport(int item);
  bool UpdateCells();
  int64_t Ceiling(int cell) const;
  bool Fail(DeadEnd dead_end);

  const ConflictGraph& graph_;
  const Model& model_;
  int64_t target_ = 0;
  bool stepwise_ = false;

  // By item.
  std::vector<int64_t> level_;
  std::vector<int64_t> highest_;  // The highest offset within the target.
  std::vector<int64_t> ground_;   // If it floats, where it would fall to.
  // If it floats, the edge to what last held it up. A guess, so not undone.
  std::vector<int> support_;
  Offsets offsets_;

  std::vector<Cell> cells_;
  std::vector<int64_t> unplaced_bytes_;  // By cell.
  // The first `floated_count_` items here include all that float.
  std::vector<int> floated_;
  int64_t floated_count_ = 0;
  std::vector<int64_t> listed_;  // By item: whether it is among those.

  std::vector<std::pair<int64_t*, int64_t>> trail_;
  std::vector<int> stale_cells_;
  std::vector<uint8_t> stale_;  // By cell.
  std::vector<int> unsupported_;
  std::vector<int64_t> pending_;  // By item, for those in `unsupported_`.
  DeadEnd dead_end_;
  int64_t work_ = 0;
};

}  // namespace tensorstow::placement

#endif  // TENSORSTOW_REUSE_PLACEMENT_PARTIAL_PLAN_H_
