#include "tensorstow/reuse/placement/search.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace tensorstow::placement {
namespace {

using Edge = ConflictGraph::Edge;

// An item's score, on a logarithmic scale, gains this for each end that meets a
// wall of its valley, and more if its top is level with that wall.
constexpr double kMeetsWall = 1.5;
constexpr double kLevelsWall = 5.5;
// Each dead end weighs this much more than the one before.
constexpr double kRecency = 1.003;
constexpr double kTinyWeight = 1e-30;

}  // namespace

Search::Search(const ConflictGraph& graph, uint64_t seed)
    : graph_(graph),
      plan_(graph),
      random_(seed),
      cell_weight_(graph.model.cells, 1),
      item_weight_(graph.model.size()),
      preference_(graph.model.size()),
      blamed_((graph.model.size() + 63) / 64) {}

Search::Outcome Search::Try(int64_t target, int64_t patience,
                            std::span<const int> base, Effort& effort) {
  effort_ = &effort;
  patience_ = patience;
  ChoosePreferences();
  const bool stepwise = target <= stepwise_up_to_;
  const Range all = {0, graph_.model.cells};
  const bool started =
      plan_.Reset(target, stepwise) &&
      std::ranges::all_of(base, [&](int item) { return plan_.Place(item); });
  const Outcome outcome = started ? SolveParts(all, all) : Outcome::kImpossible;
  effort.Spend(plan_.TakeWork());
  if (outcome == Outcome::kImpossible && graph_.overhangs && !stepwise &&
      base.empty()) {
    stepwise_up_to_ = target;
    return Outcome::kUnknown;
  }
  return outcome;
}

Search::Outcome Search::TryRepeatedly(int64_t target, int tries,
                                      Effort& effort) {
  Outcome outcome = Outcome::kUnknown;
  for (int i = 1;
       i <= tries && outcome == Outcome::kUnknown && !effort.Exhausted(); ++i) {
    outcome = Try(target, Patience(i), {}, effort);
  }
  return outcome;
}

// Long, large and often blamed items go first, in a new mixture each time.
void Search::ChoosePreferences() {
  const Model& model = graph_.model;
  const double size_exponent = 1.2 * random_.Fraction();
  const double noise = random_.Fraction();
  for (int i = 0; i < model.size(); ++i) {
    const Piece box = model.BoxOf(i);
    preference_[i] = std::log(std::max(box.upper - box.lower, 1)) +
                     size_exponent * std::log(box.top + 1) +
                     noise * (random_.Fraction() + random_.Fraction()) +
                     0.3 * std::log(item_weight_[i] / increment_ + 1e-3);
  }
  effort_->Spend(50 * model.size());
}

// Splits `range` where no unplaced item crosses, which can only be in
// `changed`.
Search::Outcome Search::SolveParts(Range range, Range changed) {
  const size_t first = parts_.size();
  for (int cell = changed.lower + 1; cell < changed.upper; ++cell) {
    if (plan_.cell(cell).joins != 0) continue;
    parts_.push_back({range.lower, cell});
    range.lower = cell;
  }
  if (parts_.size() == first) return Solve(range);
  parts_.push_back(range);
  // The part most likely to fail goes first.
  const auto weight = [&](Range part) {
    return *std::max_element(&cell_weight_[part.lower],
                             &cell_weight_[part.upper - 1] + 1);
  };
  std::swap(parts_[first], *std::ranges::max_element(parts_.begin() + first,
                                                     parts_.end(), {}, weight));
  Outcome outcome = Outcome::kFound;
  for (size_t i = first; i < parts_.size() && outcome == Outcome::kFound; ++i) {
    outcome = Solve(parts_[i]);
  }
  parts_.resize(first);
  return outcome;
}

Search::Outcome Search::Solve(Range range) {
  // What the choices ruled out at this depth blamed.
  const size_t earlier = blame_stack_.size();
  Outcome outcome = Outcome::kImpossible;
  while (true) {
    effort_->Spend(plan_.TakeWork() + 100 + range.upper - range.lower);
    const int item = ChooseItem(range);
    if (item < 0 || patience_ < 0 || effort_->Exhausted()) {
      outcome = item < 0 ? Outcome::kFound : Outcome::kUnknown;
      break;
    }
    const size_t mark = plan_.Mark();
    const auto [first, end] = graph_.hull[item];
    outcome = plan_.Place(item) ? SolveParts(range, {first, end}) : DeadEnd();
    if (outcome != Outcome::kImpossible) break;
    plan_.Undo(mark);
    if (std::ranges::none_of(graph_.edges[item], [&](const Edge& edge) {
          return Blamed(edge.item) && plan_.Affects(item, edge);
        })) {
      break;
    }
    Blame(item);
    blame_stack_.resize(earlier + blamed_.size());
    for (size_t i = 0; i < blamed_.size(); ++i) {
      blame_stack_[earlier + i] |= blamed_[i];
    }
    if (!plan_.Reject(item)) {
      DeadEnd();
      break;
    }
  }
  if (outcome == Outcome::kImpossible && blame_stack_.size() > earlier) {
    for (size_t i = 0; i < blamed_.size(); ++i) {
      blamed_[i] |= blame_stack_[earlier + i];
    }
    BlameSupports();
  }
  blame_stack_.resize(earlier);
  return outcome;
}

