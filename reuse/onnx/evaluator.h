// Walks a model's nodes, sizing each tensor and writing down each step.

#ifndef TENSORSTOW_REUSE_ONNX_EVALUATOR_H_
#define TENSORSTOW_REUSE_ONNX_EVALUATOR_H_

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "onnx/onnx_pb.h"
#include "tensorstow/reuse/onnx/bindings.h"
#include "tensorstow/reuse/onnx/dims.h"
#include "tensorstow/reuse/onnx/expr.h"
#include "tensorstow/reuse/onnx/lowered_model.h"
#include "tensorstow/reuse/onnx/node_order.h"
#include "tensorstow/reuse/onnx/tensor_info.h"

namespace tensorstow::onnx_import {

using Opsets = google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>;

// The names visible in a graph or in one call of a function.
struct Scope {
  // A scope for a subgraph of one of this one's nodes.
  Scope Inner(int inner_region) const;
  const int* Find(std::string_view name) const;

  const Scope* parent = nullptr;
  const Opsets* opsets = nullptr;
  int depth = 0;
  int region = 0;
  std::string prefix = {};  // For the full names of its tensors.
  // Full names that are chosen already, for a function's results.
  absl::flat_hash_map<std::string_view, std::string> chosen = {};
  absl::flat_hash_map<std::string_view, const onnx::TypeProto*> declared = {};
  absl::flat_hash_map<std::string_view, int> tensors = {};
};

class Evaluator {
 public:
  // Runs a node that has subgraphs, or calls a function.
  using Construct = absl::Status (*)(Evaluator&, const onnx::NodeProto&,
                                     Scope&);
  struct Constructs {
    Construct branch, loop, scan, call;
  };
  struct Mark {
    size_t tensors, steps, wanted, names;
  };

  // `model` and `dims` must outlive this.
  Evaluator(const onnx::ModelProto& model, const ModelDims& dims,
            Constructs constructs);

  absl::StatusOr<LoweredModel> Run() &&;

  // The rest is for the constructs.

  // Defines a subgraph's initializers, runs its nodes and returns its outputs.
  absl::StatusOr<std::vector<int>> RunSubgraph(const onnx::GraphProto& graph,
                                               Scope& scope);
  absl::Status RunNodes(const Nodes& nodes, Scope& scope);

  // One for each of the node's inputs, or -1 where it is left out.
  absl::StatusOr<std::vector<int>> Inputs(const onnx::NodeProto& node,
                                          const Scope& scope) const;
  // The outer tensors that the node's subgraphs read.
  std::vector<int> Captured(const onnx::NodeProto& node,
                            const Scope& scope) const;
  // Returns the new step's index. Inputs of -1 are dropped.
  int AddStep(std::string name, int region, std::vector<int> inputs);
  // Adds an output to a step, and names it in `scope`.
  absl::StatusOr<int> AddOutput(int step, std::string_view name,
                                TensorInfo info, Scope& scope,
                                Provenance provenance = {});
  // Adds a step that gives `tensor` another name in `scope`.
  absl::Status Forward(std::string step_name, int tensor, std::string_view name,
                       Scope& scope);
  // A name for one of the scope's tensors that no other tensor has.
  std::string FullName(std::string_view name, const Scope& scope);

  // For discarding a trial evaluation.
  Mark mark() const;
  void Rewind(const Mark& mark);

  const onnx::FunctionProto* FindFunction(const onnx::NodeProto& node) const;
  int NewRegion() { return ++regions_; }
  const TensorInfo& info(int tensor) const { return infos_[tensor]; }
  LoweredModel& lowered() { return lowered_; }
  Bindings& bindings() { return bindings_; }
  Symbols& symbols() { return symbols_; }

 private:
  absl::Status RunGraph();
  absl::Status Declare(const onnx::GraphProto& graph, Scope& scope);
  absl::Status RunNode(const onnx::NodeProto& node, Scope& scope);
  absl::Status RunOperator(const onnx::NodeProto& node, Scope& scope);
  absl::StatusOr<int> AddTensor(std::string_view name, TensorInfo info,
                                Scope& scope, Provenance provenance = {});

  const onnx::ModelProto& model_;
  Constructs constructs_;
  Symbols symbols_;
  Bindings bindings_;
  LoweredModel lowered_;
  std::deque<TensorInfo> infos_;  // By tensor.
  // By domain, name and overload.
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>,
           const onnx::FunctionProto*>
      functions_;
  absl::flat_hash_map<std::string, int> name_uses_;
  std::vector<std::string> claimed_names_;  // In order, for Rewind.
  int node_ = 0;                            // The top-level one being run.
  int regions_ = 0;
  int64_t nodes_run_ = 0;
};

// An error that names the node.
absl::Status NodeError(const onnx::NodeProto& node, std::string_view cause);

}  // namespace tensorstow::onnx_import

#endif  // TENSORSTOW_REUSE_ONNX_EVALUATOR_H_
