#include "tensorstow/reuse/placement/model.h"

#include <algorithm>
#include <numeric>

namespace tensorstow::placement {

void Model::Add(Item item, std::span<const Piece> item_pieces) {
  item.first_piece = static_cast<int>(pieces.size());
  item.piece_count = static_cast<int>(item_pieces.size());
  items.push_back(item);
  pieces.insert(pieces.end(), item_pieces.begin(), item_pieces.end());
}

void CompressCells(Model& model) {
  model.cells = 0;
  if (model.pieces.empty()) return;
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
  for (Piece& piece : model.pieces) {
    piece.lower = boundary[piece.lower - first];
    piece.upper = boundary[piece.upper - first];
  }
}

Model SubModel(const Model& model, std::span<const int> items) {
  Model sub;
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
  // The topmost piece in a cell may leave its padding outside the arena. Taking
  // pieces from the most padded down, the first to reach a cell settles it.
  std::vector<std::pair<int64_t, const Piece*>> padded;
  int64_t bound = 0;
  for (int i = 0; i < model.size(); ++i) {
    const Item& item = model.items[i];
    bound = std::max(bound, std::max(item.fixed, item.residue) + item.height);
    for (const Piece& piece : model.PiecesOf(i)) {
      if (piece.shared || piece.top <= item.height) continue;
      padded.emplace_back(item.height - piece.top, &piece);
    }
  }
  std::ranges::sort(padded);
  std::vector<int64_t> loads = CellLoads(model);
  std::vector<int> next(model.cells + 1);  // Toward the next unsettled cell.
  std::iota(next.begin(), next.end(), 0);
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
  for (const int64_t load : loads) bound = std::max(bound, load);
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
