#include "tensorstow/reuse/placement/lane.h"

#include <algorithm>

#include "tensorstow/base/rounding.h"
#include "tensorstow/reuse/placement/construction.h"
#include "tensorstow/reuse/placement/glue.h"
#include "tensorstow/reuse/placement/order.h"
#include "tensorstow/reuse/placement/peak_first.h"

namespace tensorstow::placement {
namespace {

using Outcome = Search::Outcome;

}  // namespace

void Incumbent::Merge(const Incumbent& other) {
  bound = std::max(bound, other.bound);
  if (other.bytes >= bytes) return;
  offsets = other.offsets;
  bytes = other.bytes;
}

Indexes::Indexes(const Model& model) : model_(model) {
  Effort effort(0);
  if (ConflictGraph::IsSmall(model)) graph_.emplace(model, effort);
}

const Neighbours& Indexes::neighbours() const {
  std::call_once(built_, [this] { neighbours_.emplace(model_); });
  return *neighbours_;
}

Lane::Lane(const Indexes& indexes, int index, int lanes)
    : indexes_(indexes),
      model_(indexes.model()),
      graph_(indexes.graph()),
      index_(index),
      lanes_(lanes),
      granule_(graph_ != nullptr ? graph_->granule : Granule(model_)),
      random_(index),
      next_recipe_(1 + index),
      drafts_(index / 2) {
  const int64_t items = model_.size();
  if (graph_ == nullptr) {
    // Whole plans go further at first. With tracks, only the first few do.
    strategies_ = {{&Lane::Build, 2}, {&Lane::Evict, 1, 2000 * items}};
    if (model_.has_tracks()) {
      const bool builds = index == 0 && !indexes.neighbours().IsSparse();
      strategies_ = {{&Lane::Build, 1, builds ? 0 : 10'000 * items},
                     {&Lane::Evict, 10}};
    }
    return;
  }
  search_.emplace(*graph_, random_.Seed());
  // The searches learn as they go, so each is concentrated in few lanes.
  switch (index % 4) {
    case 0:
      strategies_ = {{&Lane::SearchForGoal, 4},
                     {&Lane::SearchForProof, 1, 20'000 * items}};
      break;
    case 1:
      strategies_ = {{&Lane::GlueForGoal, 1}, {&Lane::GlueForLess, 1}};
      if (model_.has_tracks()) strategies_ = {{&Lane::Evict, 1}};
      break;
    case 2:
      strategies_ = {
          {&Lane::Build, 1}, {&Lane::RebuildTop, 6}, {&Lane::Evict, 2}};
      break;
    default:
      strategies_ = {
          {&Lane::Build, 1}, {&Lane::GlueForLess, 6}, {&Lane::RebuildTop, 6}};
  }
}

const Incumbent& Lane::Run(const Incumbent& shared, int64_t goal, int64_t work,
                           const Stop& stop) {
  // One lane takes up the first plan, which has not been flipped yet.
  if (spent_ == 0 && index_ + 1 == lanes_) {
    draft_ = shared.offsets;
  }
  best_.Merge(shared);
  goal_ = goal;
  const int64_t granted = spent_ + work;
  while (best_.bytes > Goal() && spent_ < granted && !stop.Requested()) {
    Strategy& strategy = *std::ranges::min_element(
        strategies_, {}, [](const Strategy& s) { return s.spent / s.share; });
    Effort effort(granted - spent_ + WholePlanWork(model_), stop);
    steps_ = ++strategy.steps;
    effort.Spend(200);
    const int64_t before = best_.bytes;
    (this->*strategy.step)(effort);
    // What works gets more turns.
    strategy.spent +=
        best_.bytes < before ? effort.spent() / 8 : effort.spent();
    spent_ += effort.spent();
  }
  return best_;
}

void Lane::Offer(const Offsets& offsets) {
  const int64_t bytes = ArenaBytes(model_, offsets);
  if (bytes > best_.bytes) return;
  best_.offsets = offsets;
  best_.bytes = bytes;
}

void Lane::Prove(int64_t bound) {
  best_.bound = std::max(best_.bound, RoundUp(bound, granule_));
}

// Mostly a small step down, and now and then a large one.
int64_t Lane::SomewhatLower() {
  const double fraction = 0.5 * random_.Fraction() * random_.Fraction();
  const auto step = static_cast<int64_t>(fraction * (best_.bytes - Goal()));
  return std::max(Goal(), best_.bytes - granule_ - step / granule_ * granule_);
}

void Lane::Build(Effort& effort) {
  // With only a few steps to spend, a draft that is far behind is not worth
  // one.
  if (model_.pieces.size() > kHugePieces && !draft_.empty() &&
      (ArenaBytes(model_, draft_) - Goal()) / 4 > best_.bytes - Goal()) {
    draft_.clear();
    drafts_ = 0;
  }
  if (draft_.empty()) {
    StartDraft(effort);
    if (!draft_.empty()) Offer(draft_);
  } else {
    Offsets flipped = Flip(model_, draft_, effort);
    Offer(flipped);
    if (ArenaBytes(model_, flipped) >= ArenaBytes(model_, draft_))
      flipped.clear();
    draft_ = std::move(flipped);
  }
}

void Lane::StartDraft(Effort& effort) {
  // Fixed items cut the arena into holes, and then the difficulty is to find
  // room for the largest items, whenever they live.
  const bool holes = std::ranges::any_of(model_.items, &Item::is_fixed);
  // A fill cannot be cut short, so it is not for huge models.
  if (holes && graph_ == nullptr && spent_ == 0 && index_ == 0 &&
      model_.pieces.size() <= kHugePieces && indexes_.neighbours().IsSparse()) {
    draft_ = FillLargestFirst(model_, indexes_.neighbours(), Goal(), effort);
    return;
  }
  if (graph_ != nullptr || model_.timeline_cells == 0 || ++drafts_ % 2 == 1) {
    draft_ = Construct(model_, next_recipe_, effort);
    next_recipe_ += lanes_;
    return;
  }
  const int centre = ChooseTroubledCell();
  int radius = 4 << random_.Below(6);
  int most = model_.size();
  if (holes && random_.Below(4) != 0) {
    radius = random_.Below(2) == 0 ? model_.timeline_cells : 16 * radius;
    most = 16 << random_.Below(6);
  }
  PeakFirstResult result =
      PlacePeakFirst(model_, std::max(centre - radius, 0),
                     std::min(centre + radius, model_.timeline_cells), most,
                     Goal(), random_.Seed(), effort);
  Prove(result.bound);
  if (result.offsets) draft_ = *std::move(result.offsets);
}

// The fullest cell: of all, or of those under the best plan's highest item.
int Lane::ChooseTroubledCell() {
  Piece box = model_.BoxOf(HighestItem());
  if (box.lower >= box.upper || random_.Below(3) != 0)
    box = {0, model_.timeline_cells};
  const std::vector<int64_t> loads = CellLoads(model_);
  return std::max_element(loads.begin() + box.lower,
                          loads.begin() + box.upper) -
         loads.begin();
}

int Lane::HighestItem() {
  for (int item = random_.Below(model_.size());;
       item = (item + 1) % model_.size()) {
    if (best_.offsets[item] + model_.items[item].height == best_.bytes)
      return item;
  }
}

Outcome Lane::SearchExactly(int64_t target, int64_t patience, Effort& effort) {
  const Outcome outcome = search_->Try(target, patience, {}, effort);
  if (outcome == Outcome::kFound) Offer(search_->offsets());
  if (outcome == Outcome::kImpossible) Prove(target + 1);
  return outcome;
}

void Lane::SearchForGoal(Effort& effort) {
  const int64_t target = Goal() + std::min(stride_, (best_.bytes - Goal()) / 2);
  const Outcome outcome =
      SearchExactly(target, Search::Patience(steps_), effort);
  if (outcome == Outcome::kImpossible)
    stride_ = std::min(2 * stride_ + granule_, best_.bytes);
  if (outcome == Outcome::kFound) stride_ = 0;
}

void Lane::SearchForProof(Effort& effort) {
  SearchExactly(best_.bytes - granule_, Search::Patience(1) * steps_ * steps_,
                effort);
}

void Lane::SearchGlued(int64_t target, Effort& effort) {
  const Glued glued = Glue(model_, random_);
  effort.Spend(300 * model_.size());
  const ConflictGraph graph(glued.model, effort);
  Search search(graph, random_.Seed());
  if (search.TryRepeatedly(target, 4 * (steps_ & -steps_), effort) ==
      Outcome::kFound) {
    Offer(MemberOffsets(glued.members, search.offsets()));
  }
}

// Keeps the best plan below a slanted line, and searches above it. Flipping
// frees the other side, and accepting equal plans lets the layout drift.
void Lane::RebuildTop(Effort& effort) {
  if (random_.Below(2) == 0) Offer(Flip(model_, best_.offsets, effort));
  if (best_.bytes <= Goal()) return;
  const Offsets& offsets = best_.offsets;
  const double height = random_.Fraction();
  const double slope = 3 * (random_.Fraction() - 0.5);
  std::vector<int> base;
  std::vector<bool> free(model_.size());
  for (const int item :
       OrderBy(model_.size(), [&](int i) { return offsets[i]; })) {
    const Piece box = model_.BoxOf(item);
    const double time =
        (box.lower + box.upper) / (2.0 * model_.timeline_cells + 1);
    const double line = (height + slope * (time - 0.5)) * best_.bytes;
    if (!free[item] && offsets[item] + model_.items[item].height <= line) {
      base.push_back(item);
      continue;
    }
    for (const auto& edge : graph_->edges[item]) free[edge.item] = true;
    effort.Spend(std::ssize(graph_->edges[item]));
  }
  effort.Spend(kSortWork * model_.size());
  const int64_t target = random_.Below(3) == 0 ? best_.bytes : SomewhatLower();
  if (search_->Try(target, Search::Patience(steps_ | 64), base, effort) ==
      Outcome::kFound) {
    Offer(search_->offsets());
  }
}

void Lane::Evict(Effort& effort) {
  const bool fresh = !evictor_;
  if (fresh) evictor_.emplace(model_, indexes_.neighbours(), random_.Seed());
  if (fresh || evictor_->bytes() > best_.bytes) evictor_->Load(best_.offsets);
  effort.Spend(30 * model_.size());
  evictor_->Lower(
      Goal(), std::max(500 * int64_t{model_.size()}, 2 * kMillisecond), effort);
  Offer(evictor_->offsets());
}

}  // namespace tensorstow::placement
