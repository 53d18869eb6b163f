// A small model's conflicts, spelled out for the exact search.

#ifndef TENSORSTOW_REUSE_PLACEMENT_CONFLICT_GRAPH_H_
#define TENSORSTOW_REUSE_PLACEMENT_CONFLICT_GRAPH_H_

#include <cstdint>
#include <vector>

#include "tensorstow/reuse/placement/effort.h"
#include "tensorstow/reuse/placement/model.h"

namespace tensorstow::placement {

// Fixed items are taken not to conflict with each other. Time and memory are
// quadratic in the items at worst: see IsSmall.
struct ConflictGraph {
  struct Edge {
    int item = 0;
    // Stacked directly on each other, the two may swap places.
    bool swappable = false;
    // How far above the other one's offset each must be to lie on top of it.
    int64_t to_cover_me = 0;
    int64_t to_cover_it = 0;
  };

  static constexpr int kMaxItems = 2048;
  static bool IsSmall(const Model& model);

  // `source` must outlive this.
  ConflictGraph(const Model& source, Effort& effort);

  const Model& model;
  std::vector<std::vector<Edge>> edges;        // By item.
  std::vector<std::vector<Edge>> fixed_edges;  // The fixed ones, lowest first.
  // By cell, the items that have an unshared piece there.
  std::vector<std::vector<int>> members;
  std::vector<std::pair<int, int>> hull;  // By item.
  std::vector<int64_t> loads;             // By cell.
  int64_t granule;
  // By item, how far its pieces reach above its height.
  std::vector<int64_t> padding;
  bool padded = false;  // Whether any do.
  // Some piece begins above its item's offset, so that two items may interlock,
  // with neither on top of the other.
  bool overhangs = false;
};

// Calls `visit(piece of a, piece of b)` for the pairs that may not overlap.
void ForMeetingPieces(const Model& model, int a, int b, auto visit) {
  for (const Piece& of_a : model.PiecesOf(a)) {
    for (const Piece& of_b : model.PiecesOf(b)) {
      if (of_a.lower < of_b.upper && of_b.lower < of_a.upper &&
          !(of_a.shared && of_b.shared)) {
        visit(of_a, of_b);
      }
    }
  }
}

}  // namespace tensorstow::placement

#endif  // TENSORSTOW_REUSE_PLACEMENT_CONFLICT_GRAPH_H_
