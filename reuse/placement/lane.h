// One line of attack on one model: it takes turns among the strategies, and
// keeps what they learn from round to round. Lanes differ by their index.

#ifndef TENSORSTOW_REUSE_PLACEMENT_LANE_H_
#define TENSORSTOW_REUSE_PLACEMENT_LANE_H_

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "tensorstow/reuse/placement/conflict_graph.h"
#include "tensorstow/reuse/placement/effort.h"
#include "tensorstow/reuse/placement/eviction.h"
#include "tensorstow/reuse/placement/model.h"
#include "tensorstow/reuse/placement/neighbours.h"
#include "tensorstow/reuse/placement/random.h"
#include "tensorstow/reuse/placement/search.h"

namespace tensorstow::placement {

// Above this many pieces a step takes a good part of the default effort, and of
// the memory.
inline constexpr int kHugePieces = 200'000;

// A valid plan, and a proved bound.
struct Incumbent {
  Offsets offsets;
  int64_t bytes = kUnreachable;
  int64_t bound = 0;

  // Takes the other's plan if it is smaller, and its bound if that is higher.
  void Merge(const Incumbent& other);
};

// What the lanes of one model share. The model outlives it.
class Indexes {
 public:
  explicit Indexes(const Model& model);

  const Model& model() const { return model_; }
  // Null if the model is too large for one.
  const ConflictGraph* graph() const { return graph_ ? &*graph_ : nullptr; }
  // Built on first use. Thread-safe.
  const Neighbours& neighbours() const;

 private:
  const Model& model_;
  std::optional<ConflictGraph> graph_;
  mutable std::once_flag built_;
  mutable std::optional<Neighbours> neighbours_;
};

// Thread-compatible. The indexes outlive it.
class Lane {
 public:
  Lane(const Indexes& indexes, int index, int lanes);

  // Improves on `shared` until it is within `goal`, or proved optimal, or
  // `work` is done. The last step may run over.
  const Incumbent& Run(const Incumbent& shared, int64_t goal, int64_t work,
                       const Stop& stop);

  int64_t spent() const { return spent_; }

 private:
  struct Strategy {
    void (Lane::*step)(Effort&);
    int64_t share;  // Of the work.
    int64_t spent = 0;
    int64_t steps = 0;
  };

  void Build(Effort& effort);
  void SearchForGoal(Effort& effort);
  void SearchForProof(Effort& effort);
  void GlueForGoal(Effort& effort) { SearchGlued(Goal(), effort); }
  void GlueForLess(Effort& effort) { SearchGlued(SomewhatLower(), effort); }
  void RebuildTop(Effort& effort);
  void Evict(Effort& effort);

  void SearchGlued(int64_t target, Effort& effort);
  void StartDraft(Effort& effort);
  int ChooseTroubledCell();
  int HighestItem();
  Search::Outcome SearchExactly(int64_t target, int64_t patience,
                                Effort& effort);
  int64_t Goal() const { return std::max(goal_, best_.bound); }
  int64_t SomewhatLower();
  // Keeps a plan that is no larger than the best.
  void Offer(const Offsets& offsets);
  void Prove(int64_t bound);

  const Indexes& indexes_;
  const Model& model_;
  const ConflictGraph* graph_;
  const int index_;
  const int lanes_;
  const int64_t granule_;
  Random random_;
  std::optional<Search> search_;
  std::optional<Evictor> evictor_;
  std::vector<Strategy> strategies_;
  int64_t steps_ = 0;  // Of the running strategy, this one included.

  int64_t spent_ = 0;

  Incumbent best_;
  int64_t goal_ = 0;
  // How far above the goal to search: it doubles while the goal is disproved.
  int64_t stride_ = 0;

  int next_recipe_;
  int drafts_;
  Offsets draft_;  // Flipped for as long as that helps.
};

}  // namespace tensorstow::placement

#endif  // TENSORSTOW_REUSE_PLACEMENT_LANE_H_
