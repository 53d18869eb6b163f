#include "tensorstow/reuse/placement/model.h"

#include <algorithm>
#include <numeric>

#include "tensorstow/base/rounding.h"

namespace tensorstow::placement {
namespace {

// The most that one cell needs for its pieces that begin at multiples of
// `unit`.
int64_t PaddedLoad(const Model& model, int64_t unit) {
  std::vector<int64_t> loads(model.cells + 1);
  std::vector<std::pair<int64_t, const Piece*>> padded;
  for (int i = 0; i < model.size(); ++i) {
    const Item& item = model.items[i];
    if (item.alignment % unit != 0) continue;
    for (const Piece& piece : model.PiecesOf(i)) {
      if (piece.shared || (item.residue + piece.bottom) % unit != 0) continue;
      const int64_t bytes = RoundUp(piece.size(), unit);
      loads[piece.lower] += bytes;
      loads[piece.upper] -= bytes;
      const int64_t saving = item.height - piece.bottom - bytes;
      if (saving < 0) padded.emplace_back(saving, &piece);
    }
  }
  std::partial_sum(loads.begin(), loads.end(), loads.begin());

  // The topmost piece in a cell may leave its padding outside the arena. Taking
  // pieces from the most padded down, the first to reach a cell settles it.
  std::ranges::sort(padded);
  std::vector<int> next(model.cells + 1);  // Toward the next unsettled cell.
  std::ranges::iota(next, 0);
  const auto unsettled = [&](int cell) {
    while (next[cell] != cell) cell = next[cell] = next[next[cell]];
    return cell;
  };
  for (const auto& [saving, piece] : padded) {
    for (int cell = unsettled(piece->lower); cell < piece->upper;
         cell = unsettled(cell)) {
      loads[cell] += saving;
      next[cell] = cell + 1;
    }
  }
  return std::ranges::max(loads);
}

}  // namespace

bool Model::IsPlain(int item) const {
  const Item& shape = items[item];
  if (shape.piece_count != 1 || shape.is_fixed() || shape.residue != 0) {
    return false;
  }
  const Piece& piece = pieces[shape.first_piece];
  return !piece.shared && piece.bottom == 0 && piece.top >= shape.height &&
         shape.Align(piece.top) == piece.top;
}

std::pair<int, int> Model::HullOf(int item) const {
  std::pair<int, int> hull = {cells, 0};
  for (const Piece& piece : PiecesOf(item)) {
    hull = {std::min(hull.first, piece.lower),
            std::max(hull.second, piece.upper)};
  }
  return hull;
}

Piece Model::BoxOf(int item) const {
  Piece box = {.lower = timeline_cells};
  for (const Piece& piece : PiecesOf(item)) {
    if (piece.lower >= timeline_cells) continue;
    box.lower = std::min(box.lower, piece.lower);
    box.upper = std::max(box.upper, std::min(piece.upper, timeline_cells));
    box.top = std::max(box.top, piece.top);
  }
  return box;
}

void Model::Add(Item item, std::span<const Piece> item_pieces) {
  item.first_piece = static_cast<int>(pieces.size());
  item.piece_count = static_cast<int>(item_pieces.size());
  items.push_back(item);
  pieces.append_range(item_pieces);
}

std::vector<int64_t> MemberOffsets(std::span<const Member> members,
                                   const Offsets& offsets) {
  std::vector<int64_t> result;
  result.reserve(members.size());
  for (const auto& [item, distance] : members) {
    result.push_back(offsets[item] + distance);
  }
  return result;
}

void CompressCells(Model& model) {
  model.cells = 0;
  if (model.pieces.empty()) {
    model.timeline_cells = 0;
    return;
  }
  const int first = std::ranges::min(model.pieces, {}, &Piece::lower).lower;
  const int last = std::ranges::max(model.pieces, {}, &Piece::upper).upper;
  constexpr int kStart = 1;
  constexpr int kEnd = 2;
  std::vector<int> boundary(last - first + 1);
  for (const Piece& piece : model.pieces) {
    boundary[piece.lower - first] |= kStart;
    boundary[piece.upper - first] |= kEnd;
  }
  // A cell closes at the first end after a start.
  bool open = false;
  for (int& entry : boundary) {
    if (open && (entry & kEnd) != 0) {
      ++model.cells;
      open = false;
    }
    open |= (entry & kStart) != 0;
    entry = model.cells;
  }
  model.timeline_cells =
      boundary[std::clamp(model.timeline_cells, first, last) - first];
  for (Piece& piece : model.pieces) {
    piece.lower = boundary[piece.lower - first];
    piece.upper = boundary[piece.upper - first];
  }
}

Model SubModel(const Model& model, std::span<const int> items) {
  Model sub = {.timeline_cells = model.timeline_cells};
  sub.items.reserve(items.size());
  sub.pieces.reserve(items.size());
  for (const int item : items) sub.Add(model.items[item], model.PiecesOf(item));
  CompressCells(sub);
  return sub;
}

std::vector<int64_t> CellLoads(const Model& model) {
  std::vector<int64_t> loads(model.cells + 1);
  for (const Piece& piece : model.pieces) {
    if (piece.shared) continue;
    loads[piece.lower] += piece.size();
    loads[piece.upper] -= piece.size();
  }
  loads.pop_back();
  std::partial_sum(loads.begin(), loads.end(), loads.begin());
  return loads;
}

int64_t LowerBound(const Model& model) {
  constexpr size_t kMostAlignments = 8;
  std::vector<int64_t> units = {1};
  int64_t bound = 0;
  for (const Item& item : model.items) {
    bound = std::max(bound, std::max(item.fixed, item.residue) + item.height);
    if (units.size() < kMostAlignments &&
        !std::ranges::contains(units, item.alignment))
      units.push_back(item.alignment);
  }
  for (const int64_t unit : units)
    bound = std::max(bound, PaddedLoad(model, unit));
  return bound;
}

int64_t Granule(const Model& model) {
  int64_t granule = 0;
  const auto divide = [&](int64_t bytes) {
    if (granule != 1) granule = std::gcd(granule, bytes);
  };
  for (const Piece& piece : model.pieces) {
    divide(piece.bottom);
    divide(piece.top);
  }
  for (const Item& item : model.items) {
    divide(item.height);
    divide(item.residue);
    if (item.is_fixed()) divide(item.fixed);
  }
  // An alignment that divides the granule never moves anything.
  for (int64_t before = 0; before != granule;) {
    before = granule;
    for (const Item& item : model.items) {
      if (granule % item.alignment != 0) divide(item.alignment);
    }
  }
  return std::max<int64_t>(granule, 1);
}

int64_t ArenaBytes(const Model& model, const Offsets& offsets) {
  int64_t bytes = 0;
  for (int i = 0; i < model.size(); ++i) {
    bytes = std::max(bytes, offsets[i] + model.items[i].height);
  }
  return bytes;
}

}  // namespace tensorstow::placement
