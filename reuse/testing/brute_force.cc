#include "tensorstow/reuse/testing/brute_force.h"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>
#include <vector>

namespace tensorstow {
namespace {

bool Overlap(int64_t a, int64_t a_end, int64_t b, int64_t b_end) {
  return std::max(a, b) < std::min(a_end, b_end);
}

std::pair<int64_t, int64_t> BytesAt(const Buffer& buffer, int64_t time) {
  for (const Gap& gap : buffer.gaps) {
    if (gap.lower <= time && time < gap.upper)
      return {gap.window_lower, gap.window_upper};
  }
  return {0, buffer.size};
}

class Oracle {
 public:
  explicit Oracle(const Problem& problem)
      : problem_(problem),
        family_(problem.buffers.size()),
        offsets_(family_.size()) {
    std::ranges::iota(family_, 0);
    for (const Tie& tie : problem.ties) {
      std::ranges::replace(family_, int{family_[tie.buffer]},
                           int{family_[tie.base]});
    }
    // The most constrained buffers first, or a contradiction is found too late.
    order_ = family_;
    std::ranges::iota(order_, 0);
    std::ranges::stable_sort(order_, {}, [&](int i) {
      return std::tuple(!problem.buffers[i].offset,
                        -std::ranges::count(family_, family_[i]),
                        -problem.buffers[i].size);
    });
  }

  bool Accepts(std::span<const int64_t> offsets) {
    offsets_.assign(offsets.begin(), offsets.end());
    for (size_t count = 0; count < order_.size(); ++count) {
      if (!NextFits(count)) return false;
    }
    return true;
  }

  bool CanFill(int64_t arena, size_t count = 0) {
    if (count == order_.size()) return true;
    const int i = order_[count];
    for (offsets_[i] = 0; offsets_[i] + problem_.buffers[i].size <= arena;
         ++offsets_[i]) {
      if (NextFits(count) && CanFill(arena, count + 1)) return true;
    }
    return false;
  }

 private:
  // Whether the buffer after the first `count` agrees with those.
  bool NextFits(size_t count) const {
    const int i = order_[count];
    const Buffer& buffer = problem_.buffers[i];
    const int64_t at = offsets_[i];
    if (at < 0 || at % buffer.alignment != 0 ||
        buffer.offset.value_or(at) != at)
      return false;
    return std::ranges::all_of(std::span(order_).first(count + 1), [&](int j) {
      return family_[i] == family_[j] ? KeepTies(i, j) : !Clash(i, j);
    });
  }

  bool KeepTies(int i, int j) const {
    return std::ranges::all_of(problem_.ties, [&](const Tie& tie) {
      return std::minmax(tie.buffer, tie.base) != std::minmax(i, j) ||
             offsets_[tie.buffer] == offsets_[tie.base] + tie.distance;
    });
  }

  bool Clash(int i, int j) const {
    const Buffer& a = problem_.buffers[i];
    const Buffer& b = problem_.buffers[j];
    const int64_t shift = offsets_[j] - offsets_[i];
    if (!Overlap(0, a.size, shift, shift + b.size)) return false;
    for (int64_t time = std::max(a.lower, b.lower);
         time < std::min(a.upper, b.upper); ++time) {
      const auto [a_bottom, a_top] = BytesAt(a, time);
      const auto [b_bottom, b_top] = BytesAt(b, time);
      if (Overlap(a_bottom, a_top, shift + b_bottom, shift + b_top))
        return true;
    }
    for (const Claim& x : problem_.claims) {
      for (const Claim& y : problem_.claims) {
        if (x.buffer == i && y.buffer == j && x.track == y.track &&
            !(x.shared && y.shared) &&
            Overlap(x.lower, x.upper, y.lower, y.upper)) {
          return true;
        }
      }
    }
    return false;
  }

  const Problem& problem_;
  std::vector<int> family_, order_;
  std::vector<int64_t> offsets_;
};

}  // namespace

bool IsValidByBruteForce(const Problem& problem,
                         std::span<const int64_t> offsets) {
  return Oracle(problem).Accepts(offsets);
}

std::optional<int64_t> SmallestArenaByBruteForce(const Problem& problem,
                                                 int64_t most) {
  Oracle oracle(problem);
  for (int64_t arena = 0; arena <= most; ++arena) {
    if (oracle.CanFill(arena)) return arena;
  }
  return std::nullopt;
}

}  // namespace tensorstow
