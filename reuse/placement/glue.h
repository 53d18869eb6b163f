// Makes a model coarser by gluing items that fit each other exactly: those of
// one size that follow each other, and those of one lifetime. Good plans often
// keep such items together, and the search goes much further on fewer items.

#ifndef TENSORSTOW_REUSE_PLACEMENT_GLUE_H_
#define TENSORSTOW_REUSE_PLACEMENT_GLUE_H_

#include <vector>

#include "tensorstow/reuse/placement/model.h"
#include "tensorstow/reuse/placement/random.h"

namespace tensorstow::placement {

struct Glued {
  // Its plans are plans of the original, but it may lack the best ones.
  Model model;
  std::vector<Member> members;  // One for each original item.
};

// Glues a random choice of the pairs, and of the pairs that those then form.
Glued Glue(const Model& model, Random& random);

}  // namespace tensorstow::placement

#endif  // TENSORSTOW_REUSE_PLACEMENT_GLUE_H_
