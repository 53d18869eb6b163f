#include "tensorstow/reuse/onnx/reorder.h"

#include <algorithm>
#include <compare>
#include <cstdint>
#include <functional>
#include <ranges>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "tensorstow/reuse/onnx/aliasing.h"

namespace tensorstow {
namespace {

constexpr int64_t kWork = 6'000'000;  // In steps visited.
constexpr size_t kTensorsTriedAtAPeak = 12;

using List = absl::InlinedVector<int, 3>;

// A step's effect on the arena, in terms of the roots of views.
struct Effect {
  List reads;  // Without repeats.
  List writes;
  List reusable;  // Reads whose bytes its first write can take, if they die.
  bool takes_all = false;
};

struct Node {
  std::vector<Effect> effects;
  List producers;
};

struct Score {
  int64_t peak = 0;
  int steps_at_peak = 0;
  auto operator<=>(const Score&) const = default;
};

class Search {
 public:
  Search(const LoweredModel& model, const KernelGraph& graph, bool in_place)
      : nodes_(model.order.size()),
        order_(model.order),
        position_(order_.size()),
        marked_(order_.size()) {
    const std::vector<int> roots = ViewRoots(model, graph);
    readers_.resize(roots.size());
    for (int t = 0; t < roots.size(); ++t) {
      const int step = model.tensors[t].producer;
      bytes_.push_back(graph.Padded(graph.tensors[t].size));
      writer_.push_back(step < 0 ? -1 : model.steps[step].node);
    }
    for (const ModelStep& step : model.steps) Add(step, roots, in_place);
  }

  std::vector<int> Run() && {
    Improve();
    std::vector<int> deep = DepthFirst();
    if (Measure(deep).peak < best_.peak) {
      order_ = std::move(deep);
      Improve();
    }
    return std::move(order_);
  }

 private:
  void Improve() {
    work_ = kWork;
    best_ = Measure(order_);
    while (work_ > 0 && ImprovePeak()) {
    }
  }

  // Each node as late as it can be, and its deepest input first. This undoes a
  // breadth-first order at once, where moves would take a node at a time.
  std::vector<int> DepthFirst() {
    std::vector<int> depth(order_.size());
    std::vector<bool> is_read(order_.size());
    for (const int node : order_) {
      List& producers = nodes_[node].producers;
      std::ranges::stable_sort(producers, {}, [&](int n) { return depth[n]; });
      if (!producers.empty()) depth[node] = depth[producers.back()] + 1;
      for (const int other : producers) is_read[other] = true;
    }
    std::vector<int> stack;  // A node to visit, or ~node to run.
    for (const int node : std::views::reverse(order_)) {
      if (!is_read[node]) stack.push_back(node);
    }
    std::vector<int> order;
    std::vector<bool> visited(order_.size());
    while (!stack.empty()) {
      const int node = stack.back();
      stack.pop_back();
      if (node < 0) {
        order.push_back(~node);
      } else if (!visited[node]) {
        visited[node] = true;
        stack.push_back(~node);
        const List& producers = nodes_[node].producers;
        stack.append_range(producers);
      }
    }
    return order;
  }

  void Add(const ModelStep& step, const std::vector<int>& roots,
           bool in_place) {
    Node& node = nodes_[step.node];
    Effect effect = {.takes_all = step.reuse == ModelStep::Reuse::kParts};
    for (const int t : step.inputs) {
      if (writer_[t] >= 0 && writer_[t] != step.node) {
        node.producers.push_back(writer_[t]);
      }
      if (roots[t] >= 0) effect.reads.push_back(roots[t]);
    }
    std::ranges::sort(effect.reads);
    effect.reads.erase(std::unique(effect.reads.begin(), effect.reads.end()),
                       effect.reads.end());
    for (const int root : effect.reads) readers_[root].push_back(step.node);
    for (const int t : step.outputs) {
      if (roots[t] == t) effect.writes.push_back(t);
    }
    if (in_place && !effect.writes.empty() &&
        effect.writes[0] == step.outputs[0]) {
      for (const TensorAlias& alias : step.candidates) {
        if (roots[alias.tensor] >= 0)
          effect.reusable.push_back(roots[alias.tensor]);
      }
    }
    if (!effect.reads.empty() || !effect.writes.empty()) {
      node.effects.push_back(std::move(effect));
    }
  }

