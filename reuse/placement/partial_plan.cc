#include "tensorstow/reuse/placement/partial_plan.h"

#include <algorithm>

namespace tensorstow::placement {
namespace {

using Edge = ConflictGraph::Edge;

constexpr int64_t kSupported = -1;

}  // namespace

PartialPlan::PartialPlan(const ConflictGraph& graph)
    : graph_(graph),
      model_(graph.model),
      highest_(model_.size()),
      support_(model_.size()),
      offsets_(model_.size()),
      floated_(model_.size()),
      stale_(model_.cells),
      pending_(model_.size(), kSupported) {}

bool PartialPlan::Reset(int64_t target, bool stepwise) {
  target_ = target;
  stepwise_ = stepwise;
  trail_.clear();
  level_.assign(model_.size(), 0);
  ground_.assign(model_.size(), 0);
  listed_.assign(model_.size(), 0);
  floated_count_ = 0;
  unplaced_bytes_ = graph_.loads;
  cells_.assign(model_.cells, {});
  for (int cell = 0; cell < model_.cells; ++cell) {
    cells_[cell].room = target - graph_.loads[cell];
    stale_[cell] = 1;
    stale_cells_.push_back(cell);
  }
  for (int i = 0; i < model_.size(); ++i) {
    const Item& item = model_.items[i];
    highest_[i] = target - item.height;
    if (item.is_fixed()) highest_[i] = std::min(highest_[i], item.fixed);
    const auto [first, end] = graph_.hull[i];
    for (int cell = first + 1; cell < end; ++cell) ++cells_[cell].joins;
    ground_[i] = offsets_[i] = std::max(item.fixed, item.residue);
    if (!Raise(i, ground_[i], false)) return false;
  }
  return SupportFloating() && UpdateCells();
}

void PartialPlan::Undo(size_t mark) {
  work_ += static_cast<int64_t>(trail_.size() - mark) * 2;
  for (; trail_.size() > mark; trail_.pop_back()) {
    *trail_.back().first = trail_.back().second;
  }
}

bool PartialPlan::Fail(DeadEnd dead_end) {
  dead_end_ = dead_end;
  for (const int cell : stale_cells_) stale_[cell] = 0;
  stale_cells_.clear();
  for (const int item : unsupported_) pending_[item] = kSupported;
  unsupported_.clear();
  return false;
}

void PartialPlan::SetLevel(int item, int64_t level) {
  const int64_t old = level_[item];
  Set(level_[item], level);
  for (const Piece& piece : model_.PiecesOf(item)) {
    if (piece.shared) continue;
    work_ += 4 + (piece.upper - piece.lower) / 2;
    for (int cell = piece.lower; cell < piece.upper; ++cell) {
      // A floating item that comes to rest may also go below the cell's level.
      if (cells_[cell].level < std::min(old, level) || stale_[cell] != 0)
        continue;
      stale_[cell] = 1;
      stale_cells_.push_back(cell);
    }
  }
}

bool PartialPlan::Raise(int item, int64_t offset, bool floating) {
  const Item& shape = model_.items[item];
  offset = shape.Align(offset);
  if (!stepwise_) {
    for (const Edge& edge : graph_.fixed_edges[item]) {
      const int64_t fixed = model_.items[edge.item].fixed;
      if (offset + edge.to_cover_me > fixed &&
          offset < fixed + edge.to_cover_it) {
        offset = shape.Align(fixed + edge.to_cover_it);
        floating = !placed(edge.item);
      }
    }
  }
  if (floating && listed_[item] == 0) {
    Set(listed_[item], 1);
    floated_[floated_count_] = item;
    Set(floated_count_, floated_count_ + 1);
  }
  if (offset > highest_[item]) return Fail({.item = item});
  SetLevel(item, 2 * offset + (floating ? 1 : 0));
  return true;
}

bool PartialPlan::StepUp(int item, int64_t offset) {
  const Item& shape = model_.items[item];
  offset = shape.Align(offset);
  for (int64_t before = -1; before != offset;) {
    before = offset;
    for (const Edge& edge : graph_.edges[item]) {
      if (!placed(edge.item)) continue;
      const int64_t at = offsets_[edge.item];
      ForMeetingPieces(model_, item, edge.item, [&](auto& mine, auto& other) {
        work_ += 4;
        if (offset + mine.bottom < at + other.top &&
            at + other.bottom < offset + mine.top) {
          offset = shape.Align(at + other.top - mine.bottom);
        }
      });
    }
  }
  return Raise(item, offset, false);
}

bool PartialPlan::Float(int item, int64_t rejected) {
  Set(ground_[item], rejected);
  return Raise(item, std::max(lowest(item), rejected + 1), true);
}

bool PartialPlan::Place(int item) {
  const int64_t offset = offsets_[item] = lowest(item);
  SetLevel(item, kPlaced);
  for (const Piece& piece : model_.PiecesOf(item)) {
    for (int cell = piece.lower; cell < piece.upper && !piece.shared; ++cell) {
      Set(cells_[cell].room, cells_[cell].room + piece.size());
      if (!graph_.padded) continue;
      Set(unplaced_bytes_[cell], unplaced_bytes_[cell] - piece.size());
    }
  }
  const auto [first, end] = graph_.hull[item];
  for (int cell = first + 1; cell < end; ++cell) {
    Set(cells_[cell].joins, cells_[cell].joins - 1);
  }

  work_ += 2 * std::ssize(graph_.edges[item]);
  for (const Edge& edge : graph_.edges[item]) {
    const int other = edge.item;
    if (placed(other) || !Affects(item, edge)) continue;
    const int64_t top = model_.items[other].Align(offset + edge.to_cover_me);
    bool ok = true;
    if (stepwise_) {
      ok = StepUp(other, lowest(other));
    } else if (edge.swappable && floats(other) && ground_[other] == offset) {
      // The two in the other order have been ruled out already.
      ok = Float(other, top);
    } else if (top > ground_[other]) {
      Set(ground_[other], top);
      if (top >= lowest(other)) ok = Raise(other, top, false);
    }
    if (!ok) return false;
  }
  return SupportFloating() && UpdateCells();
}

bool PartialPlan::Reject(int item) {
  const int64_t offset = lowest(item);
  if (stepwise_) return StepUp(item, offset + graph_.granule) && UpdateCells();
  if (!Float(item, offset)) return false;
  for (const Edge& edge : graph_.edges[item]) {
    const bool twin = edge.swappable && edge.to_cover_me == edge.to_cover_it;
    if (twin && level_[edge.item] == 2 * offset && !Float(edge.item, offset)) {
      return false;
    }
  }
  return SupportFloating() && UpdateCells();
}

// The lowest offset at which a supported neighbour could hold the item up.
int64_t PartialPlan::LowestSupport(int item) {
  const std::vector<Edge>& edges = graph_.edges[item];
  work_ += 2 * std::ssize(edges);
  int64_t best = kUnreachable;
  bool can_fall = true;
  for (int i = 0; i < edges.size(); ++i) {
    const Edge& edge = edges[i];
    const int64_t below = lowest(edge.item);  // Unreachable if it is placed.
    can_fall &= below >= ground_[item] + edge.to_cover_me;
    if (below + edge.to_cover_it < best && pending_[edge.item] == kSupported) {
      best = below + edge.to_cover_it;
      support_[item] = i;
    }
  }
  // If nothing can get beneath the item, any plan from here would also work
  // with it on the ground, which is ruled out.
  return can_fall ? kSupported : best;
}

// Lifts each floating item to the lowest place where a chain of neighbours,
// beginning with one that rests, could hold it. Settling the lowest first, as
// in a shortest-path search, keeps floating items from lifting each other in
// turns.
bool PartialPlan::SupportFloating() {
  work_ += 3 * floated_count_;
  for (int i = 0; i < floated_count_; ++i) {
    const int item = floated_[i];
    if (!floats(item)) continue;
    if (graph_.edges[item].empty()) return Fail({.item = item});
    const Edge& edge = graph_.edges[item][support_[item]];
    if ((level_[edge.item] & 1) == 0 &&
        lowest(edge.item) + edge.to_cover_it <= lowest(item)) {
      continue;
    }
    unsupported_.push_back(item);
    pending_[item] = kUnreachable;
  }
  for (const int item : unsupported_) {
    const int64_t support = LowestSupport(item);
    if (support == kSupported) return Fail({.item = item});
    pending_[item] = std::max(support, lowest(item));
  }
  while (!unsupported_.empty()) {
    const auto next = std::ranges::min_element(
        unsupported_, {}, [&](int item) { return pending_[item]; });
    const int item = *next;
    const int64_t offset = std::exchange(pending_[item], kSupported);
    *next = unsupported_.back();
    unsupported_.pop_back();
    if (offset > lowest(item) && !Raise(item, offset, true)) return false;
    if (unsupported_.empty()) break;
    work_ += std::ssize(graph_.edges[item]) + std::ssize(unsupported_);
    for (const Edge& edge : graph_.edges[item]) {
      int64_t& pending = pending_[edge.item];
      if (pending == kSupported) continue;
      const int64_t above =
          lowest(item) + std::max<int64_t>(edge.to_cover_me, 1);
      pending = std::min(pending, std::max(above, lowest(edge.item)));
    }
  }
  return true;
}

bool PartialPlan::UpdateCells() {
  int worst = -1;
  int64_t worst_excess = 0;
  for (const int index : stale_cells_) {
    stale_[index] = 0;
    const std::vector<int>& members = graph_.members[index];
    work_ += 8 + std::ssize(members);
    int64_t level = kPlaced;
    for (const int item : members) level = std::min(level, level_[item]);
    int64_t candidates = 0;
    for (const int item : members) candidates += level_[item] == level ? 1 : 0;
    Cell& cell = cells_[index];
    Set(cell.level, level);
    Set(cell.candidates, candidates);
    if (level == kPlaced) continue;
    if (graph_.padded) Set(cell.room, Ceiling(index) - unplaced_bytes_[index]);
    if (cell.floor() - cell.room > worst_excess) {
      worst_excess = cell.floor() - cell.room;
      worst = index;
    }
  }
  stale_cells_.clear();
  return worst < 0 || Fail({.cell = worst});
}

// The topmost item may leave its padding outside the arena.
int64_t PartialPlan::Ceiling(int cell) const {
  int64_t padding = 0;
  for (const int item : graph_.members[cell]) {
    if (!placed(item)) padding = std::max(padding, graph_.padding[item]);
  }
  return target_ + padding;
}

}  // namespace tensorstow::placement
