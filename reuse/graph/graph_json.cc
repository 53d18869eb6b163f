#include "tensorstow/reuse/graph/graph_json.h"

#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tensorstow/base/size.h"
#include "tensorstow/reuse/graph/alias_keys.h"
#include "tensorstow/reuse/graph/json_fields.h"

namespace tensorstow {
namespace {

using nlohmann::json;
using nlohmann::ordered_json;

constexpr int kVersion = 1;

// The names in one of the file's lists.
class Names {
 public:
  Names(const JsonFields& root, std::string_view list) : list_(list) {
    indices_.reserve(root.List(list).size());
    for (int i = 0; i < root.List(list).size(); ++i) {
      const JsonFields item = root.Item(list, i);
      item.Require({"name"});
      if (!indices_.emplace(item.Text("name").value_or(""), i).second) {
        item.Fail("name", "is used twice");
      }
    }
  }

  int One(const JsonFields& fields, std::string_view key) const {
    const json* value = fields.Find(key);
    return value == nullptr ? -1 : Look(fields, key, *value);
  }

  std::vector<int> All(const JsonFields& fields, std::string_view key) const {
    std::vector<int> indices;
    for (const json& value : fields.List(key)) {
      indices.push_back(Look(fields, key, value));
    }
    return indices;
  }

 private:
  int Look(const JsonFields& fields, std::string_view key,
           const json& value) const {
    const std::string_view name = fields.AsText(key, value);
    const auto found = indices_.find(name);
    if (found != indices_.end()) return found->second;
    fields.Fail(
        key, absl::StrCat("names '", name, "', which is not in '", list_, "'"));
    return -1;
  }

