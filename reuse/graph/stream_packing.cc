#include "tensorstow/reuse/graph/stream_packing.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <numeric>
#include <queue>
#include <span>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "tensorstow/reuse/graph/stream_conflicts.h"

namespace tensorstow {
namespace {

constexpr int64_t kNowhere = -1;
// The default effort of lowering, in conflicts visited.
constexpr int64_t kLeastWork = 50'000'000;
constexpr int64_t kWorkPerBuffer = 1500;
constexpr int kMostMovesInAChain = 3000;
constexpr double kCostGrowth = 4;
constexpr int kMostFailures = 8;
// The most conflicts that the first placement visits.
constexpr int64_t kFirstFitWork = 200'000'000;

// A block. Sizes and offsets count in units of the alignment.
struct Body {
  int first = 0;  // Its buffers are [first, end).
  int end = 0;
  int64_t size = 0;
  int64_t offset = kNowhere;
};

struct Extent {
  int64_t bottom = kNowhere;
  int64_t top = kNowhere;
};

// The offsets [first, end) at which a body would hit the buffer in `slot`.
struct Obstacle {
  int64_t first;
  int64_t end;
  int slot;
};

class Packer {
 public:
  Packer(const Problem& problem, const StreamConflicts& conflicts,
         const SolveOptions& options, absl::Time deadline)
      : problem_(problem),
        conflicts_(conflicts),
        options_(options),
        deadline_(deadline),
        unit_(problem.buffers[0].alignment),
        extents_(problem.buffers.size()),
        owners_(extents_.size()) {
    // A block's buffers follow its first one, and are tied to that.
    std::vector<bool> tied(extents_.size());
    within_.resize(extents_.size());
    for (const Tie& tie : problem.ties) {
      tied[tie.buffer] = true;
      within_[tie.buffer].bottom = tie.distance / unit_;
    }
    for (int b = 0; b < extents_.size(); ++b) {
      if (!tied[b]) {
        bodies_.push_back({.first = b});
        within_[b].bottom = 0;
      }
      bodies_.back().end = b + 1;
      owners_[conflicts.slot(b)] = bodies_.size() - 1;
    }
    for (Body& body : bodies_) {
      const auto own =
          std::span(within_).subspan(body.first, body.end - body.first);
      const int64_t lowest = std::ranges::min(own, {}, &Extent::bottom).bottom;
      for (int b = body.first; b < body.end; ++b) {
        within_[b].bottom -= lowest;
        within_[b].top = within_[b].bottom + problem.buffers[b].size / unit_;
        body.size = std::max(body.size, within_[b].top);
      }
    }
    for (const int owner : owners_) costs_.push_back(BaseCost(owner));
  }

  Plan Run(int64_t goal) {
    Plan plan;
    std::vector<int> order(bodies_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(),
                             [&](int i) { return bodies_[i].size; });
    if (conflicts_.Density() * std::ssize(extents_) > kFirstFitWork)
      PutInBands();
    for (const int i : order) {
      if (bodies_[i].offset == kNowhere) Put(i, LowestHole(i));
    }
    goal = std::max(goal, problem_.capacity.value_or(0));
    Lower(goal / unit_);
    for (int b = 0; b < extents_.size(); ++b) {
      const Extent& extent = extents_[conflicts_.slot(b)];
      plan.offsets.push_back(extent.bottom * unit_);
      plan.arena_bytes = std::max(plan.arena_bytes, extent.top * unit_);
    }
    return plan;
  }

 private:
  // Of evicting it. A cost in proportion to size shields large bodies too well.
  double BaseCost(int i) const {
    return std::sqrt(static_cast<double>(bodies_[i].size));
  }
  int64_t Top(int i) const { return bodies_[i].offset + bodies_[i].size; }

  void Put(int i, int64_t offset) {
    bodies_[i].offset = offset;
    for (int b = bodies_[i].first; b < bodies_[i].end; ++b) {
      const Extent own = within_[b];
      extents_[conflicts_.slot(b)] =
          offset == kNowhere ? Extent()
                             : Extent{offset + own.bottom, offset + own.top};
    }
  }

