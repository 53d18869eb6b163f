#include "tensorstow/reuse/placement/construction.h"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "tensorstow/reuse/placement/eviction.h"
#include "tensorstow/reuse/placement/first_fit.h"
#include "tensorstow/reuse/placement/order.h"
#include "tensorstow/reuse/placement/random.h"
#include "tensorstow/reuse/placement/skyline.h"

namespace tensorstow::placement {
namespace {

enum class Method { kFirstFit, kSkyline, kFullestFirst };

// Items go in order of length^of_length * size^of_size * e^noise, or else in
// order of their starts, and then of that.
struct Recipe {
  Method method;
  double of_length;
  double of_size;
  double noise = 0;
  bool by_start = false;
};

constexpr double kTieBreak = 1e-7;
constexpr Recipe kFirstRecipes[] = {
    {Method::kFullestFirst, 1, 0.25},
    {Method::kFullestFirst, 1, kTieBreak, 0, true},
    {Method::kSkyline, 1, 1},
    {Method::kSkyline, 1, kTieBreak},
    {Method::kFirstFit, kTieBreak, 1},
    {Method::kSkyline, kTieBreak, 1},
    {Method::kSkyline, 1, kTieBreak, 0, true},
    {Method::kFirstFit, 1, 1},
};

// Each item as the claim that it shares on the track where it has one of its
// own: for a stream's tensor, its life on that stream.
Model AtHome(const Model& model) {
  Model home = {.cells = model.cells, .timeline_cells = model.cells};
  for (int i = 0; i < model.size(); ++i) {
    Piece box = model.BoxOf(i);
    for (const Piece& piece : model.PiecesOf(i)) {
      if (piece.track != kTimeline &&
          box.track == (piece.shared ? piece.track : kTimeline)) {
        box = {piece.lower, piece.upper, 0, std::max(box.top, piece.top),
               false,       piece.track};
      }
    }
    Item item = model.items[i];
    item.fixed = kNoOffset;
    home.Add(item, {&box, box.lower < box.upper ? 1U : 0U});
  }
  return home;
}

// Streams that seldom wait for each other can share little, so each gets a
// band.
Offsets PlaceInBands(const Model& model, Effort& effort) {
  const Model home = AtHome(model);
  const Offsets offsets = Construct(home, 0, effort);
  return FirstFit(model,
                  OrderBy(model.size(),
                          [&](int i) {
                            return std::pair(home.PiecesOf(i).empty()
                                                 ? kTimeline
                                                 : home.PiecesOf(i)[0].track,
                                             offsets[i]);
                          }),
                  effort);
}

std::vector<int> LargestFirst(const Model& model) {
  return OrderBy(model.size(), [&](int i) { return -model.items[i].height; });
}

Recipe ChooseRecipe(int index, Random& random) {
  if (index < std::ssize(kFirstRecipes)) return kFirstRecipes[index];
  return {.method = static_cast<Method>(random.Below(3)),
          .of_length = random.Fraction(),
          .of_size = random.Fraction(),
          .noise = std::pow(random.Fraction(), 2)};
}

}  // namespace

int64_t WholePlanWork(const Model& model) {
  return std::min(kMillisecond / 4 + 30'000 * std::ssize(model.pieces),
                  400 * kMillisecond + int64_t{2000} * model.size());
}

Offsets Construct(const Model& model, int recipe, Effort& effort) {
  if (model.has_tracks()) {
    if (recipe == 0 || recipe == 2) return PlaceInBands(model, effort);
    recipe -= recipe == 1 ? 1 : 2;
  }
  Random random(recipe);
  const Recipe chosen = ChooseRecipe(recipe, random);
  std::vector<int> order = OrderBy(model.size(), [&](int item) {
    const Piece box = model.BoxOf(item);
    const double weight =
        chosen.of_length * std::log(std::max(box.upper - box.lower, 1)) +
        chosen.of_size * std::log(model.items[item].height + 1) +
        (chosen.noise == 0 ? 0 : chosen.noise * random.Fraction());
    return std::pair(chosen.by_start ? box.lower : 0, -weight);
  });
  effort.Spend(kSortWork * model.size());
  if (chosen.method == Method::kFirstFit) return FirstFit(model, order, effort);

  const bool any_fixed = std::erase_if(order, [&](int i) {
                           return model.items[i].is_fixed();
                         }) > 0;
  Offsets offsets =
      Skyline(model, order, chosen.method == Method::kFullestFirst, effort);
  // The skyline sees only boxes: no fixed offsets, tracks or gaps.
  const bool boxes = std::ranges::all_of(
      model.items, [](const Item& item) { return item.piece_count <= 1; });
  if (boxes && !any_fixed && !model.has_tracks()) return offsets;
  return FirstFit(
      model, OrderBy(model.size(), [&](int i) { return offsets[i]; }), effort);
}

Offsets FillLargestFirst(const Model& model, const Neighbours& neighbours,
                         int64_t goal, Effort& effort) {
  return Evictor(model, neighbours, 0).Fill(LargestFirst(model), goal, effort);
}

Offsets FirstPlan(const Model& model, int64_t goal, const Stop& stop) {
  // Where tracks rule, the timeline says little.
  if (model.has_tracks()) {
    if (const Neighbours neighbours(model); neighbours.IsSparse()) {
      Effort effort(WholePlanWork(model), stop);
      return FillLargestFirst(model, neighbours, goal, effort);
    }
  }
  Effort effort(WholePlanWork(model));
  return Construct(model, 0, effort);
}

Offsets Flip(const Model& model, const Offsets& offsets, Effort& effort) {
  effort.Spend(kSortWork * model.size());
  const auto depth = [&](int i) { return -offsets[i] - model.items[i].height; };
  return FirstFit(model, OrderBy(model.size(), depth), effort);
}

Offsets FollowHints(const Model& model, Effort& effort) {
  Model settled = model;
  Occupancy occupancy(model, effort);
  for (int i = 0; i < model.size() && !effort.Exhausted(); ++i) {
    Item& item = settled.items[i];
    if (item.is_fixed() || item.hint == kNoOffset ||
        occupancy.FindHole(i, item.hint) != item.hint)
      continue;
    item.fixed = item.hint;
    occupancy.Place(i, item.fixed);
  }
  return FirstFit(settled, LargestFirst(model), effort);
}

}  // namespace tensorstow::placement
