#include "tensorstow/reuse/graph/blocks.h"

#include <algorithm>
#include <string>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/reuse/graph/verifier.h"

namespace tensorstow {
namespace {

// For each tensor, those whose addresses follow from its own.
using Links = std::vector<std::vector<TensorBlock::Member>>;

template <typename Visitor>
void ForEachContiguousList(const KernelGraph& graph, Visitor visit) {
  for (int k = 0; k < graph.kernels.size(); ++k) {
    const Kernel& kernel = graph.kernels[k];
    if (kernel.contiguous_inputs && !kernel.inputs.empty()) {
      visit(k, kernel.inputs);
    }
    if (kernel.contiguous_outputs && !kernel.outputs.empty()) {
      visit(k, kernel.outputs);
    }
  }
}

Links FindLinks(const KernelGraph& graph) {
  Links links(graph.tensors.size());
  const auto link = [&](int from, int to, int64_t distance, int neighbour) {
    links[from].push_back({to, -1, distance, neighbour});
    links[to].push_back({from, -1, -distance, -neighbour});
  };
  for (int t = 0; t < graph.tensors.size(); ++t) {
    const GraphTensor& tensor = graph.tensors[t];
    for (const TensorAlias& alias : {tensor.source(), tensor.part_of}) {
      if (alias) link(alias.tensor, t, alias.offset, 0);
    }
  }
  ForEachContiguousList(graph, [&](int, const std::vector<int>& list) {
    for (int i = 1; i < list.size(); ++i) link(list[i - 1], list[i], 0, 1);
  });
  return links;
}

absl::Status Contradiction(std::string_view cause) {
  return absl::InvalidArgumentError(
      absl::StrCat("the constraints contradict each other: ", cause));
}

// Sets the block's `within` and `memory`.
absl::Status FindHome(const KernelGraph& graph, const KernelSchedule& schedule,
                      TensorBlock& block) {
  const auto clash = [&](int a, int b, std::string_view cause) {
    const auto describe = [&](int member) {
      const int t = block.members[member].tensor;
      const int k = schedule.producer[t];
      return absl::StrCat(
          "'", graph.tensors[t].name, "'",
          k < 0 ? "" : " of kernel '" + graph.kernels[k].name + "'");
    };
    return Contradiction(absl::StrCat(describe(a), " and ", describe(b),
                                      " must lie together, but ", cause));
  };
  int asker = -1;
  for (int i = 0; i < block.members.size(); ++i) {
    const GraphTensor& tensor = graph.tensors[block.members[i].tensor];
    if (tensor.space != TensorSpace::kArena) {
      if (block.within >= 0) {
        return clash(block.within, i, "each has an address of its own");
      }
      block.within = i;
    }
    if (tensor.memory < 0) continue;
    if (asker >= 0 && tensor.memory != block.memory) {
      return clash(asker, i, "they ask for different memories");
    }
    asker = i;
    block.memory = tensor.memory;
  }
  return absl::OkStatus();
}

// With a chunk for each block nothing is reused, so whatever the verifier still
// finds is the fault of the constraints.
absl::Status CheckApart(const KernelGraph& graph,
                        const KernelSchedule& schedule,
                        const std::vector<TensorBlock>& blocks) {
  GraphPlan plan = {.places = std::vector<TensorPlace>(graph.tensors.size()),
                    .order = schedule.order};
  for (const TensorBlock& block : blocks) {
    PlaceBlock(block, {.chunk = static_cast<int>(plan.chunks.size())},
               plan.places);
    plan.chunks.push_back({std::max(block.memory, 0), block.layout.bytes});
  }
  const absl::Status status = VerifyPlaces(graph, plan);
  return status.ok() ? status : Contradiction(status.message());
}

}  // namespace

BlockLayout TensorBlock::LayOut(const KernelGraph& graph,
                                absl::FunctionRef<int64_t(int)> size) const {
  const auto room = [&](int i) {
    return graph.Padded(size(members[i].tensor));
  };
  BlockLayout result;
  int64_t low = 0;
  int64_t high = 0;
  for (int i = 0; i < members.size(); ++i) {
    const Member& member = members[i];
    int64_t offset = i == 0 ? 0 : result.offsets[member.from] + member.distance;
    if (member.neighbour > 0) offset += room(member.from);
    if (member.neighbour < 0) offset -= room(i);
    result.offsets.push_back(offset);
    // An alias lies within its source.
    if (graph.tensors[member.tensor].source()) continue;
    low = i == 0 ? offset : std::min(low, offset);
    high = std::max(high, offset + room(i));
  }
  for (const Guard& guard : guards) {
    const int64_t offset = result.offsets[guard.member];
    if (guard.before) {
      low = std::min(low, offset - guard.bytes);
    } else {
      high = std::max(high, offset + room(guard.member) + guard.bytes);
    }
  }
  for (int64_t& offset : result.offsets) offset -= low;
  result.bytes = high - low;
  return result;
}

absl::StatusOr<std::vector<TensorBlock>> FindBlocks(
    const KernelGraph& graph, const KernelSchedule& schedule) {
  const Links links = FindLinks(graph);
  std::vector<TensorBlock> blocks;
  std::vector<int> block_of(graph.tensors.size(), -1);
  std::vector<int> member_of(graph.tensors.size());
  // The graph has no cycle, so each block has a member that is no alias.
  for (int t = 0; t < graph.tensors.size(); ++t) {
    if (block_of[t] >= 0 || graph.tensors[t].source()) continue;
    block_of[t] = blocks.size();
    auto& members = blocks.emplace_back().members;
    members.push_back({.tensor = t});
    for (int i = 0; i < members.size(); ++i) {
      for (TensorBlock::Member next : links[members[i].tensor]) {
        if (block_of[next.tensor] >= 0) continue;
        block_of[next.tensor] = block_of[t];
        member_of[next.tensor] = members.size();
        next.from = i;
        members.push_back(next);
      }
    }
  }
  ForEachContiguousList(graph, [&](int k, const std::vector<int>& list) {
    const int64_t bytes = graph.Aligned(graph.kernels[k].guard);
    if (bytes == 0) return;
    auto& guards = blocks[block_of[list.front()]].guards;
    guards.push_back({k, member_of[list.front()], true, bytes});
    guards.push_back({k, member_of[list.back()], false, bytes});
  });
  bool constrained = false;
  for (TensorBlock& block : blocks) {
    block.layout =
        block.LayOut(graph, [&](int t) { return graph.tensors[t].size; });
    ABSL_RETURN_IF_ERROR(FindHome(graph, schedule, block));
    constrained |= !links[block.members[0].tensor].empty();
    constrained |= !block.guards.empty();
  }
  if (constrained) ABSL_RETURN_IF_ERROR(CheckApart(graph, schedule, blocks));
  return blocks;
}

void PlaceBlock(const TensorBlock& block, TensorPlace start,
                std::span<TensorPlace> places) {
  if (block.within >= 0) {
    start = {.within = block.members[block.within].tensor,
             .offset = -block.layout.offsets[block.within]};
  }
  for (int i = 0; i < block.members.size(); ++i) {
    TensorPlace& place = places[block.members[i].tensor] = start;
    place.offset += block.layout.offsets[i];
  }
}

}  // namespace tensorstow
