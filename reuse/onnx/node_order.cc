#include "tensorstow/reuse/onnx/node_order.h"

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/reuse/graph/topological_order.h"

namespace tensorstow::onnx_import {
namespace {

std::vector<std::string_view> Reads(const onnx::NodeProto& node) {
  std::vector<std::string_view> names = Captures(node);
  names.append_range(node.input());
  return names;
}

}  // namespace

std::vector<std::string_view> Captures(const onnx::NodeProto& node) {
  std::vector<std::string_view> names;
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (!attribute.has_g()) continue;
    const onnx::GraphProto& graph = attribute.g();
    absl::flat_hash_set<std::string_view> seen = {""};
    for (const auto& input : graph.input()) seen.insert(input.name());
    for (const auto& tensor : graph.initializer()) seen.insert(tensor.name());
    for (const auto& tensor : graph.sparse_initializer()) {
      seen.insert(tensor.values().name());
    }
    for (const onnx::NodeProto& inner : graph.node()) {
      seen.insert(inner.output().begin(), inner.output().end());
    }
    const auto read = [&](std::string_view name) {
      if (seen.insert(name).second) names.push_back(name);
    };
    for (const onnx::NodeProto& inner : graph.node()) {
      for (const std::string_view name : Reads(inner)) read(name);
    }
    for (const auto& output : graph.output()) read(output.name());
  }
  return names;
}

absl::StatusOr<std::vector<int>> LegalOrder(const Nodes& nodes) {
  absl::flat_hash_map<std::string_view, int> producers(nodes.size());
  for (int n = 0; n < nodes.size(); ++n) {
    for (const std::string& name : nodes[n].output())
      producers.emplace(name, n);
  }
  producers.erase("");
  WaitLists waits_for(nodes.size());
  for (int n = 0; n < nodes.size(); ++n) {
    for (const std::string_view name : Reads(nodes[n])) {
      const auto found = producers.find(name);
      if (found != producers.end()) waits_for[n].push_back(found->second);
    }
  }
  return TopologicalOrder(waits_for, [&](int n) { return NodeName(nodes[n]); });
}

std::string NodeName(const onnx::NodeProto& node) {
  if (!node.name().empty()) return node.name();
  return absl::StrCat(node.op_type(), ":",
                      node.output().empty() ? "" : node.output(0));
}

}  // namespace tensorstow::onnx_import
