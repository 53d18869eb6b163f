#include "tensorstow/reuse/placement/peak_first.h"

#include <algorithm>
#include <tuple>
#include <vector>

#include "tensorstow/reuse/placement/conflict_graph.h"
#include "tensorstow/reuse/placement/first_fit.h"
#include "tensorstow/reuse/placement/order.h"
#include "tensorstow/reuse/placement/parts.h"
#include "tensorstow/reuse/placement/search.h"

namespace tensorstow::placement {
namespace {

constexpr int kTries = 16;

int Length(const Model& model, int item) {
  const Piece box = model.BoxOf(item);
  return box.upper - box.lower;
}

// The items that reach into the cells, cut off at their ends. The longest come
// first, so that they lie lowest.
Model Clip(const Model& model, int lower, int upper, int most,
           std::vector<int>& items) {
  for (int i = 0; i < model.size(); ++i) {
    const Piece box = model.BoxOf(i);
    if (box.lower < upper && lower < box.upper) items.push_back(i);
  }
  const int fixed = std::ranges::count_if(
      items, [&](int i) { return model.items[i].is_fixed(); });
  if (std::ssize(items) - fixed > most) {
    std::ranges::stable_sort(items, std::greater(), [&](int i) {
      return std::tuple(model.items[i].is_fixed(), model.items[i].height,
                        Length(model, i));
    });
    items.resize(fixed + most);
  }
  std::ranges::stable_sort(items, {}, [&](int i) { return -Length(model, i); });
  Model clipped = {.timeline_cells = upper};
  std::vector<Piece> pieces;
  for (const int i : items) {
    pieces.clear();
    for (Piece piece : model.PiecesOf(i)) {
      piece.lower = std::max(piece.lower, lower);
      piece.upper = std::min(piece.upper, upper);
      if (piece.lower < piece.upper) pieces.push_back(piece);
    }
    clipped.Add(model.items[i], pieces);
  }
  CompressCells(clipped);
  return clipped;
}

}  // namespace

PeakFirstResult PlacePeakFirst(const Model& model, int lower, int upper,
                               int most, int64_t target, uint64_t seed,
                               Effort& effort) {
  std::vector<int> items;
  const Model clipped = Clip(model, lower, upper, most, items);
  Partition partition = Split(clipped);
  effort.Spend(10 * model.size() + 3 * kSortWork * clipped.size());
  for (const Part& part : partition.parts) {
    const Model core = SubModel(clipped, part.items);
    if (!ConflictGraph::IsSmall(core)) return {};
    const ConflictGraph graph(core, effort);
    Search search(graph, seed);
    const auto outcome =
        search.TryRepeatedly(target - part.base, kTries, effort);
    if (outcome == Search::Outcome::kUnknown) return {};
    if (outcome == Search::Outcome::kImpossible) {
      return {.bound = target + 1 - partition.buried_padding};
    }
    for (int i = 0; i < core.size(); ++i) {
      partition.offsets[part.items[i]] = part.base + search.offsets()[i];
    }
  }

  // Two intervals that meet each other and the stretch also meet within it, so
  // first fit can put the stretch's items back where they were.
  Offsets in_stretch(model.size(), kUnreachable);
  for (int i = 0; i < clipped.size(); ++i) {
    in_stretch[items[i]] = partition.offsets[i];
  }
  const std::vector<int> order = OrderBy(model.size(), [&](int i) {
    return std::tuple(in_stretch[i], -model.items[i].height, -Length(model, i));
  });
  effort.Spend(kSortWork * model.size());
  return {.offsets = FirstFit(model, order, effort)};
}

}  // namespace tensorstow::placement