  // Streams that seldom wait for each other can share little. Each gets a band
  // of its own, in which its buffers' conflicts are intervals.
  void PutInBands() {
    std::map<int, std::pair<Problem, std::vector<int>>> bands;
    const Claim* producer = nullptr;
    for (const Claim& claim : problem_.claims) {
      if (!claim.shared) producer = &claim;
      const int i = owners_[conflicts_.slot(claim.buffer)];
      if (!claim.shared || claim.track != producer->track ||
          bodies_[i].end > bodies_[i].first + 1) {
        continue;
      }
      auto& [problem, members] = bands[claim.track];
      problem.buffers.push_back({.lower = claim.lower,
                                 .upper = claim.upper,
                                 .size = bodies_[i].size});
      members.push_back(i);
    }
    int64_t base = 0;
    for (const auto& [stream, band] : bands) {
      const absl::StatusOr<Plan> plan = Solve(
          band.first,
          {.time_limit = absl::ZeroDuration(), .threads = options_.threads});
      for (int k = 0; plan.ok() && k < band.second.size(); ++k)
        Put(band.second[k], base + plan->offsets[k]);
      if (plan.ok()) base += plan->arena_bytes;
    }
  }

  // Sorts by a key in [0, most]. The keys are spread out, so buckets nearly do
  // it.
  void Sort(std::vector<Obstacle>& list, int64_t Obstacle::* key,
            int64_t most) {
    const int shift =
        std::bit_width(static_cast<uint64_t>(most) / (2 * list.size() + 1));
    starts_.assign((most >> shift) + 2, 0);
    for (const Obstacle& item : list) ++starts_[(item.*key >> shift) + 1];
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    scratch_.resize(list.size());
    for (const Obstacle& item : list) {
      scratch_[starts_[item.*key >> shift]++] = item;
    }
    list.swap(scratch_);
    for (auto it = list.begin(); it != list.end(); ++it) {
      for (auto at = it; at != list.begin() && at[-1].*key > (*at).*key; --at) {
        std::iter_swap(at - 1, at);
      }
    }
  }

  // For a body that is nowhere. Leaves the obstacles sorted.
  int64_t LowestHole(int i) {
    obstacles_.clear();
    highest_ = 0;
    for (int b = bodies_[i].first; b < bodies_[i].end; ++b) {
      const Extent own = within_[b];
      conflicts_.ForEach(conflicts_.slot(b), [&](int slot) {
        ++work_;
        const Extent& other = extents_[slot];
        if (other.top <= own.bottom) return;
        obstacles_.push_back({std::max<int64_t>(other.bottom - own.top + 1, 0),
                              other.top - own.bottom, slot});
        highest_ = std::max(highest_, other.top);
      });
    }
    Sort(obstacles_, &Obstacle::first, highest_);
    int64_t offset = 0;
    for (const Obstacle& obstacle : obstacles_) {
      if (obstacle.first > offset) break;
      offset = std::max(offset, obstacle.end);
    }
    return offset;
  }

  // After LowestHole: the offset up to `last` whose obstacles cost the least.
  int64_t CheapestOffset(int64_t last) {
    by_end_ = obstacles_;
    Sort(by_end_, &Obstacle::end, highest_);
    auto entering = obstacles_.begin();
    auto leaving = by_end_.begin();
    double cost = 0;
    double least = std::numeric_limits<double>::infinity();
    int64_t best = 0;
    for (int64_t offset = 0; offset <= last; offset = leaving->end) {
      for (; entering != obstacles_.end() && entering->first <= offset;
           ++entering) {
        cost += costs_[entering->slot];
      }
      for (; leaving != by_end_.end() && leaving->end <= offset; ++leaving) {
        cost -= costs_[leaving->slot];
      }
      if (cost < least) {
        least = cost;
        best = offset;
      }
      if (leaving == by_end_.end()) break;
    }
    return best;
  }

