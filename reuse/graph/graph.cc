#include "tensorstow/reuse/graph/graph.h"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace tensorstow {
namespace {

constexpr std::array<std::string_view, 4> kSpaceNames = {"arena", "input",
                                                         "output", "constant"};
constexpr int64_t kMaxAlignment = int64_t{1} << 32;

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

bool InRange(int64_t value, int64_t end) { return value >= 0 && value < end; }

template <typename Item>
absl::Status CheckNames(const std::vector<Item>& items, std::string_view kind) {
  if (items.size() > kMaxGraphItems) {
    return Invalid("more than ", kMaxGraphItems, " ", kind);
  }
  absl::flat_hash_set<std::string_view> names(items.size());
  for (const Item& item : items) {
    if (!names.insert(item.name).second) {
      return Invalid("two ", kind, " are named '", item.name, "'");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckSizes(const KernelGraph& graph) {
  if (graph.alignment < 1 || graph.alignment > kMaxAlignment ||
      !InRange(graph.padding, kMaxAlignment)) {
    return Invalid("the alignment must be positive and the padding not ",
                   "negative, and neither above 4 GiB");
  }
  if (graph.memories.empty()) return Invalid("the graph has no memory");
  for (const GraphMemory& memory : graph.memories) {
    if (memory.capacity.value_or(0) < 0 || memory.max_chunk.value_or(1) < 1) {
      return Invalid("memory '", memory.name,
                     "' has a negative capacity or an empty chunk");
    }
  }
  int64_t room = kMaxGraphBytes;
  const auto take = [&](int64_t bytes) {
    if (!InRange(bytes, room)) return false;
    room -= graph.Padded(bytes);
    return true;
  };
  for (const GraphTensor& tensor : graph.tensors) {
    if (!take(tensor.size)) {
      return Invalid("tensor '", tensor.name, "' has the size ", tensor.size,
                     ": sizes cannot be negative or add up to more than 2^58");
    }
    if (tensor.memory != -1 && !InRange(tensor.memory, graph.memories.size())) {
      return Invalid("tensor '", tensor.name, "' is in no known memory");
    }
  }
  for (const Kernel& kernel : graph.kernels) {
    if (!InRange(kernel.guard, kMaxAlignment) || !take(4 * kernel.guard)) {
      return Invalid("kernel '", kernel.name, "' has a guard out of range");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckIndices(const KernelGraph& graph) {
  absl::flat_hash_set<int> streams;
  for (const Kernel& kernel : graph.kernels) {
    if (kernel.stream < 0) {
      return Invalid("kernel '", kernel.name, "' is on a negative stream");
    }
    streams.insert(kernel.stream);
    for (const auto* list :
         {&kernel.inputs, &kernel.outputs, &kernel.workspaces}) {
      for (const int t : *list) {
        if (InRange(t, graph.tensors.size())) continue;
        return Invalid("kernel '", kernel.name, "' uses no known tensor: ", t);
      }
    }
    for (const int k : kernel.after) {
      if (InRange(k, graph.kernels.size())) continue;
      return Invalid("kernel '", kernel.name, "' follows no known kernel: ", k);
    }
  }
  const int64_t items = std::max(graph.kernels.size(), graph.tensors.size());
  if (items * streams.size() > kMaxGraphStreamCells) {
    return Invalid(items, " kernels or tensors times ", streams.size(),
                   " streams is above the limit of ", kMaxGraphStreamCells);
  }
  return absl::OkStatus();
}

// Checks who writes and who reads each tensor, and the aliases between them.
class FlowChecker {
 public:
  explicit FlowChecker(const KernelGraph& graph)
      : graph_(graph),
        producer_(graph.tensors.size(), -1),
        workspace_(graph.tensors.size()) {}

  absl::Status Check() {
    for (int k = 0; k < graph_.kernels.size(); ++k) {
      ABSL_RETURN_IF_ERROR(Write(k, graph_.kernels[k].outputs, false));
      ABSL_RETURN_IF_ERROR(Write(k, graph_.kernels[k].workspaces, true));
    }
    for (int k = 0; k < graph_.kernels.size(); ++k) {
      ABSL_RETURN_IF_ERROR(Read(k));
    }
    for (int t = 0; t < graph_.tensors.size(); ++t) {
      ABSL_RETURN_IF_ERROR(CheckTensor(t));
    }
    return absl::OkStatus();
  }

 private:
  bool Given(int t) const {
    return graph_.tensors[t].space == TensorSpace::kInput ||
           graph_.tensors[t].space == TensorSpace::kConstant;
  }

  absl::Status Write(int k, const std::vector<int>& tensors, bool workspace) {
    for (const int t : tensors) {
      if (producer_[t] >= 0) {
        return Invalid("kernels '", graph_.kernels[producer_[t]].name,
                       "' and '", graph_.kernels[k].name, "' both write '",
                       graph_.tensors[t].name, "'");
      }
      producer_[t] = k;
      workspace_[t] = workspace;
    }
    return absl::OkStatus();
  }

  absl::Status Read(int k) {
    const Kernel& kernel = graph_.kernels[k];
    for (const int t : kernel.inputs) {
      const GraphTensor& tensor = graph_.tensors[t];
      if (workspace_[t] || (producer_[t] < 0 && !Given(t))) {
        return Invalid("kernel '", kernel.name, "' reads '", tensor.name,
                       "', which is no kernel's output, input or constant");
      }
      reads_.insert({k, t});
    }
    return absl::OkStatus();
  }

  absl::Status CheckTensor(int t) const {
    const GraphTensor& tensor = graph_.tensors[t];
    const auto invalid = [&](const auto&... cause) {
      const int k = producer_[t];
      return Invalid("tensor '", tensor.name, "' ",
                     k < 0 ? "" : "of kernel '" + graph_.kernels[k].name + "' ",
                     cause...);
    };
    if (producer_[t] < 0 && !Given(t)) return invalid("has no producer");
    if (tensor.view_of && tensor.overwrites) {
      return invalid("cannot both view and overwrite");
    }
    for (const TensorAlias& alias : {tensor.source(), tensor.part_of}) {
      if (!alias) continue;
      if (alias.tensor >= graph_.tensors.size()) {
        return invalid("lies in no known tensor");
      }
      const GraphTensor& other = graph_.tensors[alias.tensor];
      if (alias.offset < 0 || alias.offset > other.size - tensor.size) {
        return invalid("does not fit in '", other.name, "' at ", alias.offset);
      }
    }
    if (const TensorAlias& source = tensor.source()) {
      const std::string& name = graph_.tensors[source.tensor].name;
      if (!reads_.contains({producer_[t], source.tensor})) {
        return invalid("lies in '", name, "', which its kernel does not read");
      }
      if (tensor.from_start) {
        return invalid("lies in '", name, "', so it cannot be from_start");
      }
    }
    if (const int whole = tensor.part_of.tensor; whole >= 0) {
      const GraphTensor& other = graph_.tensors[whole];
      if (!reads_.contains({producer_[whole], t})) {
        return invalid("is a part of '", other.name,
                       "', whose kernel does not read it");
      }
      if (other.source()) {
        return invalid("is a part of '", other.name, "', which is an alias");
      }
    }
    return absl::OkStatus();
  }

  const KernelGraph& graph_;
  std::vector<int> producer_;
  std::vector<bool> workspace_;
  absl::flat_hash_set<std::pair<int, int>> reads_;  // Kernel and tensor.
};

// Abseil's hashes change from run to run, so they cannot be stored.
class StableHash {
 public:
  template <typename... Values>
  void Add(const Values&... values) {
    (AddOne(values), ...);
  }
  uint64_t value() const { return state_; }

 private:
  void AddOne(int64_t word) {
    state_ = (state_ ^ word) * 0x9e3779b97f4a7c15;
    state_ ^= state_ >> 29;
  }
  void AddOne(const TensorAlias& alias) { Add(alias.tensor, alias.offset); }
  void AddOne(const std::string& text) {
    AddOne(text.size());
    for (const unsigned char c : text) AddOne(c);
  }
  template <typename T>
  void AddOne(const std::vector<T>& items) {
    AddOne(items.size());
    for (const T& item : items) AddOne(item);
  }

  uint64_t state_ = 1;
};

}  // namespace

std::string_view SpaceName(TensorSpace space) {
  return kSpaceNames[static_cast<int>(space)];
}

std::optional<TensorSpace> SpaceNamed(std::string_view name) {
  const auto found = std::ranges::find(kSpaceNames, name);
  if (found == kSpaceNames.end()) return std::nullopt;
  return static_cast<TensorSpace>(found - kSpaceNames.begin());
}

absl::Status CheckGraph(const KernelGraph& graph) {
  ABSL_RETURN_IF_ERROR(CheckNames(graph.tensors, "tensors"));
  ABSL_RETURN_IF_ERROR(CheckNames(graph.kernels, "kernels"));
  ABSL_RETURN_IF_ERROR(CheckNames(graph.memories, "memories"));
  ABSL_RETURN_IF_ERROR(CheckSizes(graph));
  ABSL_RETURN_IF_ERROR(CheckIndices(graph));
  return FlowChecker(graph).Check();
}

uint64_t Fingerprint(const KernelGraph& graph) {
  StableHash hash;
  hash.Add(graph.alignment, graph.padding, graph.stream_orders,
           graph.tensors.size(), graph.kernels.size());
  for (const GraphTensor& t : graph.tensors) {
    hash.Add(t.name, t.size, static_cast<int>(t.space), t.from_start,
             t.until_end, t.memory, t.view_of, t.overwrites, t.part_of);
  }
  for (const Kernel& k : graph.kernels) {
    hash.Add(k.name, k.stream, k.inputs, k.outputs, k.workspaces, k.after,
             k.contiguous_inputs, k.contiguous_outputs, k.guard);
  }
  for (const GraphMemory& memory : graph.memories) hash.Add(memory.name);
  return hash.value();
}

GraphTotals Totals(const KernelGraph& graph) {
  const auto room = [&](int t) {
    const GraphTensor& tensor = graph.tensors[t];
    return tensor.space == TensorSpace::kArena ? graph.Padded(tensor.size) : 0;
  };
  GraphTotals totals;
  std::vector<int64_t> workspaces;
  size_t most = 0;
  for (const Kernel& kernel : graph.kernels) {
    for (const int t : kernel.outputs) totals.output_bytes += room(t);
    for (const int t : kernel.workspaces) workspaces.push_back(room(t));
    most = std::max(most, kernel.workspaces.size());
  }
  std::ranges::sort(workspaces, std::greater());
  totals.workspace_bytes = std::reduce(workspaces.begin(), workspaces.end());
  totals.workspace_estimate =
      std::reduce(workspaces.begin(), workspaces.begin() + most);
  return totals;
}

}  // namespace tensorstow
