#include "tensorstow/reuse/graph/chunks.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <tuple>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tensorstow/reuse/peak.h"

namespace tensorstow {
namespace {

constexpr int64_t kNoLimit = 2 * kMaxGraphBytes;

// The most bytes live at once, as lifetimes come and go, each in O(log times).
class LoadTree {
 public:
  explicit LoadTree(size_t times)
      : leaves_(std::bit_ceil(times + 1)), nodes_(2 * leaves_) {}

  void Add(const Buffer& buffer, int sign) {
    Step(buffer.lower, sign * buffer.size);
    Step(buffer.upper, -sign * buffer.size);
  }
  int64_t peak() const { return nodes_[1].peak; }

 private:
  struct Node {
    int64_t sum = 0;
    int64_t peak = 0;  // The largest sum of a prefix.
  };

  void Step(int64_t time, int64_t bytes) {
    size_t i = leaves_ + time;
    nodes_[i].peak = nodes_[i].sum += bytes;
    while ((i /= 2) > 0) {
      const Node& left = nodes_[2 * i];
      const Node& right = nodes_[2 * i + 1];
      nodes_[i] = {left.sum + right.sum,
                   std::max(left.peak, left.sum + right.peak)};
    }
  }

  size_t leaves_;
  std::vector<Node> nodes_;
};

// A block with bytes to place.
struct Unit {
  int first = 0;  // Its buffers are [first, end).
  int end = 0;
  int memory = -1;
  int64_t bytes = 0;
  int64_t duration = 0;
  int64_t top = 0;  // Where it ended in the latest trial.
  bool placed = false;
};
using Units = std::vector<Unit*>;

class Spreader {
 public:
  Spreader(const KernelGraph& graph, const GraphProblem& lowered,
           const SolveOptions& options)
      : graph_(graph), lowered_(lowered), options_(options) {
    if (options.time_limit) deadline_ = absl::Now() + *options.time_limit;
    options_.progress = nullptr;
    result_.places.resize(buffers().size());
    for (int b = 0; b < buffers().size(); ++b) {
      const int block = lowered.origins[b].block;
      if (b == 0 || lowered.origins[b - 1].block != block) {
        units_.push_back({.first = b,
                          .memory = lowered.blocks[block].memory,
                          .bytes = lowered.blocks[block].layout.bytes});
      }
      Unit& unit = units_.back();
      unit.end = b + 1;
      unit.duration =
          std::max(unit.duration, buffers()[b].upper - buffers()[b].lower);
    }
  }

  absl::StatusOr<ChunkedPlan> Run() && {
    ABSL_RETURN_IF_ERROR(FindBounds());
    for (int m = 0; m < graph_.memories.size(); ++m) {
      ABSL_RETURN_IF_ERROR(FillMemory(m));
    }
    if (result_.chunks.empty()) result_.chunks.emplace_back();
    return std::move(result_);
  }

 private:
  const std::vector<Buffer>& buffers() const {
    return lowered_.problem.buffers;
  }
  int64_t Capacity(int m) const {
    return std::min(graph_.memories[m].capacity.value_or(kNoLimit), kNoLimit);
  }
  int64_t ChunkCap(int m) const {
    return graph_.memories[m].max_chunk.value_or(kNoLimit);
  }
  bool MayHold(int m, const Unit& unit) const {
    return (unit.memory < 0 || unit.memory == m) &&
           unit.bytes <= std::min(Capacity(m), ChunkCap(m));
  }
  // Whether no later memory could take the unit.
  bool MustHold(int m, const Unit& unit) const {
    if (unit.memory >= 0) return unit.memory == m;
    for (int later = m + 1; later < graph_.memories.size(); ++later) {
      if (MayHold(later, unit)) return false;
    }
    return MayHold(m, unit) || m + 1 == graph_.memories.size();
  }
  void Add(LoadTree& load, const Unit& unit, int sign) const {
    for (int b = unit.first; b < unit.end; ++b) load.Add(buffers()[b], sign);
  }

  // The most bytes live in one memory's own blocks, or with -1 in all blocks.
  absl::StatusOr<int64_t> MostLive(int memory) {
    Units units;
    for (Unit& unit : units_) {
      if (memory < 0 || unit.memory == memory) units.push_back(&unit);
    }
    ABSL_ASSIGN_OR_RETURN(const Peak peak, FindPeak(ProblemOf(units, {})));
    return peak.bytes;
  }

