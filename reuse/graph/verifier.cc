#include "tensorstow/reuse/graph/verifier.h"

#include <algorithm>
#include <limits>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace tensorstow {
namespace {

template <typename... Parts>
absl::Status Fault(const Parts&... parts) {
  return absl::FailedPreconditionError(absl::StrCat(parts...));
}

// Whether one kernel has always finished when another starts.
class Clocks {
 public:
  // Fails if `order` is not a legal order of all the kernels.
  absl::Status Run(const KernelGraph& graph, const std::vector<int>& order) {
    const int kernels = graph.kernels.size();
    if (order.size() != kernels) {
      return Fault("the order lists ", order.size(), " of ", kernels,
                   " kernels");
    }
    const std::vector<std::vector<int>> earlier = DirectlyEarlier(graph);
    clocks_.assign(kernels * streams_, -1);
    for (const int k : order) {
      if (k < 0 || k >= kernels || Clock(k)[lane_[k]] == k) {
        return Fault("the order lists ", k, " twice, or it is no kernel");
      }
      for (const int other : earlier[k]) {
        if (Clock(other)[lane_[other]] != other || other == k) {
          return Fault("the order runs '", graph.kernels[k].name, "' before '",
                       graph.kernels[other].name, "', which it waits for");
        }
        std::ranges::transform(Clock(k), Clock(other), Clock(k).begin(),
                               [](int a, int b) { return std::max(a, b); });
      }
      Clock(k)[lane_[k]] = k;
    }
    return absl::OkStatus();
  }

  int lane(int kernel) const { return lane_[kernel]; }
  bool Before(int a, int b) const {
    return a != b && clocks_[b * streams_ + lane_[a]] >= a;
  }

 private:
  // For each stream, the last kernel known to have started.
  std::span<int> Clock(int k) { return {&clocks_[k * streams_], streams_}; }

  std::vector<std::vector<int>> DirectlyEarlier(const KernelGraph& graph) {
    struct Stream {
      int lane, first, last;
    };
    absl::flat_hash_map<int, Stream> streams;
    std::vector<int> writer(graph.tensors.size(), -1);
    std::vector<std::vector<int>> earlier(graph.kernels.size());
    for (int k = 0; k < graph.kernels.size(); ++k) {
      const Kernel& kernel = graph.kernels[k];
      const Stream fresh = {static_cast<int>(streams.size()), k, k};
      Stream& stream = streams.try_emplace(kernel.stream, fresh).first->second;
      earlier[k] = kernel.after;
      if (stream.last != k) earlier[k].push_back(std::exchange(stream.last, k));
      lane_.push_back(stream.lane);
      for (const int t : kernel.outputs) writer[t] = k;
    }
    streams_ = streams.size();
    for (int k = 0; k < graph.kernels.size(); ++k) {
      for (const int t : graph.kernels[k].inputs) {
        if (writer[t] >= 0) earlier[k].push_back(writer[t]);
      }
    }
    for (std::vector<int> chain : graph.stream_orders) {
      std::erase_if(chain, [&](int s) { return !streams.contains(s); });
      for (int i = 1; i < chain.size(); ++i) {
        earlier[streams[chain[i]].first].push_back(streams[chain[i - 1]].last);
      }
    }
    return earlier;
  }

  size_t streams_ = 0;
  std::vector<int> lane_;
  std::vector<int> clocks_;
};

class Checker {
 public:
  Checker(const KernelGraph& graph, const GraphPlan& plan)
      : graph_(graph), plan_(plan) {}

  absl::Status Check() {
    ABSL_RETURN_IF_ERROR(CheckChunks());
    ABSL_RETURN_IF_ERROR(clocks_.Run(graph_, plan_.order));
    FindNeeds();
    for (int t = 0; t < graph_.tensors.size(); ++t) {
      ABSL_RETURN_IF_ERROR(CheckBounds(t));
    }
    for (int t = 0; t < graph_.tensors.size(); ++t) {
      ABSL_RETURN_IF_ERROR(CheckAliases(t));
      if (writer_[t] < 0) Fill(BytesOf(t), {.needs = needs_[t]});
    }
    for (const int k : plan_.order) ABSL_RETURN_IF_ERROR(RunKernel(k));
    return absl::OkStatus();
  }

