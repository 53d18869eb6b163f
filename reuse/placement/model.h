// The one form to which every kind of constraint is reduced, and on which every
// strategy works.
//
// An item is a rigid body: a buffer, or all the buffers that ties join. It is
// made of rectangular pieces, which span cells and bytes. Cells are the
// stretches of time, on the lifetimes' timeline and then on each track, between
// which the set of live pieces changes. Pieces of two items that meet in a cell
// may not overlap in bytes, unless both are shared.

#ifndef TENSORSTOW_REUSE_PLACEMENT_MODEL_H_
#define TENSORSTOW_REUSE_PLACEMENT_MODEL_H_

#include <cstdint>
#include <limits>
#include <span>
#include <utility>
#include <vector>

namespace tensorstow::placement {

// Above any offset, and safe to add a size to.
inline constexpr int64_t kUnreachable = int64_t{1} << 62;
inline constexpr int64_t kNoOffset = -1;

inline constexpr int kTimeline = -1;  // The track of the lifetimes.

using Offsets = std::vector<int64_t>;  // One for each item.

struct Piece {
  int lower = 0;  // The cells [lower, upper).
  int upper = 0;
  int64_t bottom = 0;  // The bytes [bottom, top), from the item's offset.
  int64_t top = 0;
  bool shared = false;
  int track = kTimeline;

  int64_t size() const { return top - bottom; }
};

struct Item {
  // The arena must reach offset + height. Pieces may reach higher, by padding
  // in which no item could begin.
  int64_t height = 0;
  int64_t alignment = 1;  // offset % alignment == residue.
  int64_t residue = 0;
  int64_t fixed = kNoOffset;
  int64_t hint = kNoOffset;
  int first_piece = 0;
  int piece_count = 0;

  bool is_fixed() const { return fixed != kNoOffset; }

  // The first offset from `lowest` on that has the item's alignment.
  int64_t Align(int64_t lowest) const {
    if (alignment == 1) return lowest;
    const int64_t past = (lowest + alignment - residue) % alignment;
    return past == 0 ? lowest : lowest + alignment - past;
  }
};

struct Model {
  int cells = 0;
  int timeline_cells = 0;  // The tracks' cells follow these.
  std::vector<Item> items;
  // Each item's are together. Its unshared ones do not overlap each other.
  std::vector<Piece> pieces;

  int size() const { return static_cast<int>(items.size()); }
  bool has_tracks() const { return timeline_cells < cells; }
  std::span<const Piece> PiecesOf(int item) const {
    return std::span(pieces).subspan(items[item].first_piece,
                                     items[item].piece_count);
  }
  // Whether the item is one unshared rectangle that may slide up and down by
  // its own height.
  bool IsPlain(int item) const;
  // The first cell of the item's pieces, and the one after their last.
  std::pair<int, int> HullOf(int item) const;
  // The least box, from byte 0, around the item's pieces on the timeline.
  Piece BoxOf(int item) const;
  // Sets the item's piece range. Cells are not counted until CompressCells.
  void Add(Item item, std::span<const Piece> item_pieces);
};

// Where something lies within an item.
struct Member {
  int item = 0;
  int64_t distance = 0;  // From the item's offset; not negative.
};

std::vector<int64_t> MemberOffsets(std::span<const Member> members,
                                   const Offsets& offsets);

// Renumbers the cells, keeping only those whose pieces are not all present in a
// neighbouring cell too.
void CompressCells(Model& model);

// The model of some items, in the order given.
Model SubModel(const Model& model, std::span<const int> items);

// The bytes of the unshared pieces in each cell.
std::vector<int64_t> CellLoads(const Model& model);

// No plan is smaller than this.
int64_t LowerBound(const Model& model);

// Some optimal plan has only offsets, and an arena, that are multiples of this.
int64_t Granule(const Model& model);

int64_t ArenaBytes(const Model& model, const Offsets& offsets);

}  // namespace tensorstow::placement

#endif  // TENSORSTOW_REUSE_PLACEMENT_MODEL_H_
