#include "tensorstow/reuse/graph/lifetimes.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/reuse/graph/heaviest_cut.h"
#include "tensorstow/reuse/graph/schedule.h"

namespace tensorstow {
namespace {

// For each kernel and stream, the positions that may run beside the kernel.
class Concurrency {
 public:
  struct Range {
    int lower = 0;  // Those below have finished when it starts.
    int upper = 0;  // Those from here on start after it has finished.
  };

  explicit Concurrency(const KernelSchedule& schedule)
      : streams_(schedule.stream_length.size()) {
    ranges_.reserve(schedule.order.size() * streams_);
    for (int k = 0; k < schedule.order.size(); ++k) {
      for (const int end : schedule.stream_length) ranges_.push_back({0, end});
    }
    for (const int k : schedule.order) {
      for (const int other : schedule.waits_for[k]) {
        for (int s = 0; s < streams_; ++s) {
          const int finished = s == schedule.stream[other]
                                   ? schedule.position[other] + 1
                                   : at(other, s).lower;
          at(k, s).lower = std::max(at(k, s).lower, finished);
        }
      }
    }
    for (const int k : std::views::reverse(schedule.order)) {
      for (const int other : schedule.waits_for[k]) {
        for (int s = 0; s < streams_; ++s) {
          const int later =
              s == schedule.stream[k] ? schedule.position[k] : at(k, s).upper;
          at(other, s).upper = std::min(at(other, s).upper, later);
        }
      }
    }
  }

  Range& at(int kernel, int stream) {
    return ranges_[kernel * streams_ + stream];
  }

 private:
  int64_t streams_;
  std::vector<Range> ranges_;
};

// The life of a tensor with its aliases, or of a guard.
struct Life {
  int producer = -1;
  absl::InlinedVector<int, 4> uses;  // The last on each stream.
  bool from_start = false;
  bool until_end = false;
  int absorber = -1;  // The kernel from which a larger tensor covers it.
};

class Analysis {
 public:
  Analysis(const KernelGraph& graph, const KernelSchedule& schedule,
           GraphProblem& result)
      : graph_(graph), schedule_(schedule), result_(result) {}

  absl::Status Run() {
    ABSL_RETURN_IF_ERROR(FindLives());
    for (int b = 0; b < result_.blocks.size(); ++b) AddBuffers(b);
    if (schedule_.stream_length.size() > 1) {
      Concurrency concurrency(schedule_);
      const std::vector<int> order = OrderByDepth();
      SetTimes(TimesThrough(FindClique(concurrency, order), order));
      AddClaims(concurrency);
    } else {
      std::vector<int> time(2 * graph_.kernels.size());
      for (int e = 0; e < time.size(); ++e) time[e] = (e + 1) / 2;
      SetTimes(time);
    }
    return absl::OkStatus();
  }

 private:
  void Use(Life& life, int k) const {
    for (int& known : life.uses) {
      if (schedule_.stream[known] != schedule_.stream[k]) continue;
      known = std::max(known, k);
      return;
    }
    life.uses.push_back(k);
  }

  absl::Status FindLives() {
    std::vector<int> root(graph_.tensors.size());
    std::ranges::iota(root, 0);
    by_tensor_.resize(root.size());
    for (const int k : schedule_.order) {
      const Kernel& kernel = graph_.kernels[k];
      for (const int t : kernel.inputs) Use(by_tensor_[root[t]], k);
      for (const auto* list : {&kernel.outputs, &kernel.workspaces}) {
        for (const int t : *list) {
          const GraphTensor& tensor = graph_.tensors[t];
          if (tensor.source()) root[t] = root[tensor.source().tensor];
          Life& life = by_tensor_[root[t]];
          if (root[t] == t) life.producer = k;
          Use(life, k);
          life.from_start |= tensor.from_start;
          life.until_end |= tensor.until_end;
        }
      }
    }
    // A whole takes over what is left of its parts' lives.
    for (const int k : schedule_.order) {
      for (const int t : graph_.kernels[k].inputs) {
        const int whole = graph_.tensors[t].part_of.tensor;
        if (whole < 0 || schedule_.producer[whole] != k) continue;
        Life& part = by_tensor_[root[t]];
        if (graph_.tensors[t].size != graph_.tensors[root[t]].size ||
            (part.absorber >= 0 && part.absorber != k)) {
          return absl::InvalidArgumentError(absl::StrCat(
              "kernel '", graph_.kernels[k].name, "' cannot have '",
              graph_.tensors[t].name, "' as a part: it is only a piece of '",
              graph_.tensors[root[t]].name, "', or that is a part already"));
        }
        part.absorber = k;
        for (const int use : part.uses) Use(by_tensor_[whole], use);
        by_tensor_[whole].until_end |= part.until_end;
      }
    }
    return absl::OkStatus();
  }