  absl::Status FindBounds() {
    ABSL_ASSIGN_OR_RETURN(const int64_t all, MostLive(-1));
    int64_t capacity = 0;
    int64_t pinned_bytes = 0;
    std::vector<bool> has_room(units_.size());
    for (int m = 0; m < graph_.memories.size(); ++m) {
      ABSL_ASSIGN_OR_RETURN(const int64_t pinned, MostLive(m));
      for (int u = 0; u < units_.size(); ++u) {
        if (MayHold(m, units_[u])) has_room[u] = true;
      }
      result_.cannot_fit |= pinned > Capacity(m);
      pinned_bytes += pinned;
      capacity = std::min(capacity + Capacity(m), kNoLimit);
    }
    result_.lower_bound_bytes =
        std::max({all, pinned_bytes, lowered_.clique_bytes});
    result_.cannot_fit |= result_.lower_bound_bytes > capacity ||
                          std::ranges::contains(has_room, false);
    return absl::OkStatus();
  }

  absl::Status FillMemory(int m) {
    Units wanted;
    for (Unit& unit : units_) {
      if (unit.placed || !(MayHold(m, unit) || MustHold(m, unit))) continue;
      wanted.push_back(&unit);
    }
    std::ranges::stable_sort(wanted, {}, [&](const Unit* unit) {
      return std::tuple(MustHold(m, *unit) ? 0 : unit->duration, -unit->bytes);
    });
    const auto optional = [&](const Unit* unit) { return !MustHold(m, *unit); };
    const auto placed = [](const Unit* unit) { return unit->placed; };
    int64_t room = Capacity(m);
    while (std::ranges::none_of(wanted, optional)) {
      ABSL_ASSIGN_OR_RETURN(const int64_t bytes, FillManyChunks(m, wanted));
      if (bytes == 0) break;
      room -= bytes;
      std::erase_if(wanted, placed);
    }
    while (!wanted.empty()) {
      const int64_t limit = std::min(room, ChunkCap(m));
      Units chosen = Choose(wanted, limit);
      if (chosen.empty()) {
        // What must be here goes here, though it does not fit.
        std::erase_if(wanted, optional);
        if (room < kNoLimit / 2 || wanted.empty()) {
          room = kNoLimit;
          continue;
        }
        chosen = wanted;
        ABSL_RETURN_IF_ERROR(Try(chosen, std::nullopt, /*search=*/false));
      } else {
        ABSL_RETURN_IF_ERROR(
            Fit(m, limit, chosen.size() == wanted.size(), chosen));
      }
      room -= Commit(m, chosen);
      std::erase_if(wanted, placed);
      ABSL_RETURN_IF_ERROR(CheckChunkCount(m, 0));
    }
    return CheckChunkCount(m, 0);
  }

  absl::Status CheckChunkCount(int m, int64_t more) const {
    if (std::ssize(result_.chunks) + more <= kMaxPlanChunks)
      return absl::OkStatus();
    return absl::InvalidArgumentError(
        absl::StrCat("memory '", graph_.memories[m].name,
                     "' would need more than ", kMaxPlanChunks, " chunks"));
  }

  // Fills all the chunks that `units` are sure to need, as one problem with a
  // fixed wall after each chunk. Returns their bytes. What lands above the last
  // wall is left unplaced.
  absl::StatusOr<int64_t> FillManyChunks(int m, Units units) {
    const int64_t alignment = graph_.alignment;
    const int64_t cap = std::min(ChunkCap(m), kNoLimit) / alignment * alignment;
    std::erase_if(units, [&](const Unit* unit) { return unit->bytes > cap; });
    LoadTree load(graph_.kernels.size());
    for (const Unit* unit : units) Add(load, *unit, 1);
    if (load.peak() <= cap) return 0;
    const int64_t count = (load.peak() - 1) / cap;
    ABSL_RETURN_IF_ERROR(CheckChunkCount(m, count));
    const int64_t stride = cap + alignment;
    std::vector<Buffer> walls;
    walls.reserve(count);
    for (int64_t c = 0; c < count; ++c) {
      walls.push_back({.id = absl::StrCat("wall ", c),
                       .upper = std::ssize(graph_.kernels),
                       .size = alignment,
                       .alignment = alignment,
                       .offset = c * stride + cap});
    }
    ABSL_RETURN_IF_ERROR(
        Try(units, std::nullopt, WorthASearch(load.peak()), walls));
    std::vector<Units> chunks(count);
    for (Unit* unit : units) {
      const int64_t c = (unit->top - unit->bytes) / stride;
      if (c >= count || unit->top > c * stride + cap) continue;
      chunks[c].push_back(unit);
      unit->top -= c * stride;
      for (int b = unit->first; b < unit->end; ++b)
        result_.places[b].offset -= c * stride;
    }
    int64_t bytes = 0;
    for (const Units& chunk : chunks) {
      if (!chunk.empty()) bytes += Commit(m, chunk);
    }
    return bytes;
  }

