#include "tensorstow/reuse/placement/repair.h"

#include <algorithm>
#include <cstdlib>
#include <tuple>
#include <vector>

#include "tensorstow/reuse/placement/conflict_graph.h"
#include "tensorstow/reuse/placement/search.h"

namespace tensorstow::placement {
namespace {

constexpr int kFewestFreed = 16;
constexpr int kMostFreed = 96;
constexpr int kTries = 3;

// `item`, and those whose whole lifetimes lie closest to a moment of its own.
std::vector<int> Neighbourhood(const Model& model, int item, Random& random) {
  const Piece own = model.BoxOf(item);
  const int centre =
      own.lower + random.Below(std::max(own.upper - own.lower, 1));
  std::vector<std::pair<int, int>> by_distance(model.size());
  for (int i = 0; i < model.size(); ++i) {
    const Piece box = model.BoxOf(i);
    by_distance[i] = {i == item ? -1
                                : std::max(std::abs(centre - box.lower),
                                           std::abs(box.upper - centre)),
                      i};
  }
  const int count = std::min(
      model.size(), kFewestFreed + random.Below(kMostFreed - kFewestFreed));
  std::ranges::nth_element(by_distance, by_distance.begin() + count);
  std::vector<int> items(count);
  for (int i = 0; i < count; ++i) items[i] = by_distance[i].second;
  std::ranges::sort(items);
  return items;
}

// The other items' pieces, at their offsets, cut to the cells of the freed
// items and to the target.
std::vector<Piece> Obstacles(const Model& model, const std::vector<int>& freed,
                             const Offsets& offsets, int64_t target) {
  std::vector<std::pair<int, int>> ranges;
  for (const int i : freed) {
    for (const Piece& piece : model.PiecesOf(i))
      ranges.emplace_back(piece.lower, piece.upper);
  }
  std::ranges::sort(ranges);
  std::vector<std::pair<int, int>> merged;
  for (const auto& range : ranges) {
    if (merged.empty() || merged.back().second < range.first)
      merged.push_back(range);
    merged.back().second = std::max(merged.back().second, range.second);
  }

  std::vector<Piece> obstacles;
  auto next_freed = freed.begin();
  for (int i = 0; i < model.size(); ++i) {
    if (next_freed != freed.end() && *next_freed == i) {
      ++next_freed;
      continue;
    }
    for (const Piece& piece : model.PiecesOf(i)) {
      const int64_t bottom = offsets[i] + piece.bottom;
      for (auto range = std::ranges::upper_bound(merged, piece.lower, {},
                                                 &std::pair<int, int>::second);
           bottom < target && range != merged.end() &&
           range->first < piece.upper;
           ++range) {
        obstacles.push_back({std::max(piece.lower, range->first),
                             std::min(piece.upper, range->second), bottom,
                             std::min(offsets[i] + piece.top, target),
                             piece.shared});
      }
    }
  }
  return obstacles;
}

// Adds them as fixed items. A stack over the same cells becomes one.
void AddObstacles(std::vector<Piece> obstacles, Model& local) {
  const auto cells = [](const Piece& p) {
    return std::tuple(p.lower, p.upper, p.shared);
  };
  std::ranges::sort(obstacles, {}, [&](const Piece& p) {
    return std::pair(cells(p), p.bottom);
  });
  for (size_t i = 0; i < obstacles.size();) {
    Piece stack = obstacles[i];
    for (; i < obstacles.size() && cells(obstacles[i]) == cells(stack) &&
           obstacles[i].bottom <= stack.top;
         ++i) {
      stack.top = std::max(stack.top, obstacles[i].top);
    }
    const Item item = {.height = stack.size(), .fixed = stack.bottom};
    stack.bottom = 0;
    stack.top = item.height;
    local.Add(item, {&stack, 1});
  }
}

}  // namespace

bool Repair(const Model& model, int item, int64_t target, Offsets& offsets,
            Random& random, Effort& effort) {
  const std::vector<int> freed = Neighbourhood(model, item, random);
  Model local = {.timeline_cells = model.timeline_cells};
  for (const int i : freed) local.Add(model.items[i], model.PiecesOf(i));
  std::vector<Piece> obstacles = Obstacles(model, freed, offsets, target);
  effort.Spend(25 * std::ssize(model.pieces) +
               kSortWork * std::ssize(obstacles));
  AddObstacles(std::move(obstacles), local);
  CompressCells(local);
  if (!ConflictGraph::IsSmall(local)) return false;

  const ConflictGraph graph(local, effort);
  Search search(graph, random.Seed());
  if (search.TryRepeatedly(target, kTries, effort) != Search::Outcome::kFound)
    return false;
  for (size_t i = 0; i < freed.size(); ++i)
    offsets[freed[i]] = search.offsets()[i];
  return true;
}

}  // namespace tensorstow::placement
