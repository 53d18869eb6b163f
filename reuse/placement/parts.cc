#include "tensorstow/reuse/placement/parts.h"

#include <algorithm>
#include <numeric>

#include "tensorstow/base/size.h"
#include "tensorstow/reuse/placement/conflict_graph.h"
#include "tensorstow/reuse/placement/order.h"

namespace tensorstow::placement {
namespace {

// What hangs together with one item, among the items that follow it.
struct Run {
  int end = 0;    // The position after its last item.
  int upper = 0;  // The cell after its last.
  // All its items can be shifted together by a multiple of this; 0 if they
  // can't.
  int64_t stride = 1;
};

int64_t StrideOf(const Model& model, int item) {
  // An item with an overhang may have pieces on both sides of another, and one
  // that is higher than its pieces may reach through another.
  const Item& shape = model.items[item];
  bool filled = false;
  for (const Piece& piece : model.PiecesOf(item)) {
    if (piece.bottom > 0) return 0;
    filled |= piece.top >= shape.height;
  }
  return filled && !shape.is_fixed() ? shape.alignment : 0;
}

int64_t CommonStride(int64_t a, int64_t b) {
  if (a == b) return a;
  return CheckedMultiply(a / std::gcd(a, b), b).value_or(0);
}

std::vector<Run> FindRuns(const Model& model, const std::vector<int>& order) {
  const int count = static_cast<int>(order.size());
  std::vector<Run> runs(count);
  for (int i = count - 1; i >= 0; --i) {
    Run& run = runs[i];
    run = {i + 1, model.HullOf(order[i]).second, StrideOf(model, order[i])};
    while (run.end < count && model.HullOf(order[run.end]).first < run.upper) {
      const Run& next = runs[run.end];
      run = {next.end, std::max(run.upper, next.upper),
             CommonStride(run.stride, next.stride)};
    }
  }
  return runs;
}

}  // namespace

Partition Split(const Model& model) {
  const std::vector<int> order = OrderBy(model.size(), [&](int item) {
    const auto [lower, upper] = model.HullOf(item);
    return (int64_t{lower} << 32) - upper;
  });
  const std::vector<Run> runs = FindRuns(model, order);

  struct Shelf {
    int end;  // It holds the items before this position.
    int64_t top;
  };
  std::vector<Shelf> shelves = {{model.size(), 0}};
  Partition partition = {.offsets = Offsets(model.size())};
  for (int i = 0; i < model.size();) {
    while (shelves.back().end <= i) shelves.pop_back();
    const Shelf shelf = shelves.back();
    const Run& run = runs[i];
    const Item& item = model.items[order[i]];
    if (run.end == i + 1) {
      partition.offsets[order[i++]] =
          shelf.top + std::max(item.fixed, item.residue);
      continue;
    }
    const Piece& piece = model.PiecesOf(order[i])[0];
    const int64_t padding = piece.top - item.height;
    // Burying padding costs a few bytes at most, and is worth it only where it
    // brings the exact search within reach.
    if (model.IsPlain(order[i]) && piece.upper == run.upper &&
        run.stride != 0 && piece.top % run.stride == 0 &&
        (padding == 0 || run.end - i > ConflictGraph::kMaxItems)) {
      partition.offsets[order[i++]] = shelf.top;
      shelves.push_back({run.end, shelf.top + piece.top});
      partition.buried_padding = std::max(partition.buried_padding, padding);
    } else {
      partition.parts.push_back(
          {{order.begin() + i, order.begin() + run.end}, shelf.top});
      i = run.end;
    }
  }
  return partition;
}

}  // namespace tensorstow::placement
