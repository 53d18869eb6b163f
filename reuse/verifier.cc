#include "tensorstow/reuse/verifier.h"

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"

namespace tensorstow {
namespace {

constexpr int kLifetimes = -1;  // The track that buffers' own times are on.
// The key of a status's payload, which is two indices with a space between.
constexpr std::string_view kClashPayload = "tensorstow/clashing_buffers";

template <typename... Args>
absl::Status Broken(const absl::FormatSpec<Args...>& format,
                    const Args&... args) {
  return absl::FailedPreconditionError(absl::StrFormat(format, args...));
}

// The bytes [bottom, top) are in use during [lower, upper).
struct Use {
  int64_t lower, upper;
  int64_t bottom, top;
  int buffer;
  bool shared = false;
};

// Of a set of uses, the highest, and the highest of another family. That is
// enough to find the highest outside any one family.
class HighestTwo {
 public:
  struct Entry {
    int rank = -1;  // Among all uses, by top.
    int family = -1;
  };

  void Add(Entry entry) {
    if (entry.rank > first_.rank) std::swap(entry, first_);
    if (entry.rank > second_.rank && entry.family != first_.family) {
      second_ = entry;
    }
  }
  int HighestOutside(int family) const {
    return first_.family != family ? first_.rank : second_.rank;
  }

 private:
  Entry first_, second_;
};

// A segment tree over time, which finds the highest use during a range.
class UsesByTime {
 public:
  explicit UsesByTime(int times) : leaves_(times), nodes_(2 * leaves_) {}

  void Add(int64_t lower, int64_t upper, HighestTwo::Entry entry) {
    ForCover(lower, upper, [&](Node& node) { node.covering.Add(entry); });
    ForPath(lower, [&](Node& node) { node.starting.Add(entry); });
  }

  // Two ranges overlap if and only if one covers the other's start.
  int HighestOutside(int64_t lower, int64_t upper, int family) {
    int rank = -1;
    ForCover(lower, upper, [&](const Node& node) {
      rank = std::max(rank, node.starting.HighestOutside(family));
    });
    ForPath(lower, [&](const Node& node) {
      rank = std::max(rank, node.covering.HighestOutside(family));
    });
    return rank;
  }

 private:
  struct Node {
    HighestTwo covering, starting;
  };

  void ForCover(int64_t lower, int64_t upper, auto visit) {
    for (lower += leaves_, upper += leaves_; lower < upper;
         lower /= 2, upper /= 2) {
      if (lower % 2 == 1) visit(nodes_[lower++]);
      if (upper % 2 == 1) visit(nodes_[--upper]);
    }
  }
  void ForPath(int64_t time, auto visit) {
    for (time += leaves_; time > 0; time /= 2) visit(nodes_[time]);
  }