  // Also notes the first position at the peak.
  Score Measure(const std::vector<int>& order) {
    Score score;
    int64_t live = 0;
    reads_left_.resize(bytes_.size());
    work_ -= order.size();
    for (int i = 0; i < order.size(); ++i) {
      for (const Effect& effect : nodes_[order[i]].effects) {
        work_ -= effect.reads.size();
        int64_t freed = 0;
        for (const int t : effect.writes) {
          live += bytes_[t];
          reads_left_[t] = readers_[t].size();
          if (reads_left_[t] == 0) freed += bytes_[t];
        }
        for (const int t : effect.reads) {
          if (--reads_left_[t] == 0) freed += bytes_[t];
        }
        int64_t reused = 0;
        for (const int t : effect.reusable) {
          if (reads_left_[t] > 0) continue;
          reused = bytes_[t] + (effect.takes_all ? reused : 0);
        }
        // A step that writes nothing makes no peak of its own.
        const int64_t load = effect.writes.empty() ? 0 : live - reused;
        if (load > score.peak) {
          score = {.peak = load};
          peak_position_ = i;
        }
        if (load == score.peak) ++score.steps_at_peak;
        live -= freed;
      }
    }
    return score;
  }

  // Takes the best of the moves around the first peak, if any is a gain.
  bool ImprovePeak() {
    if (Measure(order_).peak == 0) return false;
    const int peak = peak_position_;
    for (int i = 0; i < order_.size(); ++i) position_[order_[i]] = i;
    std::vector<int> live;
    for (int t = 0; t < bytes_.size(); ++t) {
      const auto later = [&](int node) { return position_[node] >= peak; };
      if (std::ranges::any_of(readers_[t], later) &&
          position_[writer_[t]] <= peak) {
        live.push_back(t);
      }
    }
    work_ -= bytes_.size();
    std::ranges::stable_sort(live, std::greater(),
                             [&](int t) { return bytes_[t]; });
    live.resize(std::min(live.size(), kTensorsTriedAtAPeak));
    improved_.clear();
    for (const int t : live) {
      PutOff(writer_[t], peak);
      BringForward(t, peak);
    }
    if (improved_.empty()) return false;
    order_.swap(improved_);
    return true;
  }

  bool Follows(int node) const {
    return std::ranges::any_of(nodes_[node].producers,
                               [&](int other) { return marked_[other]; });
  }

  // Moves `node`, with what depends on it up to the peak, to just past the peak
  // or to just before its next reader.
  void PutOff(int node, int peak) {
    std::ranges::fill(marked_, false);
    marked_[node] = true;
    const int first = position_[node];
    for (int i = first + 1; i <= peak; ++i)
      marked_[order_[i]] = Follows(order_[i]);
    int end = peak + 1;
    while (end < order_.size() && !Follows(order_[end])) ++end;
    Consider(first, end, false);
    if (end > peak + 1) Consider(first, peak + 1, false);
  }

  // Moves the remaining readers of a tensor, with what they need, before the
  // peak.
  void BringForward(int t, int peak) {
    std::ranges::fill(marked_, false);
    int last = peak;
    for (const int node : readers_[t]) {
      marked_[node] = position_[node] > peak;
      last = std::max(last, position_[node]);
    }
    for (int i = last; i > peak; --i) {
      if (!marked_[order_[i]]) continue;
      for (const int other : nodes_[order_[i]].producers) marked_[other] = true;
    }
    if (!marked_[order_[peak]]) Consider(peak, last + 1, true);
  }

  // Tries the marked nodes in [begin, end) first there, or last.
  void Consider(int begin, int end, bool first) {
    trial_ = order_;
    std::stable_partition(trial_.begin() + begin, trial_.begin() + end,
                          [&](int node) { return marked_[node] == first; });
    const Score score = Measure(trial_);
    if (score >= best_) return;
    best_ = score;
    improved_.swap(trial_);
  }

  std::vector<Node> nodes_;
  std::vector<int64_t> bytes_;  // These four are by tensor.
  std::vector<int> writer_;
  std::vector<List> readers_;
  std::vector<int> reads_left_;
  std::vector<int> order_;
  std::vector<int> trial_;
  std::vector<int> improved_;
  std::vector<int> position_;  // These two are by node.
  std::vector<char> marked_;
  Score best_;
  int peak_position_ = 0;
  int64_t work_ = kWork;
};

}  // namespace

std::vector<int> ReorderNodes(const LoweredModel& model,
                              const KernelGraph& graph, bool in_place) {
  return Search(model, graph, in_place).Run();
}

}  // namespace tensorstow