  std::string_view list_;
  absl::flat_hash_map<std::string_view, int> indices_;
};

// A number, or a string such as "512MiB".
std::optional<int64_t> Size(const JsonFields& fields, std::string_view key) {
  const json* value = fields.Find(key);
  if (value == nullptr || !value->is_string()) return fields.Integer(key);
  const absl::StatusOr<int64_t> bytes = ParseSize(*fields.Text(key));
  if (!bytes.ok()) {
    fields.Fail(key, absl::StrCat("is no size: ", bytes.status().message()));
  }
  return bytes.value_or(0);
}

std::string Name(const JsonFields& item) {
  return std::string(item.Text("name").value_or(""));
}

GraphTensor ReadTensor(const JsonFields& item, const Names& tensors,
                       const Names& memories) {
  item.AllowOnly({"name", "size", "space", "from_start", "until_end", "memory",
                  "view_of", "view_offset", "overwrites", "overwrite_offset",
                  "part_of", "part_offset"});
  item.Require({"size"});
  const auto space = SpaceNamed(item.Text("space").value_or("arena"));
  if (!space) item.Fail("space", "must be arena, input, output or constant");
  GraphTensor tensor = {.name = Name(item),
                        .size = Size(item, "size").value_or(0),
                        .space = space.value_or(TensorSpace::kArena),
                        .from_start = item.Flag("from_start"),
                        .until_end = item.Flag("until_end"),
                        .memory = memories.One(item, "memory")};
  for (const AliasKey& key : kAliasKeys) {
    const std::optional<int64_t> offset = Size(item, key.offset);
    if (offset) item.Require({key.name});
    tensor.*key.field = {tensors.One(item, key.name), offset.value_or(0)};
  }
  return tensor;
}

Kernel ReadKernel(const JsonFields& item, const Names& tensors,
                  const Names& kernels) {
  item.AllowOnly({"name", "stream", "inputs", "outputs", "workspaces", "after",
                  "contiguous_inputs", "contiguous_outputs", "guard"});
  const json* stream = item.Find("stream");
  return {.name = Name(item),
          .stream = stream == nullptr ? 0 : item.AsIndex("stream", *stream),
          .inputs = tensors.All(item, "inputs"),
          .outputs = tensors.All(item, "outputs"),
          .workspaces = tensors.All(item, "workspaces"),
          .after = kernels.All(item, "after"),
          .contiguous_inputs = item.Flag("contiguous_inputs"),
          .contiguous_outputs = item.Flag("contiguous_outputs"),
          .guard = Size(item, "guard").value_or(0)};
}

ordered_json TensorJson(const KernelGraph& graph, const GraphTensor& tensor) {
  ordered_json object = {{"name", tensor.name}, {"size", tensor.size}};
  if (tensor.space != TensorSpace::kArena) {
    object["space"] = SpaceName(tensor.space);
  }
  if (tensor.from_start) object["from_start"] = true;
  if (tensor.until_end) object["until_end"] = true;
  if (tensor.memory >= 0) object["memory"] = graph.memories[tensor.memory].name;
  WriteAliases(graph, tensor, object);
  return object;
}

ordered_json KernelJson(const KernelGraph& graph, const Kernel& kernel) {
  ordered_json object = {{"name", kernel.name}, {"stream", kernel.stream}};
  const auto add = [&](const char* key, const std::vector<int>& list,
                       const auto& items) {
    for (const int i : list) object[key].push_back(items[i].name);
  };
  add("inputs", kernel.inputs, graph.tensors);
  add("outputs", kernel.outputs, graph.tensors);
  add("workspaces", kernel.workspaces, graph.tensors);
  add("after", kernel.after, graph.kernels);
  if (kernel.contiguous_inputs) object["contiguous_inputs"] = true;
  if (kernel.contiguous_outputs) object["contiguous_outputs"] = true;
  if (kernel.guard != 0) object["guard"] = kernel.guard;
  return object;
}

ordered_json MemoryJson(const KernelGraph&, const GraphMemory& memory) {
  ordered_json object = {{"name", memory.name}};
  if (memory.capacity) object["capacity"] = *memory.capacity;
  if (memory.max_chunk) object["max_chunk"] = *memory.max_chunk;
  return object;
}

}  // namespace

absl::StatusOr<KernelGraph> ParseGraph(std::string_view text) {
  ABSL_ASSIGN_OR_RETURN(const json document, ParseJson(text));
  absl::Status status;
  const JsonFields root(document, status);
  root.RequireVersion(kVersion);
  root.Require({"tensors", "kernels"});
  root.AllowOnly({"version", "alignment", "padding", "memories",
                  "stream_orders", "tensors", "kernels"});
  const Names memories(root, "memories");
  const Names tensors(root, "tensors");
  const Names kernels(root, "kernels");

  KernelGraph graph;
  graph.alignment = Size(root, "alignment").value_or(graph.alignment);
  graph.padding = Size(root, "padding").value_or(0);
  if (root.Find("memories") != nullptr) graph.memories.clear();
  for (int i = 0; i < root.List("memories").size(); ++i) {
    const JsonFields item = root.Item("memories", i);
    item.AllowOnly({"name", "capacity", "max_chunk"});
    graph.memories.push_back(
        {Name(item), Size(item, "capacity"), Size(item, "max_chunk")});
  }
  for (const json& list : root.List("stream_orders")) {
    std::vector<int>& streams = graph.stream_orders.emplace_back();
    for (const json& stream : root.AsList("stream_orders", list)) {
      streams.push_back(root.AsIndex("stream_orders", stream));
    }
  }
  for (int i = 0; status.ok() && i < root.List("tensors").size(); ++i) {
    graph.tensors.push_back(
        ReadTensor(root.Item("tensors", i), tensors, memories));
  }
  for (int i = 0; status.ok() && i < root.List("kernels").size(); ++i) {
    graph.kernels.push_back(
        ReadKernel(root.Item("kernels", i), tensors, kernels));
  }
  ABSL_RETURN_IF_ERROR(status);
  ABSL_RETURN_IF_ERROR(CheckGraph(graph));
  return graph;
}

std::string FormatGraph(const KernelGraph& graph) {
  const auto lines = [&](const auto& items, auto to_json) {
    return absl::StrJoin(items, ",\n", [&](std::string* out, const auto& item) {
      *out += JsonLine(to_json(graph, item));
    });
  };
  return absl::StrCat(
      "{\"version\":", kVersion, ",\"alignment\":", graph.alignment,
      ",\"padding\":", graph.padding,
      ",\"stream_orders\":", JsonLine(graph.stream_orders),
      ",\n\"memories\":[\n", lines(graph.memories, MemoryJson),
      "\n],\n\"tensors\":[\n", lines(graph.tensors, TensorJson),
      "\n],\n\"kernels\":[\n", lines(graph.kernels, KernelJson), "\n]}\n");
}

}  // namespace tensorstow