 private:
  static constexpr int kStepEnd = std::numeric_limits<int>::max();
  static constexpr int kGuard = -1;

  // A chunk (from 0 up) or a tensor with its own address (below 0), and a byte.
  using Address = std::pair<int, int64_t>;
  struct Bytes {
    Address begin, end;
    bool operator==(const Bytes&) const = default;
  };
  struct Need {
    int kernel;  // Or kStepEnd.
    int tensor;  // Or kGuard.

    bool operator==(const Need&) const = default;
  };
  using Needs = absl::InlinedVector<Need, 2>;  // The last on each stream.
  // What a run of bytes holds, up to the next entry of the map.
  struct Contents {
    int writer = -1;  // The last kernel to have an output there.
    Needs needs;      // Empty if nothing was ever written.

    bool operator==(const Contents&) const = default;
  };

  std::string Name(int t) const {
    if (t == kGuard) return "a guard";
    return absl::StrCat("'", graph_.tensors[t].name, "'");
  }
  std::string KernelName(int k) const {
    return absl::StrCat("kernel '", graph_.kernels[k].name, "'");
  }
  std::string FullName(int t) const {
    if (writer_[t] < 0) return Name(t);
    return absl::StrCat(Name(t), " of ", KernelName(writer_[t]));
  }

  Address At(int t, int64_t distance = 0) const {
    const TensorPlace& place = plan_.places[t];
    return {place.within >= 0 ? ~place.within : place.chunk,
            place.offset + distance};
  }
  Bytes BytesOf(int t) const {
    const int64_t size = graph_.tensors[t].size;
    const bool padded = size > 0 && plan_.places[t].within < 0;
    return {At(t), At(t, size + (padded ? graph_.padding : 0))};
  }
  bool Inside(const Bytes& bytes) const {
    const int home = bytes.begin.first;
    const int64_t limit =
        home < 0 ? graph_.tensors[~home].size : plan_.chunks[home].bytes;
    return bytes.begin.second >= 0 && bytes.end.second <= limit;
  }

  absl::Status CheckChunks() const {
    if (plan_.places.size() != graph_.tensors.size()) {
      return Fault("the plan places ", plan_.places.size(), " of ",
                   graph_.tensors.size(), " tensors");
    }
    int64_t room = 4 * kMaxGraphBytes;
    for (const PlanChunk& chunk : plan_.chunks) {
      if (chunk.memory < 0 || chunk.memory >= graph_.memories.size() ||
          chunk.bytes < 0 || chunk.bytes > room) {
        return Fault("a chunk has no known memory, or a size out of range");
      }
      room -= chunk.bytes;
    }
    return absl::OkStatus();
  }

  absl::Status CheckBounds(int t) const {
    const GraphTensor& tensor = graph_.tensors[t];
    const TensorPlace& place = plan_.places[t];
    if (tensor.space != TensorSpace::kArena) {
      if (place.within == t && place.offset == 0) return absl::OkStatus();
      return Fault(Name(t), " already has an address, but the plan moves it");
    }
    if (place.within >= 0) {
      if (place.within >= graph_.tensors.size() ||
          graph_.tensors[place.within].space == TensorSpace::kArena) {
        return Fault(Name(t), " lies in a tensor with no address of its own");
      }
    } else if (place.chunk < 0 || place.chunk >= plan_.chunks.size()) {
      return Fault(Name(t), " lies in no known chunk");
    } else if (tensor.memory >= 0 && tensor.size > 0 &&
               plan_.chunks[place.chunk].memory != tensor.memory) {
      return Fault(Name(t), " is not in memory '",
                   graph_.memories[tensor.memory].name, "'");
    }
    if (place.offset > 4 * kMaxGraphBytes || !Inside(BytesOf(t))) {
      return Fault(FullName(t), " at ", place.offset, " reaches outside ",
                   place.within >= 0 ? Name(place.within) : "the arena");
    }
    if (!tensor.source() && place.offset % graph_.alignment != 0) {
      return Fault(FullName(t), " at ", place.offset, " is not aligned to ",
                   graph_.alignment);
    }
    return absl::OkStatus();
  }

