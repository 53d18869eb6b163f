#include "tensorstow/reuse/onnx/aliasing.h"

#include <algorithm>
#include <numeric>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"

namespace tensorstow {
namespace {

using Reuse = ModelStep::Reuse;

class Overwriter {
 public:
  Overwriter(const LoweredModel& model, std::span<const int> steps,
             AliasFilter filter, KernelGraph& graph)
      : model_(model),
        filter_(filter),
        graph_(graph),
        roots_(ViewRoots(model, graph)),
        last_use_(roots_.size(), -1),
        reads_(roots_.size()),
        origin_(roots_.size()) {
    std::ranges::iota(origin_, 0);
    for (const int s : steps) {
      for (const int t : model.steps[s].inputs) {
        if (roots_[t] >= 0) last_use_[roots_[t]] = s;
      }
    }
  }

  void Visit(int s) {
    const ModelStep& step = model_.steps[s];
    if (step.reuse != Reuse::kOverwrite && step.reuse != Reuse::kParts) return;
    if (graph_.tensors[step.outputs[0]].space == TensorSpace::kConstant) return;
    // What the kernel also reads in another role must stay as it is.
    for (const int t : step.inputs) Count(t, 1);
    if (step.reuse == Reuse::kOverwrite) {
      for (const TensorAlias& alias : step.candidates) Count(alias.tensor, -1);
      Overwrite(s);
    } else {
      Gather(s);
    }
    for (const int t : step.inputs) {
      if (roots_[t] >= 0) reads_[roots_[t]] = 0;
    }
  }

 private:
  void Count(int t, int change) {
    if (roots_[t] >= 0) reads_[roots_[t]] += change;
  }
  bool Dies(int t, int s, int reads) const {
    return roots_[t] >= 0 && last_use_[roots_[t]] == s &&
           reads_[roots_[t]] == reads;
  }
  int64_t Size(int t) const { return graph_.tensors[t].size; }

  void Overwrite(int s) {
    const int output = model_.steps[s].outputs[0];
    for (const TensorAlias& input : model_.steps[s].candidates) {
      if (!Dies(input.tensor, s, 0)) continue;
      const int origin = origin_[roots_[input.tensor]];
      const bool fits = roots_[output] >= 0 ? Size(output) <= Size(input.tensor)
                                            : Size(output) == Size(origin);
      if (!fits || !filter_(Reuse::kOverwrite, output, input)) continue;
      graph_.tensors[output].overwrites = input;
      origin_[output] = origin;
      return;
    }
  }

  void Gather(int s) {
    const ModelStep& step = model_.steps[s];
    const int whole = step.outputs[0];
    for (const auto& [part, offset] : step.candidates) {
      if (!Dies(part, s, 1)) continue;
      const int origin = origin_[roots_[part]];
      // A part from outside a loop would be written only once, and one from
      // inside a branch perhaps never.
      if (model_.steps[model_.tensors[origin].producer].region == step.region &&
          Size(part) == Size(origin) && Size(part) > 0 &&
          offset % graph_.alignment == 0 &&
          offset <= Size(whole) - Size(part) &&
          filter_(Reuse::kParts, part, {whole, offset})) {
        graph_.tensors[part].part_of = {whole, offset};
      }
    }
  }

  const LoweredModel& model_;
  AliasFilter filter_;
  KernelGraph& graph_;
  std::vector<int> roots_;
  std::vector<int> last_use_;  // These three are by root.
  std::vector<int> reads_;     // By the step at hand.
  std::vector<int> origin_;    // The first tensor to have had its bytes.
};

}  // namespace

std::vector<int> StepOrder(const LoweredModel& model,
                           std::span<const int> nodes) {
  std::vector<int> position(nodes.size());
  for (int i = 0; i < nodes.size(); ++i) position[nodes[i]] = i;
  std::vector<int> steps(model.steps.size());
  std::ranges::iota(steps, 0);
  std::ranges::stable_sort(
      steps, {}, [&](int s) { return position[model.steps[s].node]; });
  return steps;
}

KernelGraph ToKernelGraph(const LoweredModel& model, std::span<const int> steps,
                          int64_t alignment) {
  KernelGraph graph = {.alignment = alignment};
  for (const ModelTensor& tensor : model.tensors) {
    graph.tensors.push_back(
        {.name = tensor.name, .size = tensor.size, .space = tensor.space});
  }
  // ONNX lets nodes share a name.
  absl::flat_hash_set<std::string> names(steps.size());
  for (const int s : steps) {
    const ModelStep& step = model.steps[s];
    std::string name = step.name;
    while (!names.insert(name).second) absl::StrAppend(&name, "#", s);
    graph.kernels.push_back({.name = std::move(name),
                             .inputs = step.inputs,
                             .outputs = step.outputs});
  }
  return graph;
}

void AddViews(const LoweredModel& model, AliasFilter filter,
              KernelGraph& graph) {
  std::vector<int> root(graph.tensors.size());
  std::ranges::iota(root, 0);
  std::vector<bool> has_address;
  has_address.reserve(root.size());
  for (const GraphTensor& tensor : graph.tensors) {
    has_address.push_back(tensor.space != TensorSpace::kArena);
  }
  for (const ModelStep& step : model.steps) {
    if (step.reuse != Reuse::kView) continue;
    const int output = step.outputs[0];
    const TensorAlias& input = step.candidates[0];
    const int first = root[input.tensor];
    const int64_t size = graph.tensors[output].size;
    // An output of the graph can take in what it views, but only once.
    const bool fits =
        has_address[output]
            ? !has_address[first] && size == graph.tensors[first].size
            : size <= graph.tensors[input.tensor].size;
    if (!fits || !filter(Reuse::kView, output, input)) continue;
    graph.tensors[output].view_of = input;
    root[output] = first;
    if (has_address[output]) has_address[first] = true;
  }
}

std::vector<int> ViewRoots(const LoweredModel& model,
                           const KernelGraph& graph) {
  std::vector<int> roots(graph.tensors.size());
  std::ranges::iota(roots, 0);
  for (const ModelStep& step : model.steps) {
    for (const int t : step.outputs) {
      const TensorAlias& view_of = graph.tensors[t].view_of;
      if (view_of) roots[t] = roots[view_of.tensor];
    }
  }
  std::vector<bool> has_address(roots.size());
  for (int t = 0; t < roots.size(); ++t) {
    if (graph.tensors[t].space != TensorSpace::kArena)
      has_address[roots[t]] = true;
  }
  for (int& root : roots) {
    if (has_address[root]) root = -1;
  }
  return roots;
}

void AddOverwrites(const LoweredModel& model, std::span<const int> steps,
                   AliasFilter filter, KernelGraph& graph) {
  Overwriter overwriter(model, steps, filter, graph);
  for (const int s : steps) overwriter.Visit(s);
}

}  // namespace tensorstow
