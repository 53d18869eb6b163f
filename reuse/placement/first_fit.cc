#include "tensorstow/reuse/placement/first_fit.h"

#include <algorithm>

namespace tensorstow::placement {

Occupancy::Occupancy(const Model& model, Effort& effort)
    : model_(model),
      effort_(effort),
      longest_(model),
      exclusive_(2 * model.cells) {
  if (std::ranges::any_of(model.pieces, &Piece::shared)) {
    shared_.resize(exclusive_.size());
  }
  std::vector<int> lowest_first;
  for (int item = 0; item < model.size(); ++item) {
    if (model.items[item].is_fixed()) {
      lowest_first.push_back(item);
      continue;
    }
    for (const Piece& piece : model.PiecesOf(item))
      sliver_ = std::min(sliver_, piece.size() - 1);
  }
  const auto fixed = [&](int item) { return model.items[item].fixed; };

  std::ranges::stable_sort(lowest_first, {}, fixed);
  for (const int item : lowest_first) Place(item, fixed(item));
}

bool Occupancy::Insert(Ranges& ranges, Range range) {
  const auto first =
      std::ranges::lower_bound(ranges, range.bottom - sliver_, {}, &Range::top);
  effort_.Spend(25);
  if (first != ranges.end() && first->bottom <= range.bottom &&
      range.top <= first->top)
    return false;
  auto last = first;
  for (; last != ranges.end() && last->bottom - sliver_ <= range.top; ++last) {
    range = {std::min(range.bottom, last->bottom),
             std::max(range.top, last->top)};
  }
  if (last - first != 1) effort_.Spend(10 + (ranges.end() - last) / 4);
  if (first == last) {
    ranges.insert(first, range);
  } else {
    *first = range;
    ranges.erase(first + 1, last);
  }
  return true;
}

void Occupancy::Place(int item, int64_t offset) {
  for (const Piece& piece : model_.PiecesOf(item)) {
    auto& nodes = piece.shared ? shared_ : exclusive_;
    const Range range = {offset + piece.bottom, offset + piece.top};
    ForCover(model_.cells, piece.lower, piece.upper,
             [&](size_t node) { Insert(nodes[node].covering, range); });
    // What starts below a node includes what starts below its children.
    bool fresh = true;
    const int longest_asker =
        std::max(longest_.Near(piece, false),
                 piece.shared ? 0 : longest_.Near(piece, true));
    ForPath(model_.cells, piece.lower, longest_asker, [&](size_t node) {
      fresh = fresh && Insert(nodes[node].starting, range);
    });
  }
}

void Occupancy::FindObstacles(int item) {
  cursors_.clear();
  for (const Piece& piece : model_.PiecesOf(item)) {
    const auto add = [&](const Ranges& ranges) {
      effort_.Spend(4);
      if (ranges.empty()) return;
      cursors_.push_back({-1, ranges.data(), &ranges.back() + 1, &piece});
    };
    const auto search = [&](const std::vector<Node>& nodes, bool shared) {
      if (longest_.Near(piece, shared) == 0) return;
      ForPath(model_.cells, piece.lower, longest_.Near(piece, shared),
              [&](size_t node) { add(nodes[node].covering); });
      ForCover(model_.cells, piece.lower, piece.upper,
               [&](size_t node) { add(nodes[node].starting); });
    };
    search(exclusive_, false);
    if (!piece.shared) search(shared_, true);
  }
}

int64_t Occupancy::FindHole(int item, int64_t lowest) {
  FindObstacles(item);
  const Item& shape = model_.items[item];
  int64_t offset = shape.Align(lowest);
  // Goes round the cursors until a whole turn leaves the offset where it is.
  for (int64_t before = -1; before != offset;) {
    before = offset;
    int64_t steps = 0;
    for (auto& [clear_to, next, end, piece] : cursors_) {
      if (offset <= clear_to) continue;
      for (; next != end && next->bottom < offset + piece->top;
           ++next, ++steps) {
        offset = std::max(offset, shape.Align(std::max<int64_t>(
                                      next->top - piece->bottom, 0)));
      }
      clear_to = next == end ? kUnreachable : next->bottom - piece->top;
    }
    effort_.Spend(std::ssize(cursors_) + 4 * steps);
  }
  return offset;
}

int64_t Occupancy::FindTop(int item) {
  FindObstacles(item);
  int64_t offset = 0;
  for (const Cursor& cursor : cursors_) {
    offset = std::max(offset, cursor.end[-1].top - cursor.piece->bottom);
  }
  return model_.items[item].Align(offset);
}

Offsets FirstFit(const Model& model, std::span<const int> order,
                 Effort& effort) {
  Occupancy occupancy(model, effort);
  Offsets offsets(model.size());
  for (int item = 0; item < model.size(); ++item)
    offsets[item] = model.items[item].fixed;
  for (const int item : order) {
    if (model.items[item].is_fixed()) continue;
    offsets[item] =
        effort.Exhausted() ? occupancy.FindTop(item) : occupancy.FindHole(item);
    occupancy.Place(item, offsets[item]);
  }
  return offsets;
}

}  // namespace tensorstow::placement
