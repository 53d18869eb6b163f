// The dependencies between the nodes of one ONNX graph.

#ifndef TENSORSTOW_REUSE_ONNX_NODE_ORDER_H_
#define TENSORSTOW_REUSE_ONNX_NODE_ORDER_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "onnx/onnx_pb.h"

namespace tensorstow::onnx_import {

using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

// The names that a node's subgraphs take from outside, perhaps with repeats.
std::vector<std::string_view> Captures(const onnx::NodeProto& node);

// The nodes' own order, or the nearest that has producers first. Fails on a
// cycle, naming its nodes.
absl::StatusOr<std::vector<int>> LegalOrder(const Nodes& nodes);

// Its name, or else its operator and first output.
std::string NodeName(const onnx::NodeProto& node);

}  // namespace tensorstow::onnx_import

#endif  // TENSORSTOW_REUSE_ONNX_NODE_ORDER_H_
