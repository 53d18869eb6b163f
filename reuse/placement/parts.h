// Splits a model into parts that can be solved on their own.
//
// Items that never meet, directly or through others, are separate parts. A
// plain item that spans a whole part can lie at its bottom in some optimal
// plan, so it is taken out, and the rest may split again.

#ifndef TENSORSTOW_REUSE_PLACEMENT_PARTS_H_
#define TENSORSTOW_REUSE_PLACEMENT_PARTS_H_

#include <cstdint>
#include <vector>

#include "tensorstow/reuse/placement/model.h"

namespace tensorstow::placement {

struct Part {
  std::vector<int> items;  // In order of their first cell.
  int64_t base = 0;        // The part's offsets count from here.
};

struct Partition {
  std::vector<Part> parts;
  Offsets offsets;  // Final for items that are in no part, and 0 for others.
  // The most padding of an item that was put beneath others. With it on top
  // instead, the arena might be this much smaller than the parts allow.
  int64_t buried_padding = 0;
};

// Takes O(n log n) time. Of items with equal spans, earlier ones lie lower.
Partition Split(const Model& model);

}  // namespace tensorstow::placement

#endif  // TENSORSTOW_REUSE_PLACEMENT_PARTS_H_
