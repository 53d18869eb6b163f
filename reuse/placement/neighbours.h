// Lists what one item conflicts with, from an index that is near-linear in
// size.

#ifndef TENSORSTOW_REUSE_PLACEMENT_NEIGHBOURS_H_
#define TENSORSTOW_REUSE_PLACEMENT_NEIGHBOURS_H_

#include <cstdint>
#include <span>
#include <vector>

#include "tensorstow/reuse/placement/cell_tree.h"
#include "tensorstow/reuse/placement/model.h"

namespace tensorstow::placement {

class Neighbours {
 public:
  // The pieces of one item that have the same bytes. Most items have one.
  struct Slab {
    int item = 0;
    int64_t bottom = 0;
    int64_t top = 0;
  };

  // `model` must outlive this.
  explicit Neighbours(const Model& model);

  // Whether an item has few enough conflicts to list them for every item.
  bool IsSparse() const;

  const std::vector<Slab>& slabs() const { return slabs_; }
  // An item's slabs are those from its first to the next item's first.
  int first_slab(int item) const { return first_slab_[item]; }

  // Calls `visit(span of slabs)` for all that `slab` may not overlap. Some come
  // more than once, and those of its own item may come too.
  void ForEach(int slab, auto visit) const {
    for (const int index : pieces_.Get(slab, slab + 1)) {
      const Piece& piece = model_.pieces[index];
      exclusive_.ForEach(piece, longest_.Near(piece, false), visit);
      if (!piece.shared)
        shared_.ForEach(piece, longest_.Near(piece, true), visit);
    }
  }

 private:
  // A list of numbers for each key, end to end.
  struct Lists {
    std::span<const int> Get(size_t key, size_t end_key) const {
      return {entries.data() + begin[key], entries.data() + begin[end_key]};
    }

    std::vector<int64_t> begin;
    std::vector<int> entries;
  };

  // A piece meets those that start within it, and earlier ones that cover its
  // first cell.
  struct Index {
    void ForEach(const Piece& piece, int longest, auto visit) const {
      if (longest == 0) return;
      visit(starting.Get(piece.lower, piece.upper));

      ForPath(starting.begin.size() - 1, piece.lower, longest - 1,
              [&](size_t node) {
                if (covering.begin[node] != covering.begin[node + 1])
                  visit(covering.Get(node, node + 1));
              });
    }

    Lists starting;  // By cell.
    Lists
        covering;  // By node of a segment tree, leaving out their first cells.
  };

  Index BuildIndex(bool shared, const std::vector<int>& slab_of_piece) const;

  const Model& model_;
  LongestPieces longest_;
  std::vector<Slab> slabs_;
  std::vector<int> first_slab_;
  Lists pieces_;  // By slab.
  Index exclusive_, shared_;
};

}  // namespace tensorstow::placement

#endif  // TENSORSTOW_REUSE_PLACEMENT_NEIGHBOURS_H_
