#include "tensorstow/reuse/onnx/operator_traits.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_split.h"
#include "tensorstow/reuse/onnx/element_type.h"

namespace tensorstow::onnx_import {
namespace {

using Kinds = absl::flat_hash_map<std::string_view, OperatorKind>;

Kinds ListKinds() {
  Kinds kinds;
  const auto add = [&](OperatorKind kind, std::string_view names) {
    for (const std::string_view name : absl::StrSplit(names, ' ')) {
      kinds[name] = kind;
    }
  };
  add(OperatorKind::kReshape, "Flatten Identity Reshape Squeeze Unsqueeze");
  // Not Gelu, FastGelu or QuickGelu: on some CPUs their usual kernels use the
  // output as scratch while they still need the input.
  add(OperatorKind::kMap,
      "Abs Acos Acosh Asin Asinh Atan Atanh BatchNormalization BitwiseNot Cast "
      "CastLike Ceil Celu Clip Cos Cosh Dropout Elu Erf Exp Floor "
      "GroupNormalization HardSigmoid HardSwish InstanceNormalization IsInf "
      "IsNaN LayerNormalization LeakyRelu Log LogSoftmax Mish Neg Not PRelu "
      "RMSNormalization Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin "
      "Sinh Softmax Softplus Softsign Sqrt Swish Tan Tanh ThresholdedRelu "
      "SimplifiedLayerNormalization BiasGelu");
  add(OperatorKind::kBroadcast,
      "Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Div Equal Greater "
      "GreaterOrEqual Less LessOrEqual Max Mean Min Mod Mul Or Pow Sub Sum "
      "Where Xor");
  add(OperatorKind::kRandom,
      "Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform "
      "RandomUniformLike");
  return kinds;
}

bool KeepsOrder(Operation& op) {
  std::vector<int64_t> moved = TransposedAxes(op);
  std::erase_if(moved, [&](int64_t axis) { return op.Dim(0, axis).hi() <= 1; });
  return std::ranges::is_sorted(moved);
}

// Whether the node, with these shapes and attributes, changes no byte.
bool CopiesInput(Operation& op) {
  if (KindOf(op) == OperatorKind::kReshape) return true;
  if (!op.standard) return false;
  const TensorInfo& output = op.outputs[0];
  if (op.type == "Transpose") return KeepsOrder(op);
  if (op.type == "Cast" || op.type == "CastLike") {
    return output.type == op.Input(0).type;
  }
  if (op.type == "Dropout") return true;
  if (op.type == "Expand" || op.type == "Tile") {
    return Product(*output.shape) == Product(op.ShapeOf(0));
  }
  if (op.type != "Slice" || output.shape != op.ShapeOf(0)) return false;
  const auto steps = op.ExactList(4);
  return steps && std::ranges::count(*steps, 1) == steps->size();
}

void DescribeConcat(Operation& op, ModelStep& step) {
  const Shape& shape = *op.outputs[0].shape;
  const int bits = TypeNumbered(op.outputs[0].type).bits;
  const std::optional<int> axis =
      op.Axis(op.Int("axis").value_or(1), shape.size());
  if (!axis || bits % 8 != 0 || Product(std::span(shape).first(*axis)) != 1) {
    return;
  }
  step.reuse = ModelStep::Reuse::kParts;
  Expr offset = 0;
  for (int i = 0; i < op.inputs.size() && offset.exact(); ++i) {
    step.candidates.push_back({step.inputs[i], *offset.exact()});
    offset = offset + Product(op.ShapeOf(i)) * (bits / 8);
  }
}

}  // namespace

std::vector<int64_t> TransposedAxes(Operation& op) {
  std::vector<int64_t> reversed(op.Rank(0));
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return op.Ints("perm").value_or(reversed);
}

OperatorKind KindOf(const Operation& op) {
  static const absl::NoDestructor<Kinds> kKinds(ListKinds());
  const auto found = kKinds->find(op.type);
  if (found == kKinds->end() || !(op.standard || op.microsoft)) {
    return OperatorKind::kOther;
  }
  const bool training = op.type == "Dropout" && op.Has(2) &&
                        op.ExactList(2) != std::vector<int64_t>{0};
  return training ? OperatorKind::kRandom : found->second;
}

void DescribeReuse(Operation& op, ModelStep& step) {
  if (step.outputs.empty() || !op.Has(0) || op.Input(0).is_sequence) return;
  const OperatorKind kind = KindOf(op);
  const bool all_given = step.inputs.size() == op.inputs.size();
  if (kind == OperatorKind::kRandom) return;
  if (CopiesInput(op)) {
    step.reuse = ModelStep::Reuse::kView;
    step.candidates = {{step.inputs[0]}};
  } else if (op.standard && op.type == "Concat" && all_given) {
    DescribeConcat(op, step);
  } else if (kind != OperatorKind::kOther) {
    step.reuse = ModelStep::Reuse::kOverwrite;
    // A Sum of many adds each later input to what it has written so far.
    size_t usable = op.type == "Where" ? 3 : 2;
    if (kind == OperatorKind::kMap || !all_given) usable = 1;
    const TensorInfo& output = op.outputs[0];
    for (int i = 0; i < std::min(usable, op.inputs.size()); ++i) {
      if (TypeNumbered(op.Input(i).type).bits ==
              TypeNumbered(output.type).bits &&
          Product(op.ShapeOf(i)) == Product(*output.shape)) {
        step.candidates.push_back({step.inputs[i]});
      }
    }
  }
}

}  // namespace tensorstow::onnx_import