  int64_t leaves_;
  std::vector<Node> nodes_;
};

// Indices in order of a field, ties by index.
std::vector<int> OrderBy(const std::vector<Use>& uses, int64_t Use::* field) {
  std::vector<std::pair<int64_t, int>> keyed(uses.size());
  for (int i = 0; i < uses.size(); ++i) keyed[i] = {uses[i].*field, i};
  std::ranges::stable_sort(keyed, {}, &std::pair<int64_t, int>::first);
  std::vector<int> order(uses.size());
  for (int i = 0; i < uses.size(); ++i) order[i] = keyed[i].second;
  return order;
}

// Visits the uses from the lowest up: each must clear all that began below it.
absl::Status CheckTrack(const Problem& problem, const std::vector<int>& family,
                        int track, const std::vector<Use>& uses) {
  // Only starts matter: a range stands for the starts that it covers.
  std::vector<int64_t> starts;
  std::vector<std::pair<int, int>> range(uses.size());
  for (const int i : OrderBy(uses, &Use::lower)) {
    if (starts.empty() || starts.back() != uses[i].lower) {
      starts.push_back(uses[i].lower);
    }
    range[i].first = std::ssize(starts) - 1;
  }
  int covered = 0;
  for (const int i : OrderBy(uses, &Use::upper)) {
    while (covered < starts.size() && starts[covered] < uses[i].upper)
      ++covered;
    range[i].second = covered;
  }
  const std::vector<int> by_top = OrderBy(uses, &Use::top);
  std::vector<int> rank(uses.size());
  for (int i = 0; i < uses.size(); ++i) rank[by_top[i]] = i;

  const bool any_shared = std::ranges::any_of(uses, &Use::shared);
  UsesByTime exclusive(std::ssize(starts));
  UsesByTime shared(any_shared ? std::ssize(starts) : 0);
  for (const int i : OrderBy(uses, &Use::bottom)) {
    const Use& use = uses[i];
    const auto [lower, upper] = range[i];
    const int own = family[use.buffer];
    int highest = exclusive.HighestOutside(lower, upper, own);
    if (any_shared && !use.shared) {
      highest = std::max(highest, shared.HighestOutside(lower, upper, own));
    }
    if (highest >= 0 && uses[by_top[highest]].top > use.bottom) {
      const Use& other = uses[by_top[highest]];
      const int64_t time = std::max(use.lower, other.lower);
      absl::Status clash = Broken(
          "'%s' and '%s' both use the bytes [%d, %d) at %s",
          problem.buffers[other.buffer].id, problem.buffers[use.buffer].id,
          use.bottom, std::min(use.top, other.top),
          track == kLifetimes
              ? absl::StrFormat("time %d", time)
              : absl::StrFormat("position %d of track %d", time, track));
      const std::string indices = absl::StrCat(other.buffer, " ", use.buffer);
      clash.SetPayload(kClashPayload, absl::Cord(std::string_view(indices)));
      return clash;
    }
    (use.shared ? shared : exclusive).Add(lower, upper, {rank[i], own});
  }
  return absl::OkStatus();
}

// One number for each set of buffers that ties join.
std::vector<int> Families(const Problem& problem) {
  std::vector<int> family(problem.buffers.size());
  std::ranges::iota(family, 0);
  const auto root = [&](int i) {
    while (family[i] != i) i = family[i] = family[family[i]];
    return i;
  };
  for (const Tie& tie : problem.ties) family[root(tie.buffer)] = root(tie.base);
  for (int i = 0; i < family.size(); ++i) family[i] = root(i);
  return family;
}

absl::Status CheckOverlaps(const Problem& problem,
                           std::span<const int64_t> offsets) {
  std::map<int, std::vector<Use>> tracks;
  const auto add = [&](int track, const Use& use) {
    if (use.lower < use.upper && use.bottom < use.top) {
      tracks[track].push_back(use);
    }
  };
  tracks[kLifetimes].reserve(offsets.size());
  for (int i = 0; i < offsets.size(); ++i) {
    const Buffer& buffer = problem.buffers[i];
    const int64_t at = offsets[i];
    int64_t time = buffer.lower;
    for (const Gap& gap : buffer.gaps) {
      add(kLifetimes, {time, gap.lower, at, at + buffer.size, i});
      add(kLifetimes, {gap.lower, gap.upper, at + gap.window_lower,
                       at + gap.window_upper, i});
      time = gap.upper;
    }
    add(kLifetimes, {time, buffer.upper, at, at + buffer.size, i});
  }
  for (const Claim& claim : problem.claims) {
    const int64_t at = offsets[claim.buffer];
    add(claim.track,
        {claim.lower, claim.upper, at, at + problem.buffers[claim.buffer].size,
         claim.buffer, claim.shared});
  }
  const std::vector<int> family = Families(problem);
  for (const auto& [track, uses] : tracks) {
    ABSL_RETURN_IF_ERROR(CheckTrack(problem, family, track, uses));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<int64_t> VerifyOffsets(const Problem& problem,
                                      std::span<const int64_t> offsets) {
  ABSL_RETURN_IF_ERROR(CheckProblem(problem));
  if (offsets.size() != problem.buffers.size()) {
    return Broken("the plan has %d offsets for %d buffers", offsets.size(),
                  problem.buffers.size());
  }
  int64_t arena = 0;
  for (int i = 0; i < offsets.size(); ++i) {
    const Buffer& buffer = problem.buffers[i];
    const int64_t at = offsets[i];
    if (at < 0 || at > std::numeric_limits<int64_t>::max() - buffer.size) {
      return Broken("'%s' is at %d, outside any arena", buffer.id, at);
    }
    if (at % buffer.alignment != 0) {
      return Broken(
          "'%s' is at %d, which is not a multiple of its alignment %d",
          buffer.id, at, buffer.alignment);
    }
    if (buffer.offset.value_or(at) != at) {
      return Broken("'%s' is at %d, but is fixed at %d", buffer.id, at,
                    *buffer.offset);
    }
    arena = std::max(arena, at + buffer.size);
  }
  for (const Tie& tie : problem.ties) {
    if (offsets[tie.buffer] - offsets[tie.base] != tie.distance) {
      return Broken("'%s' is not %d bytes after '%s'",
                    problem.buffers[tie.buffer].id, tie.distance,
                    problem.buffers[tie.base].id);
    }
  }
  ABSL_RETURN_IF_ERROR(CheckOverlaps(problem, offsets));
  return arena;
}

absl::Status Verify(const Problem& problem, const Plan& plan) {
  ABSL_ASSIGN_OR_RETURN(const int64_t spanned,
                        VerifyOffsets(problem, plan.offsets));
  if (spanned > plan.arena_bytes) {
    return Broken("the buffers reach byte %d, past the arena of %d", spanned,
                  plan.arena_bytes);
  }
  if (problem.capacity && plan.arena_bytes > *problem.capacity) {
    return Broken("the arena of %d bytes exceeds the capacity of %d",
                  plan.arena_bytes, *problem.capacity);
  }
  return absl::OkStatus();
}

std::optional<std::pair<int, int>> ClashingBuffers(const absl::Status& status) {
  const std::pair<std::string, std::string> words = absl::StrSplit(
      std::string(status.GetPayload(kClashPayload).value_or(absl::Cord())),
      ' ');
  std::pair<int, int> buffers;
  if (absl::SimpleAtoi(words.first, &buffers.first) &&
      absl::SimpleAtoi(words.second, &buffers.second)) {
    return buffers;
  }
  return std::nullopt;
}

}  // namespace tensorstow