  void AddBuffers(int b) {
    const TensorBlock& block = result_.blocks[b];
    if (block.within >= 0) return;
    Problem& problem = result_.problem;
    const int first = problem.buffers.size();
    const auto add = [&](std::string id, int64_t offset, int64_t size,
                         Life life) {
      const int index = problem.buffers.size();
      problem.buffers.push_back(
          {.id = std::move(id), .size = size, .alignment = graph_.alignment});
      result_.origins.push_back({b, offset, life.producer});
      lives_.push_back(std::move(life));
      if (index == first) return;
      problem.ties.push_back(
          {index, first, offset - result_.origins[first].offset});
    };
    for (int i = 0; i < block.members.size(); ++i) {
      const int t = block.members[i].tensor;
      const GraphTensor& tensor = graph_.tensors[t];
      if (tensor.source() || tensor.size == 0) continue;
      add(tensor.name, block.layout.offsets[i], graph_.Padded(tensor.size),
          std::move(by_tensor_[t]));
    }
    // A collective that works in place has its guards twice.
    std::vector<std::pair<int, int64_t>> added;
    for (const TensorBlock::Guard& guard : block.guards) {
      const int t = block.members[guard.member].tensor;
      const std::pair key(
          guard.kernel,
          block.layout.offsets[guard.member] +
              (guard.before ? -guard.bytes
                            : graph_.Padded(graph_.tensors[t].size)));
      if (!added.empty() && added[0].first != guard.kernel) added.clear();
      if (std::ranges::contains(added, key)) continue;
      added.push_back(key);
      add(absl::StrCat(graph_.kernels[guard.kernel].name, ":guard",
                       guards_[guard.kernel]++),
          key.second, guard.bytes,
          {.producer = guard.kernel, .uses = {guard.kernel}});
    }
  }

  // By depth, the streams advance together however the graph lists them.
  std::vector<int> OrderByDepth() const {
    const int kernels = graph_.kernels.size();
    std::vector<int> depth(kernels);
    for (const int k : schedule_.order) {
      for (const int other : schedule_.waits_for[k]) {
        depth[k] = std::max(depth[k], depth[other] + 1);
      }
    }
    std::vector<int> order = schedule_.order;
    std::ranges::stable_sort(order, {}, [&](int k) { return depth[k]; });
    return order;
  }

  // The first position on a stream that comes after all of a life.
  int After(const Life& life, int stream, Concurrency& concurrency) const {
    int position = life.until_end ? schedule_.stream_length[stream] : 0;
    for (const int k : life.uses)
      position = std::max(position, concurrency.at(k, stream).upper);
    return position;
  }

  // Buffers of one block may overlap, and such bytes count once.
  int64_t BytesOf(std::vector<int> buffers) const {
    const auto place = [&](int b) {
      return std::pair(result_.origins[b].block, result_.origins[b].offset);
    };
    std::ranges::sort(buffers, {}, place);
    int64_t bytes = 0;
    std::pair<int, int64_t> counted_to = {-1, 0};
    for (const int b : buffers) {
      const auto [block, offset] = place(b);
      const int64_t from = std::max(counted_to, place(b)).second;
      counted_to = {block,
                    std::max(from, offset + result_.problem.buffers[b].size)};
      bytes += counted_to.second - from;
    }
    return bytes;
  }