// An item that rests, with no unplaced neighbour below it; -1 if all are
// placed.
int Search::ChooseItem(Range range) const {
  if (const int cell = ChooseCell(range); cell >= 0) {
    const int item = BestCandidate(cell, range);
    if (std::ranges::none_of(graph_.edges[item], [&](const Edge& edge) {
          return plan_.lowest(edge.item) < plan_.lowest(item);
        })) {
      return item;
    }
  }
  // Cells do not show every conflict, but the lowest item of all is always
  // safe.
  effort_->Spend(graph_.model.size());
  int lowest = -1;
  int64_t level = PartialPlan::kPlaced;
  for (int item = 0; item < graph_.model.size(); ++item) {
    const int first = graph_.hull[item].first;
    if (plan_.level(item) < level && first >= range.lower &&
        first < range.upper) {
      lowest = item;
      level = plan_.level(item);
    }
  }
  return lowest;
}

// Of the cells at the bottom of a valley, the one with the fewest choices for
// its weight; -1 if there is none.
int Search::ChooseCell(Range range) const {
  const auto floor_at = [&](int index) { return plan_.cell(index).floor(); };
  int best = -1;
  double best_choices = 1;
  double best_weight = -1;
  for (int lower = range.lower, upper = 0; lower < range.upper; lower = upper) {
    const int64_t floor = floor_at(lower);
    upper = lower + 1;
    while (upper < range.upper && floor_at(upper) == floor) ++upper;
    if ((lower > range.lower && floor_at(lower - 1) < floor) ||
        (upper < range.upper && floor_at(upper) < floor)) {
      continue;
    }
    for (int index = lower; index < upper; ++index) {
      const PartialPlan::Cell& cell = plan_.cell(index);
      if (!cell.open()) continue;
      // Where there is room, leaving a hole is a choice too.
      double choices = cell.candidates + (cell.room > floor ? 1 : 0);
      if (choices == 1) choices = kTinyWeight;
      if (choices * best_weight < best_choices * cell_weight_[index]) {
        best = index;
        best_choices = choices;
        best_weight = cell_weight_[index];
      }
    }
  }
  return best;
}

int Search::BestCandidate(int cell, Range range) const {
  const int64_t floor = plan_.cell(cell).floor();
  const auto floor_at = [&](int index) {
    return index < range.lower || index >= range.upper
               ? kUnreachable
               : plan_.cell(index).floor();
  };
  int best = -1;
  double best_score = -HUGE_VAL;
  for (const int item : graph_.members[cell]) {
    if (plan_.level(item) != 2 * floor) continue;
    const auto [first, end] = graph_.hull[item];
    const int64_t top = floor + graph_.model.items[item].height;
    double score = preference_[item];
    for (const int64_t wall : {floor_at(first - 1), floor_at(end)}) {
      score += wall == top ? kLevelsWall : wall != floor ? kMeetsWall : 0;
    }
    if (score > best_score) {
      best_score = score;
      best = item;
    }
  }
  return best;
}

Search::Outcome Search::DeadEnd() {
  --patience_;
  std::ranges::fill(blamed_, 0);
  const auto [cell, item] = plan_.dead_end();
  if (cell < 0) {
    Blame(item);
    for (const Edge& edge : graph_.edges[item]) {
      if (!plan_.placed(edge.item)) Blame(edge.item);
    }
  } else {
    cell_weight_[cell] += increment_;
    for (const int member : graph_.members[cell]) {
      if (plan_.placed(member)) continue;
      Blame(member);
      item_weight_[member] += increment_;
    }
    increment_ *= kRecency;
    if (increment_ * kTinyWeight > 1) {
      for (double& weight : cell_weight_)
        weight = weight / increment_ + kTinyWeight;
      for (double& weight : item_weight_)
        weight = weight / increment_ + kTinyWeight;
      increment_ = 1;
    }
  }
  BlameSupports();
  return Outcome::kImpossible;
}

// A floating item's bound depends on all its unplaced neighbours.
void Search::BlameSupports() {
  std::vector<int> floating;
  for (size_t word = 0; word < blamed_.size(); ++word) {
    for (uint64_t bits = blamed_[word]; bits != 0; bits &= bits - 1) {
      const int item = static_cast<int>(64 * word) + std::countr_zero(bits);
      if (plan_.floats(item)) floating.push_back(item);
    }
  }
  while (!floating.empty()) {
    const std::vector<Edge>& edges = graph_.edges[floating.back()];
    floating.pop_back();
    effort_->Spend(std::ssize(edges));
    for (const Edge& edge : edges) {
      if (plan_.placed(edge.item) || Blamed(edge.item)) continue;
      Blame(edge.item);
      if (plan_.floats(edge.item)) floating.push_back(edge.item);
    }
  }
}

}  // namespace tensorstow::placement
