#include "tensorstow/reuse/placement/skyline.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <optional>
#include <queue>
#include <utility>
#include <vector>

#include "tensorstow/reuse/placement/span_index.h"

namespace tensorstow::placement {
namespace {

// The bytes still to be placed in each cell: a segment tree in which each node
// holds how far the fullest cell below it falls short of its parent's.
class Backlog {
 public:
  explicit Backlog(const std::vector<int64_t>& loads)
      : leaves_(std::bit_ceil(loads.size() + 2)), nodes_(2 * leaves_) {
    std::ranges::copy(loads, nodes_.begin() + leaves_ + 1);
    for (size_t node = leaves_ - 1; node > 0; --node) Balance(node);
  }

  void Remove(int lower, int upper, int64_t bytes) {
    // `left` and `right` climb just outside the range.
    size_t left = leaves_ + lower;
    size_t right = leaves_ + upper + 1;
    for (; (left ^ right) != 1; Balance(left /= 2), Balance(right /= 2)) {
      if (left % 2 == 0) nodes_[left + 1] -= bytes;
      if (right % 2 == 1) nodes_[right - 1] -= bytes;
    }
    while ((left /= 2) > 0) Balance(left);
  }

  int FullestCell(int lower, int upper) const {
    size_t left = leaves_ + lower;
    size_t right = leaves_ + upper + 1;
    using Best = std::pair<int64_t, size_t>;  // Bytes, and the node.
    Best of_left = {-kUnreachable, 0};
    Best of_right = of_left;
    for (; (left ^ right) != 1; left /= 2, right /= 2) {
      if (left % 2 == 0)
        of_left = std::max(of_left, {nodes_[left + 1], left + 1});
      if (right % 2 == 1)
        of_right = std::max(of_right, {nodes_[right - 1], right - 1});
      of_left.first += nodes_[left / 2];
      of_right.first += nodes_[right / 2];
    }
    size_t node = std::max(of_left, of_right).second;
    while (node < leaves_) node = 2 * node + (nodes_[2 * node] == 0 ? 0 : 1);
    return static_cast<int>(node - leaves_ - 1);
  }

 private:
  void Balance(size_t node) {
    const int64_t most = std::max(nodes_[2 * node], nodes_[2 * node + 1]);
    nodes_[2 * node] -= most;
    nodes_[2 * node + 1] -= most;
    nodes_[node] += most;
  }

  size_t leaves_;  // Cell 0 is the second.
  std::vector<int64_t> nodes_;
};

// The outline of what is placed: ledges that tile the cells.
class Ledges {
 public:
  struct Ledge {
    int lower, upper;
    int64_t height;
  };

  explicit Ledges(int cells) : height_(cells), end_(cells), start_(cells + 1) {
    Set({0, cells, 0});
  }

  Ledge PopLowest() {
    while (true) {
      const auto [height, lower] = queue_.top();
      queue_.pop();
      if (end_[lower] != 0 && height_[lower] == height) {
        return {lower, end_[lower], height};
      }
    }
  }

  int64_t LowerNeighbour(const Ledge& ledge) const {
    return std::min(HeightBefore(ledge.lower), HeightAt(ledge.upper));
  }

  // Raises the cells of `part`, which lies within `ledge`.
  void Raise(const Ledge& ledge, Ledge part) {
    if (ledge.lower < part.lower) Set({ledge.lower, part.lower, ledge.height});
    if (part.upper < ledge.upper) Set({part.upper, ledge.upper, ledge.height});
    if (HeightAt(part.upper) == part.height) {
      part.upper = std::exchange(end_[part.upper], 0);
    }
    if (HeightBefore(part.lower) == part.height) {
      end_[part.lower] = 0;
      part.lower = start_[part.lower];
    }
    Set(part);
  }

 private:
  int64_t HeightAt(int lower) const {
    return lower == height_.size() ? kUnreachable : height_[lower];
  }
  int64_t HeightBefore(int lower) const {
    return lower == 0 ? kUnreachable : height_[start_[lower]];
  }
  void Set(const Ledge& ledge) {
    height_[ledge.lower] = ledge.height;
    end_[ledge.lower] = ledge.upper;
    start_[ledge.upper] = ledge.lower;
    queue_.emplace(ledge.height, ledge.lower);
  }

  // By a ledge's first cell; `end_` is 0 for other cells.
  std::vector<int64_t> height_;
  std::vector<int> end_;
  std::vector<int> start_;  // By the cell after a ledge.
  // Holds stale entries too, which PopLowest skips.
  using Entry = std::pair<int64_t, int>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue_;
};

}  // namespace

Offsets Skyline(const Model& model, std::span<const int> preference,
                bool fullest_first, Effort& effort) {
  Offsets offsets(model.size());
  std::vector<SpanIndex::Span> spans;
  spans.reserve(preference.size());
  for (int rank = 0; rank < preference.size(); ++rank) {
    const int item = preference[rank];
    const Piece box = model.BoxOf(item);
    offsets[item] = model.items[item].residue;
    if (box.lower < box.upper) spans.push_back({box.lower, box.upper, rank});
  }
  if (spans.empty()) return offsets;
  auto left = std::ssize(spans);
  SpanIndex index(std::move(spans), effort);
  Ledges ledges(model.timeline_cells);
  std::optional<Backlog> backlog;
  if (fullest_first) backlog.emplace(CellLoads(model));
  while (left > 0) {
    effort.Spend(backlog ? 250 : 120);
    const Ledges::Ledge ledge = ledges.PopLowest();
    std::optional<SpanIndex::Span> span;
    if (backlog)
      span = index.Take(ledge.lower, ledge.upper,
                        backlog->FullestCell(ledge.lower, ledge.upper));
    if (!span) span = index.Take(ledge.lower, ledge.upper, std::nullopt);
    if (!span) {
      ledges.Raise(ledge,
                   {ledge.lower, ledge.upper, ledges.LowerNeighbour(ledge)});
      continue;
    }
    const int item = preference[span->rank];
    const int64_t bytes = model.BoxOf(item).top;
    offsets[item] = model.items[item].Align(ledge.height);
    ledges.Raise(ledge, {span->lower, span->upper, offsets[item] + bytes});
    if (backlog) backlog->Remove(span->lower, span->upper, bytes);
    --left;
  }
  return offsets;
}

}  // namespace tensorstow::placement