  // Sets the result's clique, and returns the cut that it crosses.
  std::vector<bool> FindClique(Concurrency& concurrency,
                               const std::vector<int>& order) {
    std::vector<std::vector<int>> on_stream(schedule_.stream_length.size());
    for (const int k : order) on_stream[schedule_.stream[k]].push_back(k);
    std::vector<int64_t> gain(2 * order.size());
    std::vector<Release> releases;
    std::vector<int> deaths(lives_.size(), -1);  // An event or a release.
    for (int b = 0; b < lives_.size(); ++b) {
      const Life& life = lives_[b];
      const int64_t size = result_.problem.buffers[b].size;
      if (!life.from_start) gain[StartEvent(life.producer)] += size;
      if (life.absorber < 0 && life.until_end) continue;
      if (life.absorber >= 0 || life.uses.size() == 1) {
        deaths[b] = life.absorber >= 0 ? StartEvent(life.absorber)
                                       : EndEvent(life.uses[0]);
        gain[deaths[b]] -= size;
        continue;
      }
      deaths[b] = gain.size() + releases.size();
      Release& release = releases.emplace_back(Release{.bytes = size});
      for (int s = 0; s < on_stream.size(); ++s) {
        const int position = After(life, s, concurrency);
        if (position < on_stream[s].size())
          release.kernels.push_back(on_stream[s][position]);
      }
    }
    std::vector<bool> in_cut = HeaviestCut(schedule_, order, gain, releases);
    for (int b = 0; b < lives_.size(); ++b) {
      const bool born =
          lives_[b].from_start || in_cut[StartEvent(lives_[b].producer)];
      if (!born || (deaths[b] >= 0 && in_cut[deaths[b]])) continue;
      result_.clique.push_back(b);
    }
    result_.clique_bytes = BytesOf(result_.clique);
    return in_cut;
  }

  // The time of each event, in an interleaving that passes through the cut.
  static std::vector<int> TimesThrough(const std::vector<bool>& in_cut,
                                       const std::vector<int>& order) {
    std::vector<int> time(2 * order.size());
    int now = 0;
    for (const bool pass : {true, false}) {
      for (const int k : order) {
        if (in_cut[StartEvent(k)] == pass) time[StartEvent(k)] = now++;
        if (in_cut[EndEvent(k)] == pass) time[EndEvent(k)] = now;
      }
    }
    return time;
  }

  void SetTimes(const std::vector<int>& time) {
    for (int b = 0; b < lives_.size(); ++b) {
      const Life& life = lives_[b];
      Buffer& buffer = result_.problem.buffers[b];
      buffer.lower = life.from_start ? 0 : time[StartEvent(life.producer)];
      for (const int k : life.uses) {
        buffer.upper = std::max<int64_t>(buffer.upper, time[EndEvent(k)]);
      }
      if (life.until_end) buffer.upper = graph_.kernels.size();
      if (life.absorber >= 0) buffer.upper = time[StartEvent(life.absorber)];
    }
  }

  // A buffer's claims are consecutive, and its unshared one comes first.
  // Two buffers conflict exactly if one's producer may run while the other is
  // live.
  void AddClaims(Concurrency& concurrency) {
    std::vector<Claim>& claims = result_.problem.claims;
    const int streams = schedule_.stream_length.size();
    claims.reserve(lives_.size() * (streams + 1));
    for (int b = 0; b < lives_.size(); ++b) {
      const Life& life = lives_[b];
      const int position = schedule_.position[life.producer];
      claims.push_back(
          {b, schedule_.stream[life.producer], position, position + 1, false});
      for (int s = 0; s < streams; ++s) {
        const int lower =
            life.from_start ? 0 : concurrency.at(life.producer, s).lower;
        const int upper = After(life, s, concurrency);
        if (lower < upper) claims.push_back({b, s, lower, upper, true});
      }
    }
  }

  const KernelGraph& graph_;
  const KernelSchedule& schedule_;
  GraphProblem& result_;
  std::vector<Life> by_tensor_;
  std::vector<Life> lives_;               // By buffer.
  absl::flat_hash_map<int, int> guards_;  // How many each kernel has so far.
};

}  // namespace

absl::StatusOr<GraphProblem> AnalyzeLifetimes(const KernelGraph& graph) {
  ABSL_ASSIGN_OR_RETURN(KernelSchedule schedule, KernelSchedule::Create(graph));
  GraphProblem result;
  ABSL_ASSIGN_OR_RETURN(result.blocks, FindBlocks(graph, schedule));
  ABSL_RETURN_IF_ERROR(Analysis(graph, schedule, result).Run());
  result.order = std::move(schedule.order);
  return result;
}

std::vector<TensorPlace> PlaceTensors(const KernelGraph& graph,
                                      const GraphProblem& lowered,
                                      std::span<const TensorPlace> buffers) {
  std::vector<TensorPlace> starts(lowered.blocks.size());
  for (int b = 0; b < lowered.origins.size(); ++b) {
    TensorPlace& start = starts[lowered.origins[b].block] = buffers[b];
    start.offset -= lowered.origins[b].offset;
  }
  std::vector<TensorPlace> places(graph.tensors.size());
  for (int b = 0; b < starts.size(); ++b) {
    PlaceBlock(lowered.blocks[b], starts[b], places);
  }
  return places;
}

}  // namespace tensorstow