  // Only a large share of the bound is, which keeps the searches few however
  // many chunks there are.
  bool WorthASearch(int64_t bytes) const {
    return bytes >= result_.lower_bound_bytes / 4;
  }

  // As many of `wanted`, in order, as keep the live bytes within `limit`.
  Units Choose(const Units& wanted, int64_t limit) const {
    LoadTree load(graph_.kernels.size());
    Units chosen;
    for (Unit* unit : wanted) {
      if (unit->bytes > limit) continue;
      Add(load, *unit, 1);
      if (load.peak() <= limit) {
        chosen.push_back(unit);
      } else {
        Add(load, *unit, -1);
      }
    }
    return chosen;
  }

  // Places `chosen` within `limit`, dropping from it what does not fit.
  absl::Status Fit(int m, int64_t limit, bool is_all, Units& chosen) {
    // A capacity makes the solver stop at any fit, and try much longer for one.
    // Neither is wanted where the rest goes to another chunk anyway.
    const bool minimise = !is_all || !graph_.memories[m].capacity;
    const bool search = is_all || WorthASearch(limit);
    const auto above = [&](const Unit* unit) { return unit->top > limit; };
    while (true) {
      ABSL_RETURN_IF_ERROR(
          Try(chosen, minimise ? std::nullopt : std::optional(limit), search));
      const auto first_optional = std::ranges::find_if(
          chosen, [&](const Unit* unit) { return !MustHold(m, *unit); });
      const bool crowded_out =
          first_optional != chosen.end() &&
          std::any_of(chosen.begin(), first_optional, above);
      if (crowded_out) {
        chosen.erase(first_optional + (chosen.end() - first_optional) / 2,
                     chosen.end());
      } else if (std::ranges::all_of(chosen, above)) {
        chosen.resize(1);
      } else {
        std::erase_if(chosen, above);
        return absl::OkStatus();
      }
    }
  }

  // The units' buffers in order, with those of `claims` that are theirs.
  Problem ProblemOf(const Units& units,
                    const std::vector<Claim>& claims) const {
    Problem part;
    std::vector<int> index(buffers().size(), -1);
    for (const Unit* unit : units) {
      for (int b = unit->first; b < unit->end; ++b) {
        index[b] = part.buffers.size();
        part.buffers.push_back(buffers()[b]);
      }
    }
    for (Claim claim : claims) {
      claim.buffer = index[claim.buffer];
      if (claim.buffer >= 0) part.claims.push_back(claim);
    }
    for (const Tie& tie : lowered_.problem.ties) {
      if (index[tie.buffer] < 0) continue;
      part.ties.push_back({index[tie.buffer], index[tie.base], tie.distance});
    }
    return part;
  }

  // Solves for `units` alone, and notes their offsets. Without a search it
  // takes the solver's first plan.
  absl::Status Try(const Units& units, std::optional<int64_t> capacity,
                   bool search, const std::vector<Buffer>& fixed = {}) {
    Problem part = ProblemOf(units, lowered_.problem.claims);
    part.buffers.append_range(fixed);
    SolveOptions options = options_;
    if (!search) {
      options.time_limit = absl::ZeroDuration();
    } else if (deadline_) {
      options.time_limit =
          std::max((*deadline_ - absl::Now()) / 2, absl::ZeroDuration());
    }
    part.capacity = capacity;
    ABSL_ASSIGN_OR_RETURN(const Plan plan, Solve(part, options));
    auto offset = plan.offsets.begin();
    for (Unit* unit : units) {
      for (int b = unit->first; b < unit->end; ++b) {
        result_.places[b].offset = *offset++;
      }
      unit->top = result_.places[unit->first].offset -
                  lowered_.origins[unit->first].offset + unit->bytes;
    }
    return absl::OkStatus();
  }

  // Makes a chunk of units just tried, and returns its bytes.
  int64_t Commit(int m, const Units& units) {
    int64_t bytes = 0;
    for (Unit* unit : units) {
      unit->placed = true;
      bytes = std::max(bytes, unit->top);
      for (int b = unit->first; b < unit->end; ++b) {
        result_.places[b].chunk = result_.chunks.size();
      }
    }
    result_.chunks.push_back({m, bytes});
    return bytes;
  }

  const KernelGraph& graph_;
  const GraphProblem& lowered_;
  SolveOptions options_;
  std::optional<absl::Time> deadline_;
  std::vector<Unit> units_;
  ChunkedPlan result_;
};

}  // namespace

absl::StatusOr<ChunkedPlan> PlaceInChunks(const KernelGraph& graph,
                                          const GraphProblem& lowered,
                                          const SolveOptions& options) {
  return Spreader(graph, lowered, options).Run();
}

}  // namespace tensorstow
