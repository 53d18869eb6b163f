// The union of pieces that overlap, as those of tied buffers do.

#ifndef TENSORSTOW_REUSE_PLACEMENT_PIECE_UNION_H_
#define TENSORSTOW_REUSE_PLACEMENT_PIECE_UNION_H_

#include <span>
#include <vector>

#include "tensorstow/reuse/placement/model.h"

namespace tensorstow::placement {

// Appends pieces that cover what `pieces` cover, without overlap, in no set
// order, and reorders `pieces`. None may be empty, all must agree in `shared`,
// and those of different tracks may not touch. Takes O(log n) time for each
// piece that it reads or appends.
void AppendUnion(std::span<Piece> pieces, std::vector<Piece>& out);

}  // namespace tensorstow::placement

#endif  // TENSORSTOW_REUSE_PLACEMENT_PIECE_UNION_H_
