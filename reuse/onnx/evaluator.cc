#include "tensorstow/reuse/onnx/evaluator.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/reuse/onnx/element_type.h"
#include "tensorstow/reuse/onnx/operation.h"
#include "tensorstow/reuse/onnx/operator_traits.h"
#include "tensorstow/reuse/onnx/protos.h"
#include "tensorstow/reuse/onnx/shape_rules.h"
#include "tensorstow/reuse/onnx/value_rules.h"

namespace tensorstow::onnx_import {
namespace {

// Nodes count once for each call of their function and each trial of their
// loop.
constexpr int64_t kMaxNodesRun = 1'000'000;
constexpr int kMaxDepth = 32;

bool IsStandard(std::string_view domain) {
  return domain.empty() || domain == "ai.onnx";
}

int OpsetOf(const std::string& domain, const Opsets& opsets) {
  for (const onnx::OperatorSetIdProto& opset : opsets) {
    if (IsStandard(domain) ? IsStandard(opset.domain())
                           : opset.domain() == domain) {
      return std::clamp<int64_t>(opset.version(), 0, INT32_MAX);
    }
  }
  return 0;
}

}  // namespace

absl::Status NodeError(const onnx::NodeProto& node, std::string_view cause) {
  return absl::InvalidArgumentError(
      absl::StrCat("node '", NodeName(node), "' (",
                   IsStandard(node.domain()) ? "" : node.domain() + ".",
                   node.op_type(), "): ", cause));
}

Scope Scope::Inner(int inner_region) const {
  return {.parent = this,
          .opsets = opsets,
          .depth = depth + 1,
          .region = inner_region,
          .prefix = prefix};
}

const int* Scope::Find(std::string_view name) const {
  const auto found = tensors.find(name);
  if (found != tensors.end()) return &found->second;
  return parent == nullptr ? nullptr : parent->Find(name);
}

Evaluator::Evaluator(const onnx::ModelProto& model, const ModelDims& dims,
                     Constructs constructs)
    : model_(model), constructs_(constructs), bindings_(dims, symbols_) {
  for (const onnx::FunctionProto& function : model.functions()) {
    functions_[{function.domain(), function.name(), function.overload()}] =
        &function;
  }
}

absl::StatusOr<LoweredModel> Evaluator::Run() && {
  const absl::Status status = RunGraph();
  // A missing bound may be the cause of a later error.
  ABSL_RETURN_IF_ERROR(bindings_.CheckComplete());
  ABSL_RETURN_IF_ERROR(status);
  ABSL_RETURN_IF_ERROR(bindings_.CheckAllUsed());
  return std::move(lowered_);
}

absl::Status Evaluator::RunGraph() {
  const onnx::GraphProto& graph = model_.graph();
  Scope scope = {.opsets = &model_.opset_import()};
  // The top level keeps its names, whatever a subgraph calls its tensors.
  for (const onnx::NodeProto& node : graph.node()) {
    for (const std::string& name : node.output()) name_uses_[name] = 1;
  }
  ABSL_RETURN_IF_ERROR(Declare(graph, scope));
  for (const onnx::ValueInfoProto& input : graph.input()) {
    if (scope.tensors.contains(input.name())) continue;
    ABSL_ASSIGN_OR_RETURN(const int t,
                          AddTensor(input.name(), {}, scope,
                                    {Provenance::kGraphInput, &input.type()}));
    lowered_.tensors[t].space = TensorSpace::kInput;
  }
  ABSL_ASSIGN_OR_RETURN(lowered_.order, LegalOrder(graph.node()));
  for (const int n : lowered_.order) {
    node_ = n;
    ABSL_RETURN_IF_ERROR(RunNode(graph.node(n), scope));
  }
  for (const onnx::ValueInfoProto& output : graph.output()) {
    const int* t = scope.Find(output.name());
    if (t == nullptr) {
      return absl::InvalidArgumentError(
          absl::StrCat("no node makes the output '", output.name(), "'"));
    }
    ModelTensor& tensor = lowered_.tensors[*t];
    if (tensor.producer >= 0) tensor.space = TensorSpace::kOutput;
  }
  return absl::OkStatus();
}

absl::Status Evaluator::Declare(const onnx::GraphProto& graph, Scope& scope) {
  const auto store = [&](const std::string& name, TensorInfo info) {
    ABSL_ASSIGN_OR_RETURN(const int t, AddTensor(name, std::move(info), scope));
    lowered_.tensors[t].space = TensorSpace::kConstant;
    lowered_.tensors[t].stored = true;
    return absl::OkStatus();
  };
  for (const onnx::TensorProto& tensor : graph.initializer()) {
    ABSL_RETURN_IF_ERROR(store(tensor.name(), ReadTensor(tensor)));
  }
  for (const onnx::SparseTensorProto& tensor : graph.sparse_initializer()) {
    ABSL_RETURN_IF_ERROR(store(tensor.values().name(), ReadTensor(tensor)));
  }
  for (const auto* list : {&graph.value_info(), &graph.output()}) {
    for (const auto& value : *list)
      scope.declared[value.name()] = &value.type();
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<int>> Evaluator::RunSubgraph(
    const onnx::GraphProto& graph, Scope& scope) {
  ABSL_RETURN_IF_ERROR(Declare(graph, scope));
  ABSL_RETURN_IF_ERROR(RunNodes(graph.node(), scope));
  std::vector<int> outputs;
  for (const onnx::ValueInfoProto& output : graph.output()) {
    const int* t = scope.Find(output.name());
    if (t == nullptr || *t < 0) {
      return absl::InvalidArgumentError(
          absl::StrCat("no node makes the output '", output.name(),
                       "' of the subgraph '", graph.name(), "'"));
    }
    outputs.push_back(*t);
  }
  return outputs;
}

absl::Status Evaluator::RunNodes(const Nodes& nodes, Scope& scope) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<int> order, LegalOrder(nodes));
  for (const int n : order) ABSL_RETURN_IF_ERROR(RunNode(nodes[n], scope));
  return absl::OkStatus();
}

absl::Status Evaluator::RunNode(const onnx::NodeProto& node, Scope& scope) {
  if (scope.depth > kMaxDepth) {
    return NodeError(
        node, absl::StrCat("subgraphs and functions nest more than ", kMaxDepth,
                           " deep"));
  }
  if (++nodes_run_ > kMaxNodesRun) {
    return NodeError(node, absl::StrCat("the model unfolds to more than ",
                                        kMaxNodesRun, " nodes"));
  }
  if (IsStandard(node.domain())) {
    if (node.op_type() == "If") return constructs_.branch(*this, node, scope);
    if (node.op_type() == "Loop") return constructs_.loop(*this, node, scope);
    if (node.op_type() == "Scan") return constructs_.scan(*this, node, scope);
  }
  if (FindFunction(node) != nullptr)
    return constructs_.call(*this, node, scope);
  return RunOperator(node, scope);
}

absl::Status Evaluator::RunOperator(const onnx::NodeProto& node, Scope& scope) {
  ABSL_ASSIGN_OR_RETURN(std::vector<int> inputs, Inputs(node, scope));
  Operation op = {.node = node,
                  .type = node.op_type(),
                  .standard = IsStandard(node.domain()),
                  .microsoft = node.domain() == "com.microsoft",
                  .opset = OpsetOf(node.domain(), *scope.opsets),
                  .symbols = symbols_};
  bool constant = true;
  for (const int t : inputs) {
    op.inputs.push_back(t < 0 ? nullptr : &infos_[t]);
    constant &= t < 0 || lowered_.tensors[t].space == TensorSpace::kConstant;
  }
  op.outputs.resize(node.output_size());
  const bool stored = op.standard && op.type == "Constant" &&
                      node.attribute_size() == 1 && node.output_size() == 1;
  if (stored) op.outputs[0] = ReadAttribute(node.attribute(0));
  const bool known = stored || InferShapes(op);
  if (known && op.error.empty()) InferValues(op);
  if (!op.error.empty()) return NodeError(node, op.error);
  if (op.standard && known && (op.type == "Shape" || op.type == "Size")) {
    constant = op.outputs[0].ExactValues();
  }
  constant &= known && KindOf(op) != OperatorKind::kRandom;

  std::ranges::copy(Captured(node, scope), std::back_inserter(inputs));
  const int s = AddStep(scope.prefix + NodeName(node), scope.region, inputs);
  for (int i = 0; i < node.output_size(); ++i) {
    if (node.output(i).empty()) continue;
    const absl::StatusOr<int> t = AddOutput(
        s, node.output(i), op.outputs[i], scope,
        {.kind = known ? Provenance::kInferred : Provenance::kUnknownOperator,
         .ceiling = op.ceiling});
    if (!t.ok()) return NodeError(node, t.status().message());
    op.outputs[i] = infos_[*t];
    if (constant) lowered_.tensors[*t].space = TensorSpace::kConstant;
    lowered_.tensors[*t].stored = stored;
  }
  if (!known || op.outputs.empty() || node.output(0).empty()) {
    return absl::OkStatus();
  }
  ModelStep& step = lowered_.steps[s];
  DescribeReuse(op, step);
  // With as many elements as an input, it has that one's bound too.
  if (step.reuse != ModelStep::Reuse::kParts && !op.outputs[0].ExactShape()) {
    int64_t& size = lowered_.tensors[step.outputs[0]].size;
    for (const TensorAlias& same : step.candidates) {
      size = std::min(size, lowered_.tensors[same.tensor].size);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<int>> Evaluator::Inputs(const onnx::NodeProto& node,
                                                   const Scope& scope) const {
  std::vector<int> inputs;
  for (const std::string& name : node.input()) {
    const int* t = name.empty() ? nullptr : scope.Find(name);
    if (t == nullptr && !name.empty()) {
      return NodeError(node,
                       absl::StrCat("nothing makes its input '", name, "'"));
    }
    inputs.push_back(t == nullptr ? -1 : *t);
  }
  return inputs;
}

std::vector<int> Evaluator::Captured(const onnx::NodeProto& node,
                                     const Scope& scope) const {
  std::vector<int> tensors;
  for (const std::string_view name : Captures(node)) {
    if (const int* t = scope.Find(name)) tensors.push_back(*t);
  }
  return tensors;
}

int Evaluator::AddStep(std::string name, int region, std::vector<int> inputs) {
  std::erase(inputs, -1);
  lowered_.steps.push_back({.name = std::move(name),
                            .node = node_,
                            .region = region,
                            .inputs = std::move(inputs)});
  return lowered_.steps.size() - 1;
}

std::string Evaluator::FullName(std::string_view name, const Scope& scope) {
  if (scope.depth == 0) {
    name_uses_.try_emplace(name, 1);
    return std::string(name);
  }
  if (const auto found = scope.chosen.find(name); found != scope.chosen.end()) {
    return found->second;
  }
  std::string full = absl::StrCat(scope.prefix, name);
  while (true) {
    claimed_names_.push_back(full);
    const int uses = ++name_uses_[full];
    if (uses == 1) return full;
    absl::StrAppend(&full, "#", uses);
  }
}

absl::StatusOr<int> Evaluator::AddTensor(std::string_view name, TensorInfo info,
                                         Scope& scope, Provenance provenance) {
  if (scope.tensors.contains(name)) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", name, "' is defined twice"));
  }
  if (const auto found = scope.declared.find(name);
      found != scope.declared.end() && provenance.declared == nullptr) {
    provenance.declared = found->second;
  }
  ModelTensor tensor = {.name = FullName(name, scope)};
  ABSL_RETURN_IF_ERROR(bindings_.Settle(tensor.name, provenance, info));
  const ElementType& type = TypeNumbered(info.type);
  tensor.element_type = type.name;
  int64_t bits = type.bits;
  for (const Expr& dim : *info.shape) {
    bits = SaturatingMultiply(bits, tensor.shape.emplace_back(dim.hi()));
  }
  tensor.size = SaturatingAdd(bits, 7) / 8;
  if (tensor.size > kMaxGraphBytes && info.ExactShape()) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", tensor.name, "' would take more than 2^58 bytes"));
  }
  scope.tensors[name] = infos_.size();
  lowered_.tensors.push_back(std::move(tensor));
  infos_.push_back(std::move(info));
  return infos_.size() - 1;
}

absl::StatusOr<int> Evaluator::AddOutput(int step, std::string_view name,
                                         TensorInfo info, Scope& scope,
                                         Provenance provenance) {
  if (name.empty()) return -1;
  ABSL_ASSIGN_OR_RETURN(const int t, AddTensor(name, std::move(info), scope,
                                               std::move(provenance)));
  lowered_.tensors[t].producer = step;
  lowered_.steps[step].outputs.push_back(t);
  return t;
}

absl::Status Evaluator::Forward(std::string step_name, int tensor,
                                std::string_view name, Scope& scope) {
  if (name.empty()) return absl::OkStatus();
  const int s = AddStep(std::move(step_name), scope.region, {tensor});
  ABSL_ASSIGN_OR_RETURN(const int t, AddOutput(s, name, infos_[tensor], scope));
  lowered_.steps[s].reuse = ModelStep::Reuse::kView;
  lowered_.steps[s].candidates = {{tensor}};
  if (lowered_.tensors[tensor].space == TensorSpace::kConstant) {
    lowered_.tensors[t].space = TensorSpace::kConstant;
  }
  return absl::OkStatus();
}

Evaluator::Mark Evaluator::mark() const {
  return {infos_.size(), lowered_.steps.size(), bindings_.mark(),
          claimed_names_.size()};
}

void Evaluator::Rewind(const Mark& mark) {
  infos_.resize(mark.tensors);
  lowered_.tensors.resize(mark.tensors);
  lowered_.steps.resize(mark.steps);
  bindings_.Rewind(mark.wanted);
  for (; claimed_names_.size() > mark.names; claimed_names_.pop_back()) {
    --name_uses_[claimed_names_.back()];
  }
}

const onnx::FunctionProto* Evaluator::FindFunction(
    const onnx::NodeProto& node) const {
  const auto found =
      functions_.find({node.domain(), node.op_type(), node.overload()});
  return found == functions_.end() ? nullptr : found->second;
}

}  // namespace tensorstow::onnx_import
