#include "tensorstow/reuse/testing/problems.h"

#include <algorithm>
#include <memory>
#include <random>
#include <string>
#include <vector>

namespace tensorstow {
namespace {

void AddGaps(const Draw& draw, bool windows, Buffer& buffer) {
  for (int64_t time = buffer.lower; time < buffer.upper && draw(0, 1) == 1;) {
    Gap gap = {.lower = draw(time, buffer.upper - 1)};
    time = gap.upper = draw(gap.lower + 1, buffer.upper);
    if (windows) {
      gap.window_lower = draw(0, buffer.size);
      gap.window_upper = draw(gap.window_lower, buffer.size);
    }
    buffer.gaps.push_back(gap);
  }
}

struct Tile {
  int64_t lower, upper, bottom, top;

  int64_t area() const { return (upper - lower) * (top - bottom); }
};

// In two, or in five as a pinwheel, which no straight cut divides.
std::vector<Tile> Cut(const Draw& draw, const Tile& tile) {
  const auto [l, u, b, t] = tile;
  if (u - l > 2 && t - b > 2 && draw(0, 2) == 0) {
    const int64_t left = draw(l + 1, u - 2);
    const int64_t right = draw(left + 1, u - 1);
    const int64_t low = draw(b + 1, t - 2);
    const int64_t high = draw(low + 1, t - 1);
    return {{l, right, b, low},
            {right, u, b, high},
            {left, u, high, t},
            {l, left, low, t},
            {left, right, low, high}};
  }
  if (u - l > 1 && (t - b == 1 || draw(0, 1) == 0)) {
    const int64_t time = draw(l + 1, u - 1);
    return {{l, time, b, t}, {time, u, b, t}};
  }
  if (t - b == 1) return {tile};
  const int64_t middle = draw(b + 1, t - 1);
  return {{l, u, b, middle}, {l, u, middle, t}};
}

}  // namespace

Draw SeededDraw(uint64_t seed) {
  return [random = std::make_shared<std::mt19937_64>(seed)](int64_t lowest,
                                                            int64_t highest) {
    return lowest + static_cast<int64_t>((*random)() % (highest - lowest + 1));
  };
}

Problem RandomIntervals(const Draw& draw, const ProblemShape& shape) {
  Problem problem;
  for (int i = 0; i < shape.buffers; ++i) {
    const int64_t lower = draw(0, shape.times - 1);
    const int64_t length = draw(0, 30) == 30 ? 0 : draw(1, shape.longest);
    problem.buffers.push_back(
        {.id = std::to_string(i),
         .lower = lower,
         .upper = std::min(lower + length, shape.times),
         .size = draw(0, 30) == 30 ? 0 : draw(1, shape.largest)});
  }
  return problem;
}

void AddConstraints(const Draw& draw, Problem& problem) {
  const auto sometimes = [&] { return draw(0, 2) == 2; };
  const int count = static_cast<int>(problem.buffers.size());
  if (count == 0) return;
  const auto any = [&] { return static_cast<int>(draw(0, count - 1)); };
  const auto few = [&] { return sometimes() ? draw(1, 1 + count / 4) : 0; };
  const int64_t unit = sometimes() ? draw(2, 3) : 1;
  const bool aligned = sometimes();
  const bool gapped = sometimes();
  const bool windows = draw(0, 1) == 1;
  for (Buffer& buffer : problem.buffers) {
    buffer.alignment = unit * (aligned && sometimes() ? draw(2, 4) : 1);
    if (gapped) AddGaps(draw, windows, buffer);
  }
  for (int64_t i = few(); i > 0; --i) {
    Buffer& buffer = problem.buffers[any()];
    buffer.offset = buffer.alignment * draw(0, count);
  }
  for (int64_t i = few(); i > 0; --i) problem.buffers[any()].hint = draw(0, 8);
  for (int64_t i = 3 * few(); i > 0; --i) {
    const int64_t lower = draw(0, count / 2);
    problem.claims.push_back({any(), static_cast<int>(draw(0, 1)), lower,
                              lower + draw(0, 3), sometimes()});
  }
  for (int64_t i = few(); i > 0; --i) {
    problem.ties.push_back(
        {any(), any(), sometimes() ? 0 : unit * draw(-3, 3)});
  }
}

Problem RandomTiling(const Draw& draw, int buffers, int64_t times,
                     int64_t bytes) {
  std::vector<Tile> tiles = {{0, times, 0, bytes}};
  while (std::ssize(tiles) < std::min<int64_t>(buffers, times * bytes)) {
    const int64_t first = draw(0, std::ssize(tiles) - 1);
    const int64_t second = draw(0, std::ssize(tiles) - 1);
    std::swap(
        tiles[tiles[first].area() > tiles[second].area() ? first : second],
        tiles.back());
    const std::vector<Tile> parts = Cut(draw, tiles.back());
    tiles.pop_back();
    tiles.append_range(parts);
  }
  Problem problem;
  for (const Tile& tile : tiles) {
    problem.buffers.push_back({.id = std::to_string(problem.buffers.size()),
                               .lower = tile.lower,
                               .upper = tile.upper,
                               .size = tile.top - tile.bottom,
                               .hint = tile.bottom});
  }
  return problem;
}

Problem WithoutHints(Problem problem) {
  for (Buffer& buffer : problem.buffers) buffer.hint.reset();
  return problem;
}

}  // namespace tensorstow