  absl::Status CheckAliases(int t) const {
    const GraphTensor& tensor = graph_.tensors[t];
    for (const TensorAlias& alias : {tensor.source(), tensor.part_of}) {
      if (!alias || At(t) == At(alias.tensor, alias.offset)) continue;
      return Fault(FullName(t), " does not lie ", alias.offset, " bytes into ",
                   FullName(alias.tensor));
    }
    return absl::OkStatus();
  }

  void Add(Needs& needs, const Need& need) const {
    for (Need& known : needs) {
      if (known.kernel == kStepEnd || need.kernel == kStepEnd ||
          clocks_.lane(known.kernel) == clocks_.lane(need.kernel)) {
        if (need.kernel > known.kernel) known = need;
        return;
      }
    }
    needs.push_back(need);
  }

  void FindNeeds() {
    needs_.resize(graph_.tensors.size());
    parts_.resize(graph_.tensors.size());
    writer_.assign(graph_.tensors.size(), -1);
    for (int k = 0; k < graph_.kernels.size(); ++k) {
      const Kernel& kernel = graph_.kernels[k];
      for (const int t : kernel.inputs) Add(needs_[t], {k, t});
      for (const auto* list : {&kernel.outputs, &kernel.workspaces}) {
        for (const int t : *list) {
          Add(needs_[t], {k, t});
          writer_[t] = k;
        }
      }
    }
    for (int t = 0; t < graph_.tensors.size(); ++t) {
      const GraphTensor& tensor = graph_.tensors[t];
      if (tensor.until_end || tensor.space == TensorSpace::kOutput) {
        needs_[t] = {{kStepEnd, t}};
      }
      if (tensor.part_of) parts_[tensor.part_of.tensor].push_back(t);
    }
  }

  // The entry that begins at `address`, made by splitting one if need be.
  auto Split(const Address& address) {
    const auto next = memory_.upper_bound(address);
    if (next == memory_.begin()) return memory_.try_emplace(next, address);
    return memory_.try_emplace(next, address, std::prev(next)->second);
  }

  void Fill(const Bytes& bytes, Contents contents) {
    if (bytes.begin >= bytes.end) return;
    const auto end = Split(bytes.end);
    const auto begin = Split(bytes.begin);
    memory_.erase(std::next(begin), end);
    begin->second = std::move(contents);
  }

  // The bytes keep their contents, which `t` now needs too.
  void Share(int k, int t, const Bytes& bytes) {
    if (bytes.begin >= bytes.end) return;
    const auto end = Split(bytes.end);
    const auto begin = Split(bytes.begin);
    for (auto it = begin; it != end;) {
      for (const Need& need : needs_[t]) Add(it->second.needs, need);
      it->second.writer = k;
      // Joining runs spares each enclosing whole a visit to every part.
      const bool same = it != begin && it->second == std::prev(it)->second;
      it = same ? memory_.erase(it) : std::next(it);
    }
  }

  // Since happens-before is transitive, only the last contents matter.
  absl::Status Write(int k, int t, const Bytes& bytes) {
    if (bytes.begin >= bytes.end) return absl::OkStatus();
    const bool in_place = t != kGuard && graph_.tensors[t].overwrites;
    const bool from_start = t != kGuard && graph_.tensors[t].from_start;
    const auto end = Split(bytes.end);
    for (auto it = Split(bytes.begin); it != end; ++it) {
      for (const Need& need : it->second.needs) {
        const auto fault = [&](const auto&... cause) {
          return Fault(KernelName(k), " writes ", Name(t), " over ",
                       Name(need.tensor), " at offset ", it->first.second,
                       cause...);
        };
        if (from_start) return fault(", but needs those bytes from the start");
        if (need.kernel == kStepEnd) return fault(", which must stay");
        if (clocks_.Before(need.kernel, k)) continue;
        if (in_place && need.kernel == k && it->second.writer != k) continue;
        return fault(", which ", KernelName(need.kernel), " may still need");
      }
    }
    Fill(bytes, {k, t == kGuard ? Needs{{k, kGuard}} : needs_[t]});
    return absl::OkStatus();
  }

  // Writes all of `t` that is not there already.
  absl::Status Produce(int k, int t) {
    if (graph_.tensors[t].view_of) return absl::OkStatus();
    Bytes rest = BytesOf(t);
    std::ranges::sort(parts_[t], {}, [&](int part) { return At(part); });
    for (const int part : parts_[t]) {
      const Bytes kept = BytesOf(part);
      ABSL_RETURN_IF_ERROR(Write(k, t, {rest.begin, kept.begin}));
      rest.begin = std::max(rest.begin, kept.end);
    }
    return Write(k, t, rest);
  }

