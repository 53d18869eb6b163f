// The nodes of a segment tree over `cells` cells, which are numbered below
// twice that. Two ranges meet if and only if one's cover has a node on the path
// of the other's first cell.

#ifndef TENSORSTOW_REUSE_PLACEMENT_CELL_TREE_H_
#define TENSORSTOW_REUSE_PLACEMENT_CELL_TREE_H_

#include <algorithm>
#include <cstddef>

#include "tensorstow/reuse/placement/model.h"

namespace tensorstow::placement {

// Visits the nodes that make up the cells [lower, upper).
void ForCover(size_t cells, size_t lower, size_t upper, auto visit) {
  for (lower += cells, upper += cells; lower < upper; lower /= 2, upper /= 2) {
    if (lower % 2 == 1) visit(lower++);
    if (upper % 2 == 1) visit(--upper);
  }
}

// Visits the nodes that hold `cell`, from the leaf up, as far as the cover of a
// range of `longest` cells can reach.
void ForPath(size_t cells, size_t cell, size_t longest, auto visit) {
  for (size_t node = cell + cells; node > 0 && longest > 0;
       node /= 2, longest /= 2)
    visit(node);
}

// The most cells in a piece. Unshared claims are short, so tracks count apart.
class LongestPieces {
 public:
  explicit LongestPieces(const Model& model) {
    for (const Piece& piece : model.pieces) {
      int& longest = longest_[piece.track != kTimeline][piece.shared];
      longest = std::max(longest, piece.upper - piece.lower);
    }
  }

  // Of the shared or unshared pieces that `piece` could meet.
  int Near(const Piece& piece, bool shared) const {
    return longest_[piece.track != kTimeline][shared];
  }

 private:
  int longest_[2][2] = {};
};

}  // namespace tensorstow::placement

#endif  // TENSORSTOW_REUSE_PLACEMENT_CELL_TREE_H_
