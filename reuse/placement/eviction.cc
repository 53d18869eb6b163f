#include "tensorstow/reuse/placement/eviction.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

namespace tensorstow::placement {
namespace {

constexpr size_t kLongestChain = 3000;

// A cost in proportion to size would shield large items too well.
double BaseCost(const Item& item) {
  return std::sqrt(static_cast<double>(item.height));
}

}  // namespace

Evictor::Evictor(const Model& model, const Neighbours& neighbours,
                 uint64_t seed)
    : model_(model),
      neighbours_(neighbours),
      offsets_(model.size()),
      extents_(neighbours.slabs().size()) {
  Random random(seed);
  costs_.reserve(model.size());
  for (const Item& item : model.items)
    costs_.push_back(BaseCost(item) * (1 + 0.1 * random.Fraction()));
}

void Evictor::Load(const Offsets& offsets) {
  std::vector<std::pair<int64_t, int>> tops(model_.size());
  for (int item = 0; item < model_.size(); ++item) {
    Put(item, offsets[item]);
    tops[item] = {Top(item), item};
  }
  highest_ = decltype(highest_)({}, std::move(tops));
  limit_ = kUnreachable;
}

const Offsets& Evictor::Fill(std::span<const int> order, int64_t goal,
                             Effort& effort) {
  int64_t ceiling = 0;
  const auto note = [&](int item) {
    for (const Piece& piece : model_.PiecesOf(item))
      ceiling = std::max(ceiling, offsets_[item] + piece.top);
  };
  for (int item = 0; item < model_.size(); ++item) {
    Put(item, model_.items[item].fixed);
    if (model_.items[item].is_fixed()) note(item);
  }
  const int64_t bound = std::max(goal, LowerBound(model_));
  const int64_t patience =
      std::min(10 * kMillisecond, int64_t{4000} * model_.size());
  int64_t limit = bound;
  Effort searches(kUnreachable);
  for (const int item : order) {
    if (model_.items[item].is_fixed()) continue;
    FindObstacles(item, ceiling, searches);
    const int64_t hole = LowestHole(item);
    const int64_t top = hole + model_.items[item].height;
    while (top > limit &&
           !Squeeze(item, limit, effort.spent() + patience, effort)) {
      // Steps grow, so that a weak bound costs few failures.
      limit = std::min(top,
                       limit + 1 + std::max(bound / 512, (limit - bound) / 16));
    }
    if (top <= limit) {
      Put(item, hole);
      note(item);
    } else {
      for (const auto& [moved, from] : moved_) note(moved);
    }
  }
  effort.Spend(searches.spent());
  return offsets_;
}

int64_t Evictor::bytes() {
  while (highest_.top().first != Top(highest_.top().second)) highest_.pop();
  return highest_.top().first;
}

void Evictor::Lower(int64_t goal, int64_t work, Effort& effort) {
  const int64_t until = effort.spent() + work;
  while (bytes() > goal && effort.spent() < until && !effort.Exhausted()) {
    const auto [top, item] = highest_.top();
    if (top <= limit_) limit_ = top - 1 - (top - goal) / 8;
    limit_ = std::max(limit_, goal);
    if (Squeeze(item, limit_, until + work, effort)) {
      for (const auto& [moved, from] : moved_)
        highest_.emplace(Top(moved), moved);
    } else {
      limit_ += (top - limit_) / 2;
    }
  }
}

void Evictor::Put(int item, int64_t offset) {
  offsets_[item] = offset;
  for (int i = neighbours_.first_slab(item);
       i < neighbours_.first_slab(item + 1); ++i) {
    const Neighbours::Slab& slab = neighbours_.slabs()[i];
    extents_[i] = offset == kNoOffset
                      ? Extent()
                      : Extent{offset + slab.bottom, offset + slab.top, item};
  }
}

// Brings the item within `limit`, with all that it displaces, or changes
// nothing but the costs.
bool Evictor::Squeeze(int first_item, int64_t limit, int64_t until,
                      Effort& effort) {
  moved_.clear();
  std::priority_queue<std::pair<int64_t, int>> homeless;  // The highest first.
  const auto evict = [&](int item) {
    moved_.emplace_back(item, offsets_[item]);
    Put(item, kNoOffset);
    homeless.emplace(model_.items[item].height, item);
  };
  evict(first_item);
  while (!homeless.empty() && moved_.size() < kLongestChain &&
         effort.spent() < until && !effort.Exhausted()) {
    const auto [height, item] = homeless.top();
    const int64_t last = limit - height;
    FindObstacles(item, last, effort);
    int64_t offset = LowestHole(item);
    if (offset > last) offset = CheapestOffset(item, last, effort);
    if (offset > last) break;
    homeless.pop();
    const size_t evicted = moved_.size();
    for (const Obstacle& obstacle : obstacles_) {
      if (obstacle.first > offset) break;
      if (obstacle.end > offset && offsets_[obstacle.item] != kNoOffset)
        evict(obstacle.item);
    }
    if (moved_.size() > evicted)
      costs_[item] += 4 * BaseCost(model_.items[item]);
    Put(item, offset);
  }
  if (homeless.empty()) return true;
  for (; !moved_.empty(); moved_.pop_back())
    Put(moved_.back().first, moved_.back().second);
  return false;
}

// For an evicted item, those at offsets up to `last`, in order of their first.
void Evictor::FindObstacles(int item, int64_t last, Effort& effort) {
  size_t count = 0;
  for (int slab = neighbours_.first_slab(item);
       slab < neighbours_.first_slab(item + 1); ++slab) {
    const auto [owner, bottom, top] = neighbours_.slabs()[slab];
    if (++visit_ == 0) {
      for (Extent& extent : extents_) extent.visit = 0;
      visit_ = 1;
    }
    neighbours_.ForEach(slab, [&, visit = visit_](std::span<const int> others) {
      effort.Spend(6 + 3 * std::ssize(others) / 2);
      if (scratch_.size() < count + others.size())
        scratch_.resize(2 * (count + others.size()));
      // Without a branch, since no predictor could follow these conditions.
      Obstacle* next = scratch_.data() + count;
      for (const int other : others) {
        Extent& extent = extents_[other];
        const int64_t first = std::max<int64_t>(extent.bottom - top + 1, 0);
        *next = {first, std::min(extent.top - bottom, last + 1), extent.item};
        next += int{std::exchange(extent.visit, visit) != visit} &
                int{extent.top > bottom} & int{first <= last};
      }
      count = next - scratch_.data();
    });
  }
  Sort(std::span(scratch_).first(count), &Obstacle::first, last, obstacles_,
       effort);
}

// By a key in [0, most]. Offsets are spread out, so buckets nearly do it.
void Evictor::Sort(std::span<const Obstacle> obstacles, int64_t Obstacle::* key,
                   int64_t most, std::vector<Obstacle>& sorted,
                   Effort& effort) {
  effort.Spend(100 + 4 * std::ssize(obstacles));
  sorted.resize(obstacles.size());
  if (obstacles.empty()) return;
  const int shift = std::bit_width(most / (2 * obstacles.size()));
  buckets_.assign((most >> shift) + 2, 0);
  for (const Obstacle& obstacle : obstacles)
    ++buckets_[(obstacle.*key >> shift) + 1];
  std::partial_sum(buckets_.begin(), buckets_.end(), buckets_.begin());
  for (const Obstacle& obstacle : obstacles)
    sorted[buckets_[obstacle.*key >> shift]++] = obstacle;
  for (size_t i = 1; i < sorted.size(); ++i) {
    if (sorted[i - 1].*key <= sorted[i].*key) continue;
    const int64_t bucket = sorted[i].*key >> shift;
    const int first = bucket == 0 ? 0 : buckets_[bucket - 1];
    const size_t count = buckets_[bucket] - first;
    effort.Spend(2 * count * std::bit_width(count));
    std::ranges::sort(std::span(sorted).subspan(first, count), {},
                      [key](const Obstacle& o) { return o.*key; });
  }
}

int64_t Evictor::LowestHole(int item) const {
  const Item& shape = model_.items[item];
  if (shape.is_fixed()) return kUnreachable;
  int64_t offset = shape.residue;
  for (const Obstacle& obstacle : obstacles_) {
    if (obstacle.first > offset) break;
    if (obstacle.end > offset) offset = shape.Align(obstacle.end);
  }
  return offset;
}

// The offset whose obstacles cost the least; above `last` if fixed items leave
// none.
int64_t Evictor::CheapestOffset(int item, int64_t last, Effort& effort) {
  const Item& shape = model_.items[item];
  if (shape.is_fixed()) return kUnreachable;
  effort.Spend(4 * std::ssize(obstacles_));
  Sort(obstacles_, &Obstacle::end, last + 1, by_end_, effort);
  auto entering = obstacles_.begin();
  auto leaving = by_end_.begin();
  double cost = 0;
  int fixed = 0;
  const auto count = [&](const Obstacle& obstacle, int sign) {
    cost += sign * costs_[obstacle.item];
    if (model_.items[obstacle.item].is_fixed()) fixed += sign;
  };
  std::pair<double, int64_t> best = {HUGE_VAL, kUnreachable};
  for (int64_t offset = shape.residue; offset <= last;
       offset = shape.Align(leaving->end)) {
    for (; entering != obstacles_.end() && entering->first <= offset;
         ++entering)
      count(*entering, 1);
    for (; leaving != by_end_.end() && leaving->end <= offset; ++leaving)
      count(*leaving, -1);
    if (fixed == 0) best = std::min(best, {cost, offset});
    if (leaving == by_end_.end()) break;
  }
  return best.second;
}

}  // namespace tensorstow::placement