  absl::Status CheckList(int k, const std::vector<int>& list,
                         std::vector<Bytes>& guards) const {
    if (list.empty()) return absl::OkStatus();
    Address end = At(list.front());
    for (const int t : list) {
      if (At(t) != end) {
        return Fault(KernelName(k), " needs ", FullName(t),
                     " right after the tensor before it in its list");
      }
      end = At(t, graph_.Padded(graph_.tensors[t].size));
    }
    const int64_t guard = graph_.Aligned(graph_.kernels[k].guard);
    if (guard == 0) return absl::OkStatus();
    for (const Bytes& bytes :
         {Bytes{At(list.front(), -guard), At(list.front())},
          Bytes{end, {end.first, end.second + guard}}}) {
      if (!Inside(bytes)) {
        return Fault(KernelName(k), " has no room for its guards");
      }
      // A collective that works in place has one pair of guards.
      if (!std::ranges::contains(guards, bytes)) guards.push_back(bytes);
    }
    return absl::OkStatus();
  }

  absl::Status RunKernel(int k) {
    const Kernel& kernel = graph_.kernels[k];
    std::vector<Bytes> guards;
    if (kernel.contiguous_inputs) {
      ABSL_RETURN_IF_ERROR(CheckList(k, kernel.inputs, guards));
    }
    if (kernel.contiguous_outputs) {
      ABSL_RETURN_IF_ERROR(CheckList(k, kernel.outputs, guards));
    }
    // What it keeps goes first, so that its own writes cannot spoil that
    // unseen.
    for (const auto* list : {&kernel.outputs, &kernel.workspaces}) {
      for (const int t : *list) {
        if (graph_.tensors[t].view_of) Share(k, t, BytesOf(t));
        for (const int part : parts_[t]) Share(k, t, BytesOf(part));
      }
    }
    for (const auto* list : {&kernel.outputs, &kernel.workspaces}) {
      for (const int t : *list) ABSL_RETURN_IF_ERROR(Produce(k, t));
    }
    for (const Bytes& bytes : guards) {
      ABSL_RETURN_IF_ERROR(Write(k, kGuard, bytes));
    }
    return absl::OkStatus();
  }

  const KernelGraph& graph_;
  const GraphPlan& plan_;
  Clocks clocks_;
  std::vector<Needs> needs_;  // These three are by tensor.
  std::vector<std::vector<int>> parts_;
  std::vector<int> writer_;
  std::map<Address, Contents> memory_;
};

}  // namespace

absl::Status VerifyPlaces(const KernelGraph& graph, const GraphPlan& plan) {
  return Checker(graph, plan).Check();
}

absl::Status VerifyFit(const KernelGraph& graph, const GraphPlan& plan) {
  std::vector<int64_t> used(graph.memories.size());
  for (const PlanChunk& chunk : plan.chunks) {
    const GraphMemory& memory = graph.memories[chunk.memory];
    used[chunk.memory] += chunk.bytes;
    if (chunk.bytes <= memory.max_chunk.value_or(chunk.bytes)) continue;
    return absl::ResourceExhaustedError(
        absl::StrCat("a chunk of ", chunk.bytes, " bytes is above the cap of ",
                     *memory.max_chunk, " in memory '", memory.name, "'"));
  }
  for (int m = 0; m < used.size(); ++m) {
    const GraphMemory& memory = graph.memories[m];
    if (used[m] <= memory.capacity.value_or(used[m])) continue;
    return absl::ResourceExhaustedError(
        absl::StrCat("the plan takes ", used[m], " bytes of memory '",
                     memory.name, "', which has ", *memory.capacity));
  }
  return absl::OkStatus();
}

absl::Status VerifyGraphPlan(const KernelGraph& graph, const GraphPlan& plan) {
  ABSL_RETURN_IF_ERROR(CheckGraph(graph));
  if (plan.fingerprint != Fingerprint(graph)) {
    return Fault("the plan was made for another graph");
  }
  ABSL_RETURN_IF_ERROR(VerifyPlaces(graph, plan));
  return VerifyFit(graph, plan);
}

}  // namespace tensorstow
