#include "tensorstow/reuse/placement/span_index.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace tensorstow::placement {

SpanIndex::SpanIndex(std::vector<Span> spans, Effort& effort)
    : leaves_(std::bit_ceil(spans.size())),
      nodes_(2 * leaves_),
      effort_(effort) {
  Build(1, spans, /*by_lower=*/true);
}

std::optional<SpanIndex::Span> SpanIndex::Take(int lower, int upper,
                                               std::optional<int> covering) {
  query_ = {.last_lower = lower,
            .first_upper = upper,
            .first_lower = covering.value_or(kNone),
            .last_upper = covering.value_or(-1) + 1};
  Search(1);
  if (query_.rank == kNone) return std::nullopt;
  const Node taken = std::exchange(nodes_[found_], {});
  for (size_t node = found_ / 2; node > 0; node /= 2) Refresh(node);
  return Span{taken.first_lower, taken.first_upper, taken.rank};
}

void SpanIndex::Build(size_t node, std::span<Span> spans, bool by_lower) {
  if (spans.empty()) return;
  if (node >= leaves_) {
    const auto [lower, upper, rank] = spans[0];
    nodes_[node] = {lower, upper, lower, upper, rank};
    return;
  }
  effort_.Spend(8 * std::ssize(spans));
  const size_t half = spans.size() / 2;
  std::ranges::nth_element(
      spans, spans.begin() + half, {}, [&](const Span& span) {
        return int64_t{by_lower ? span.lower : span.upper} << 32 | span.rank;
      });
  Build(2 * node, spans.first(half), !by_lower);
  Build(2 * node + 1, spans.subspan(half), !by_lower);
  Refresh(node);
}

void SpanIndex::Refresh(size_t node) {
  const Node& a = nodes_[2 * node];
  const Node& b = nodes_[2 * node + 1];
  nodes_[node] = {std::max(a.last_lower, b.last_lower),
                  std::min(a.first_upper, b.first_upper),
                  std::min(a.first_lower, b.first_lower),
                  std::max(a.last_upper, b.last_upper),
                  std::min(a.rank, b.rank)};
}

void SpanIndex::Search(size_t node) {
  effort_.Spend(5);
  const Node& best = nodes_[node];
  if (best.rank >= query_.rank || best.last_lower < query_.last_lower ||
      best.first_upper > query_.first_upper ||
      best.first_lower > query_.first_lower ||
      best.last_upper < query_.last_upper) {
    return;
  }
  if (node >= leaves_) {
    query_.rank = best.rank;
    found_ = node;
    return;
  }
  const size_t first = 2 * node + (nodes_[2 * node].rank == best.rank ? 0 : 1);
  Search(first);
  Search(first ^ 1);
}

}  // namespace tensorstow::placement
