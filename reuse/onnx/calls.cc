#include "tensorstow/reuse/onnx/calls.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "onnx/shape_inference/attribute_binder.h"
#include "tensorstow/reuse/onnx/protos.h"

namespace tensorstow::onnx_import {
namespace {

absl::StatusOr<std::vector<int>> RunBranch(Evaluator& evaluator,
                                           const onnx::NodeProto& node,
                                           bool taken, Scope inner) {
  const char* key = taken ? "then_branch" : "else_branch";
  const onnx::AttributeProto* branch = FindAttribute(node, key);
  if (branch == nullptr || branch->g().output_size() != node.output_size()) {
    return NodeError(node,
                     absl::StrCat("it lacks a ", key, " with its outputs"));
  }
  return evaluator.RunSubgraph(branch->g(), inner);
}

TensorInfo EitherTensor(TensorInfo a, const TensorInfo& b, Symbols& symbols) {
  if (a.type != b.type || a.shape->size() != b.shape->size()) return {};
  a.values.reset();
  for (int axis = 0; axis < a.shape->size(); ++axis) {
    (*a.shape)[axis] = Either((*a.shape)[axis], (*b.shape)[axis], symbols);
  }
  return a;
}

onnx::FunctionProto WithAttributes(const onnx::FunctionProto& function,
                                   const onnx::NodeProto& call) {
  onnx::internal::AttributeMap values;
  for (const auto* list : {&function.attribute_proto(), &call.attribute()}) {
    for (const onnx::AttributeProto& value : *list)
      values[value.name()] = &value;
  }
  onnx::FunctionProto bound = function;
  onnx::internal::AttributeBinder(values).VisitFunction(&bound);
  return bound;
}

}  // namespace

absl::Status RunIf(Evaluator& evaluator, const onnx::NodeProto& node,
                   Scope& scope) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<int> inputs,
                        evaluator.Inputs(node, scope));
  if (inputs.size() != 1 || inputs[0] < 0) {
    return NodeError(node, "it needs one condition");
  }
  const std::string name = scope.prefix + NodeName(node);
  std::vector<int> reads = evaluator.Captured(node, scope);
  reads.push_back(inputs[0]);
  evaluator.AddStep(name, scope.region, std::move(reads));

  const TensorInfo& condition = evaluator.info(inputs[0]);
  if (condition.ExactValues() && condition.values->size() == 1) {
    ABSL_ASSIGN_OR_RETURN(
        const std::vector<int> results,
        RunBranch(evaluator, node, condition.values->front().lo() != 0,
                  scope.Inner(scope.region)));
    for (int i = 0; i < results.size(); ++i) {
      ABSL_RETURN_IF_ERROR(
          evaluator.Forward(name + ":end", results[i], node.output(i), scope));
    }
    return absl::OkStatus();
  }
  ABSL_ASSIGN_OR_RETURN(
      const std::vector<int> first,
      RunBranch(evaluator, node, true, scope.Inner(evaluator.NewRegion())));
  const int first_end = evaluator.AddStep(name + ":else", scope.region, first);
  ABSL_ASSIGN_OR_RETURN(
      std::vector<int> second,
      RunBranch(evaluator, node, false, scope.Inner(evaluator.NewRegion())));
  // Either branch's end writes the outputs, so they are live at both.
  for (int i = 0; i < first.size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(
        const int output,
        evaluator.AddOutput(
            first_end, node.output(i),
            EitherTensor(evaluator.info(first[i]), evaluator.info(second[i]),
                         evaluator.symbols()),
            scope));
    second.push_back(output);
  }
  evaluator.AddStep(name + ":end", scope.region, std::move(second));
  return absl::OkStatus();
}

absl::Status RunCall(Evaluator& evaluator, const onnx::NodeProto& node,
                     Scope& scope) {
  const onnx::FunctionProto function =
      WithAttributes(*evaluator.FindFunction(node), node);
  if (node.input_size() > function.input_size() ||
      node.output_size() > function.output_size()) {
    return NodeError(node, "it has more inputs or outputs than its function");
  }
  ABSL_ASSIGN_OR_RETURN(const std::vector<int> inputs,
                        evaluator.Inputs(node, scope));
  const std::string name = scope.prefix + NodeName(node);
  evaluator.AddStep(name, scope.region, inputs);
  Scope inner = {.opsets = &function.opset_import(),
                 .depth = scope.depth + 1,
                 .region = scope.region};
  for (int i = 0; i < function.input_size(); ++i) {
    inner.tensors[function.input(i)] = i < inputs.size() ? inputs[i] : -1;
  }
  for (const onnx::ValueInfoProto& value : function.value_info()) {
    inner.declared[value.name()] = &value.type();
  }
  // A result that is an argument, or is returned twice, needs a step of its
  // own.
  std::vector<bool> direct(node.output_size());
  for (int i = 0; i < node.output_size(); ++i) {
    const std::string& result = function.output(i);
    if (node.output(i).empty() || inner.tensors.contains(result) ||
        inner.chosen.contains(result)) {
      continue;
    }
    direct[i] = true;
    inner.chosen[result] = evaluator.FullName(node.output(i), scope);
    if (inner.prefix.empty()) inner.prefix = inner.chosen[result] + "/";
  }
  ABSL_RETURN_IF_ERROR(evaluator.RunNodes(function.node(), inner));
  for (int i = 0; i < node.output_size(); ++i) {
    if (node.output(i).empty()) continue;
    const int* result = inner.Find(function.output(i));
    if (result == nullptr || *result < 0) {
      return NodeError(node, absl::StrCat("its function never makes '",
                                          function.output(i), "'"));
    }
    if (!direct[i]) {
      ABSL_RETURN_IF_ERROR(
          evaluator.Forward(name + ":end", *result, node.output(i), scope));
    } else if (!scope.tensors.emplace(node.output(i), *result).second) {
      return NodeError(node,
                       absl::StrCat("'", node.output(i), "' is defined twice"));
    }
  }
  return absl::OkStatus();
}

}  // namespace tensorstow::onnx_import