  // Brings a body within `limit`, with all that it displaces, or changes
  // nothing but the costs. A body that displaces others gets dearer, which
  // breaks cycles.
  bool Squeeze(int body, int64_t limit) {
    moved_.clear();
    std::priority_queue<std::pair<int64_t, int>> homeless;
    const auto evict = [&](int i) {
      moved_.emplace_back(i, bodies_[i].offset);
      Put(i, kNowhere);
      homeless.emplace(bodies_[i].size, i);
    };
    evict(body);
    while (!homeless.empty() && moved_.size() < kMostMovesInAChain &&
           !Spent()) {
      const auto [size, i] = homeless.top();
      if (size > limit) break;
      homeless.pop();
      int64_t offset = LowestHole(i);
      if (offset + size > limit) {
        offset = CheapestOffset(limit - size);
        for (const auto& [first, end, slot] : obstacles_) {
          if (first > offset) break;
          if (end > offset && extents_[slot].top != kNowhere)
            evict(owners_[slot]);
        }
        for (int b = bodies_[i].first; b < bodies_[i].end; ++b) {
          costs_[conflicts_.slot(b)] += kCostGrowth * BaseCost(i);
        }
      }
      Put(i, offset);
    }
    if (homeless.empty()) return true;
    for (; !moved_.empty(); moved_.pop_back())
      Put(moved_.back().first, moved_.back().second);
    return false;
  }

  bool Spent() const {
    if (options_.interrupt != nullptr && *options_.interrupt) return true;
    if (options_.time_limit) return absl::Now() >= deadline_;
    const int64_t usual = kLeastWork + kWorkPerBuffer * std::ssize(extents_);
    return work_ > (problem_.capacity ? 4 * usual : usual);
  }

  void Lower(int64_t goal) {
    // An entry is stale once its body has moved.
    std::priority_queue<std::pair<int64_t, int>> highest;
    for (int i = 0; i < bodies_.size(); ++i) highest.emplace(Top(i), i);
    work_ = 0;
    int64_t limit = highest.top().first;
    for (int failures = 0;
         !Spent() && (failures < kMostFailures || options_.time_limit);) {
      const auto [top, body] = highest.top();
      if (top != Top(body)) {
        highest.pop();
        continue;
      }
      // The default effort is not spent on the last half percent.
      const bool must_reach = options_.time_limit || problem_.capacity;
      if (top <= goal + (must_reach ? 0 : goal / 200)) return;
      if (top <= limit) limit = std::max(goal, top - 1 - (top - goal) / 8);
      if (!Squeeze(body, limit)) {
        limit = (limit + top - 1) / 2;
        ++failures;
        continue;
      }
      failures = 0;
      for (const auto& [i, from] : moved_) highest.emplace(Top(i), i);
    }
  }

  const Problem& problem_;
  const StreamConflicts& conflicts_;
  const SolveOptions& options_;
  absl::Time deadline_;
  int64_t unit_;
  std::vector<Body> bodies_;
  std::vector<Extent> within_;   // By buffer: its place in its body.
  std::vector<Extent> extents_;  // These three are by slot.
  std::vector<int> owners_;
  std::vector<double> costs_;
  std::vector<Obstacle> obstacles_, by_end_, scratch_;
  std::vector<int> starts_;
  std::vector<std::pair<int, int64_t>> moved_;  // A body, and where it was.
  int64_t highest_ = 0;                         // No obstacle ends above it.
  int64_t work_ = 0;
};

}  // namespace

std::optional<Plan> PackStreams(const Problem& problem, int64_t goal,
                                const SolveOptions& options) {
  const absl::Time deadline =
      absl::Now() + options.time_limit.value_or(absl::InfiniteDuration());
  const std::optional<StreamConflicts> conflicts =
      StreamConflicts::Create(problem);
  if (!conflicts) return std::nullopt;
  return Packer(problem, *conflicts, options, deadline).Run(goal);
}

}  // namespace tensorstow
