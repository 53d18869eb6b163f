#include "tensorstow/reuse/graph/plan_json.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/base/size.h"
#include "tensorstow/reuse/graph/alias_keys.h"
#include "tensorstow/reuse/graph/json_fields.h"
#include "tensorstow/reuse/graph/verifier.h"

namespace tensorstow {
namespace {

using nlohmann::ordered_json;

constexpr int kVersion = 1;

template <typename... Parts>
absl::Status Mismatch(const Parts&... parts) {
  return absl::FailedPreconditionError(absl::StrCat(parts...));
}

ordered_json TensorJson(const KernelGraph& graph, const GraphPlan& plan,
                        int t) {
  const GraphTensor& tensor = graph.tensors[t];
  const TensorPlace& place = plan.places[t];
  const GraphTensor& home = graph.tensors[place.within < 0 ? t : place.within];
  ordered_json object = {{"name", tensor.name},
                         {"space", SpaceName(home.space)},
                         {"size", tensor.size}};
  if (place.within < 0) {
    object["offset"] = place.offset;
    if (plan.chunks.size() > 1) object["chunk"] = place.chunk;
  } else if (place.within != t) {
    object["within"] = home.name;
    object["within_offset"] = place.offset;
  }
  WriteAliases(graph, tensor, object);
  return object;
}

SavedPlan::Tensor ReadTensor(const JsonFields& item) {
  item.Require({"name", "space", "size"});
  const auto space = SpaceNamed(item.Text("space").value_or(""));
  if (!space) item.Fail("space", "must be arena, input, output or constant");
  const bool planned = space == TensorSpace::kArena;
  if (planned) item.Require({"offset"});
  const auto text = [&](std::string_view key) {
    return std::optional<std::string>(item.Text(key));
  };
  const auto alias = [&](const AliasKey& key) {
    return SavedPlan::Alias{text(key.name),
                            item.Integer(key.offset).value_or(0)};
  };
  const nlohmann::json* chunk = item.Find("chunk");
  return {
      .name = text("name").value_or(""),
      .space = space.value_or(TensorSpace::kArena),
      .size = item.Integer("size").value_or(0),
      .chunk = chunk == nullptr ? 0 : item.AsIndex("chunk", *chunk),
      .offset = item.Integer(planned ? "offset" : "within_offset").value_or(0),
      .within = planned ? std::nullopt : text("within"),
      .view_of = alias(kAliasKeys[0]),
      .overwrites = alias(kAliasKeys[1]),
      .part_of = alias(kAliasKeys[2])};
}

absl::StatusOr<std::vector<PlanChunk>> ResolveChunks(const SavedPlan& saved,
                                                     const KernelGraph& graph) {
  if (saved.chunks.empty())
    return std::vector<PlanChunk>{{0, saved.arena_bytes}};
  std::vector<PlanChunk> chunks;
  int64_t total = 0;
  for (const SavedPlan::Chunk& chunk : saved.chunks) {
    const auto memory =
        std::ranges::find(graph.memories, chunk.memory, &GraphMemory::name);
    if (memory == graph.memories.end()) {
      return Mismatch("the graph has no memory '", chunk.memory, "'");
    }
    chunks.push_back(
        {static_cast<int>(memory - graph.memories.begin()), chunk.bytes});
    total = CheckedAdd(total, chunk.bytes).value_or(-1);
  }
  if (total != saved.arena_bytes) {
    return Mismatch("the chunks do not add up to the arena's bytes");
  }
  return chunks;
}

}  // namespace

std::string SavePlan(const KernelGraph& graph, const GraphPlan& plan) {
  ordered_json head = {
      {"version", kVersion},
      {"fingerprint",
       absl::StrCat(absl::Hex(plan.fingerprint, absl::kZeroPad16))},
      {"arena_bytes", plan.ArenaBytes()},
      {"lower_bound_bytes", plan.lower_bound_bytes},
      {"alignment", graph.alignment}};
  if (plan.chunks.size() > 1 || graph.memories.size() > 1) {
    for (const PlanChunk& chunk : plan.chunks) {
      head["chunks"].push_back({{"memory", graph.memories[chunk.memory].name},
                                {"bytes", chunk.bytes}});
    }
  }
  std::string text = JsonLine(head);
  text.back() = ',';
  absl::StrAppend(&text, "\n\"order\":", JsonLine(plan.order),
                  ",\n\"tensors\":[");
  for (int t = 0; t < graph.tensors.size(); ++t) {
    absl::StrAppend(&text, t == 0 ? "\n" : ",\n",
                    JsonLine(TensorJson(graph, plan, t)));
  }
  return text + "\n]}\n";
}

absl::StatusOr<SavedPlan> SavedPlan::Parse(std::string_view text) {
  ABSL_ASSIGN_OR_RETURN(const nlohmann::json document, ParseJson(text));
  absl::Status status;
  const JsonFields root(document, status);
  root.RequireVersion(kVersion);
  root.Require({"arena_bytes", "order", "tensors"});
  SavedPlan saved = {
      .alignment = root.Integer("alignment"),
      .arena_bytes = root.Integer("arena_bytes").value_or(0),
      .lower_bound_bytes = root.Integer("lower_bound_bytes").value_or(0)};
  if (const auto digits = root.Text("fingerprint");
      digits && !absl::SimpleHexAtoi(*digits, &saved.fingerprint.emplace())) {
    root.Fail("fingerprint", "needs hexadecimal digits");
  }
  for (int i = 0; i < root.List("chunks").size(); ++i) {
    const JsonFields item = root.Item("chunks", i);
    item.Require({"memory", "bytes"});
    saved.chunks.push_back({std::string(item.Text("memory").value_or("")),
                            item.Integer("bytes").value_or(0)});
  }
  for (const nlohmann::json& kernel : root.List("order")) {
    saved.order.push_back(root.AsIndex("order", kernel));
  }
  for (int i = 0; status.ok() && i < root.List("tensors").size(); ++i) {
    saved.tensors.push_back(ReadTensor(root.Item("tensors", i)));
  }
  ABSL_RETURN_IF_ERROR(status);
  return saved;
}

absl::StatusOr<std::vector<const SavedPlan::Tensor*>> SavedPlan::Match(
    std::span<const GraphTensor> wanted) const {
  absl::flat_hash_map<std::string_view, const Tensor*> unmatched;
  for (const Tensor& tensor : tensors) {
    if (!unmatched.emplace(tensor.name, &tensor).second) {
      return Mismatch("the plan lists '", tensor.name, "' twice");
    }
  }
  std::vector<const Tensor*> entries;
  for (const GraphTensor& tensor : wanted) {
    const auto found = unmatched.extract(tensor.name);
    if (found.empty()) return Mismatch("the plan lacks '", tensor.name, "'");
    if (found.mapped()->size < tensor.size) {
      return Mismatch("'", tensor.name, "' needs ", tensor.size,
                      " bytes, but has ", found.mapped()->size, " in the plan");
    }
    entries.push_back(found.mapped());
  }
  for (const Tensor& tensor : tensors) {
    if (!unmatched.contains(tensor.name)) continue;
    return Mismatch("the plan lists '", tensor.name,
                    "', which the graph lacks");
  }
  return entries;
}

absl::StatusOr<GraphPlan> SavedPlan::Resolve(const KernelGraph& graph) const {
  ABSL_ASSIGN_OR_RETURN(const auto entries, Match(graph.tensors));
  GraphPlan plan = {.fingerprint = fingerprint.value_or(Fingerprint(graph)),
                    .order = order,
                    .lower_bound_bytes = lower_bound_bytes};
  ABSL_ASSIGN_OR_RETURN(plan.chunks, ResolveChunks(*this, graph));
  absl::flat_hash_map<std::string_view, int> homes;
  for (int t = 0; t < entries.size(); ++t) {
    if (graph.tensors[t].space == TensorSpace::kArena) continue;
    homes.emplace(graph.tensors[t].name, t);
  }
  for (const Tensor* entry : entries) {
    TensorPlace& place = plan.places.emplace_back();
    place.offset = entry->offset;
    if (entry->space == TensorSpace::kArena) {
      place.chunk = entry->chunk;
      continue;
    }
    const auto home = homes.find(entry->within.value_or(entry->name));
    if (home == homes.end() ||
        graph.tensors[home->second].space != entry->space) {
      return Mismatch("'", entry->name, "' cannot be in the space '",
                      SpaceName(entry->space), "'");
    }
    place.within = home->second;
  }
  return plan;
}

absl::StatusOr<GraphPlan> LoadPlan(const KernelGraph& graph,
                                   std::string_view text) {
  ABSL_ASSIGN_OR_RETURN(const SavedPlan saved, SavedPlan::Parse(text));
  if (saved.fingerprint && *saved.fingerprint != Fingerprint(graph)) {
    return Mismatch("the plan was made for another graph");
  }
  ABSL_ASSIGN_OR_RETURN(GraphPlan plan, saved.Resolve(graph));
  ABSL_RETURN_IF_ERROR(VerifyGraphPlan(graph, plan));
  return plan;
}

}  // namespace tensorstow
