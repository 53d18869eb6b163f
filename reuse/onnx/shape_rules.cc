#include "tensorstow/reuse/onnx/shape_rules.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <span>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/reuse/onnx/element_type.h"
#include "tensorstow/reuse/onnx/fused_rules.h"
#include "tensorstow/reuse/onnx/inference.h"
#include "tensorstow/reuse/onnx/operator_traits.h"
#include "tensorstow/reuse/onnx/sequence_rules.h"
#include "tensorstow/reuse/onnx/shape_math.h"

// ONNX's own inference checks each node and gives the types. These rules add
// what it cannot do: arithmetic on dimensions that vary, and a few operators.

namespace tensorstow::onnx_import {
namespace {

void SetShape(Operation& op, Shape shape) {
  for (int i = 1; i < op.outputs.size(); ++i) op.outputs[i].shape = shape;
  op.outputs[0].shape = std::move(shape);
}

void Reshape(Operation& op) {
  std::optional<Shape> shape = op.List(1, "shape");
  if (!shape) return;
  const Expr count = Product(op.ShapeOf(0));
  Expr known = 1;
  Expr* rest = nullptr;
  for (int i = 0; i < shape->size(); ++i) {
    Expr& dim = (*shape)[i];
    if (dim == 0 && op.Int("allowzero").value_or(0) == 0) dim = op.Dim(0, i);
    if (dim == -1 && rest == nullptr) {
      rest = &dim;
    } else {
      known = known * dim;
    }
  }
  if (rest != nullptr) *rest = Divide(count, known);
  const Expr result = Product(*shape);
  if (count.exact() && result.exact() && count != result) {
    op.Fail(absl::StrCat(count.hi(), " elements cannot take a shape of ",
                         result.hi()));
  }
  SetShape(op, *std::move(shape));
}

void Flatten(Operation& op) {
  const std::span<const Expr> shape = op.ShapeOf(0);
  const int64_t given = op.Int("axis").value_or(1);
  const size_t axis =
      given == shape.size() ? given : op.Axis(given, shape.size()).value_or(0);
  SetShape(op, {Product(shape.first(axis)), Product(shape.subspan(axis))});
}

void Slice(Operation& op) {
  const auto slices = Slices(op);
  if (!slices) return;
  Shape shape;
  for (const AxisSlice& slice : *slices) shape.push_back(slice.length);
  SetShape(op, std::move(shape));
}

void Concat(Operation& op) {
  Shape shape = op.ShapeOf(0);
  const auto axis = op.Axis(op.Int("axis").value_or(1), shape.size());
  if (!axis) return;
  for (int i = 1; i < op.inputs.size(); ++i) {
    for (int a = 0; a < shape.size(); ++a) {
      if (a == *axis) {
        shape[a] = shape[a] + op.Dim(i, a);
      } else if (op.Dim(i, a).hi() < shape[a].hi() || op.Dim(i, a).exact()) {
        shape[a] = op.Dim(i, a);
      }
    }
  }
  SetShape(op, std::move(shape));
}

void Split(Operation& op) {
  const auto axis = op.Axis(op.Int("axis").value_or(0), op.Rank(0));
  std::optional<Shape> sizes = op.List(1, "split");
  if (!axis || !sizes) return;
  const int64_t count = op.outputs.size();
  if (sizes->empty()) {
    sizes->assign(count, DivideUp(op.Dim(0, *axis), count));
    if (op.opset >= 18) {
      const Expr rest = op.Dim(0, *axis) - sizes->front() * (count - 1);
      sizes->back() = Min(rest, sizes->front());
    }
  }
  for (int i = 0; i < std::min<int64_t>(count, sizes->size()); ++i) {
    Shape shape = op.ShapeOf(0);
    shape[*axis] = (*sizes)[i];
    op.outputs[i].shape = std::move(shape);
  }
}

void Range(Operation& op) {
  const auto start = op.List(0);
  const auto limit = op.List(1);
  const auto step = op.ExactList(2);
  if (!start || !limit || !step || start->size() != 1 || limit->size() != 1 ||
      step->size() != 1 || (*step)[0] == 0) {
    return;
  }
  const Expr reach = ((*limit)[0] - (*start)[0]) * ((*step)[0] > 0 ? 1 : -1);
  SetShape(op, {DivideUp(Max(reach, 0), std::abs((*step)[0]))});
}

void Pad(Operation& op) {
  const auto pads = Pads(op);
  if (!pads) return;
  Shape shape = op.ShapeOf(0);
  for (int i = 0; i < shape.size(); ++i) {
    shape[i] = shape[i] + (*pads)[i] + (*pads)[i + shape.size()];
  }
  SetShape(op, std::move(shape));
}

void Tile(Operation& op) {
  std::optional<Shape> shape = op.List(1);
  if (!shape || shape->size() != op.Rank(0)) return;
  for (int i = 0; i < shape->size(); ++i)
    (*shape)[i] = (*shape)[i] * op.Dim(0, i);
  SetShape(op, *std::move(shape));
}

void Resize(Operation& op) {
  const std::string_view policy = op.Text("keep_aspect_ratio_policy");
  if (op.Ints("axes") || !(policy.empty() || policy == "stretch")) return;
  if (const auto sizes = op.List(3); sizes && sizes->size() == op.Rank(0)) {
    return SetShape(op, *sizes);
  }
  const size_t input = op.type == "Resize" && op.opset > 10 ? 2 : 1;
  const auto scales = op.Has(input) ? op.Input(input).values : std::nullopt;
  if (!scales || scales->size() != op.Rank(0)) return;
  Shape shape = op.ShapeOf(0);
  for (int i = 0; i < shape.size(); ++i) {
    const Number& scale = (*scales)[i];
    if (scale.whole()) {
      shape[i] = shape[i] * *scale.whole();
      continue;
    }
    // Runtimes multiply in single precision, which may round up to a whole.
    const auto scaled = [](int64_t dim, double factor) {
      const double size =
          std::floor(static_cast<float>(dim) * static_cast<float>(factor));
      return std::abs(size) < 0x1p62 && dim != kInfinite
                 ? static_cast<int64_t>(size)
                 : kInfinite;
    };
    const int64_t most = scaled(shape[i].hi(), scale.hi());
    shape[i] = scale.exact()
                   ? op.symbols.Keyed(
                         absl::StrCat("resize", shape[i].Key(), "*",
                                      std::bit_cast<int64_t>(scale.hi())),
                         shape[i].exact() ? most : 0, most, shape[i].cause())
                   : op.symbols.Fresh(0, most, shape[i].cause());
  }
  SetShape(op, std::move(shape));
}

void Convolve(Operation& op) {
  if (op.Ints("output_shape")) return;
  const size_t weights = op.type == "QLinearConv" ? 3 : 1;
  SetShape(op, WindowShape(op, op.ShapeOf(0), op.ShapeOf(weights)));
}

void Pool(Operation& op) { SetShape(op, WindowShape(op, op.ShapeOf(0), {})); }

void MatMul(Operation& op) {
  const size_t right = op.type == "QLinearMatMul" ? 3 : 1;
  SetShape(op, MatMulShape(op, op.ShapeOf(0), op.ShapeOf(right)));
}

void TopK(Operation& op) {
  const auto axis = op.Axis(op.Int("axis").value_or(-1), op.Rank(0));
  const auto k = op.List(1);
  if (!axis || !k || k->size() != 1) return;
  Shape shape = op.ShapeOf(0);
  shape[*axis] =
      (*k)[0].hi() <= shape[*axis].hi() ? (*k)[0] : Min((*k)[0], shape[*axis]);
  SetShape(op, std::move(shape));
}

void NonZero(Operation& op) {
  Expr count = kUnsettled;
  if (op.Input(0).ExactValues()) {
    count = std::ranges::count_if(*op.Input(0).values,
                                  [](const Number& n) { return n.lo() != 0; });
  }
  op.ceiling = Product(op.ShapeOf(0));
  SetShape(op, {std::max(op.Rank(0), 1), count});
}

void Compress(Operation& op) {
  const std::optional<int64_t> given = op.Int("axis");
  Shape shape = given ? op.ShapeOf(0) : Shape{Product(op.ShapeOf(0))};
  const auto axis = op.Axis(given.value_or(0), shape.size());
  if (!axis) return;
  op.ceiling = Min(std::exchange(shape[*axis], kUnsettled), op.Dim(1, 0));
  SetShape(op, std::move(shape));
}

void Unique(Operation& op) {
  const std::optional<int64_t> given = op.Int("axis");
  Shape shape = given ? op.ShapeOf(0) : Shape{Product(op.ShapeOf(0))};
  const auto axis = op.Axis(given.value_or(0), shape.size());
  if (!axis) return;
  op.ceiling = std::exchange(shape[*axis], kUnsettled);
  op.Set(0, op.Input(0).type, std::move(shape));
  op.Set(1, kInt64, {kUnsettled});
  op.Set(2, kInt64, {*op.ceiling});
  op.Set(3, kInt64, {kUnsettled});
}

void NonMaxSuppression(Operation& op) {
  Expr boxes = op.Dim(1, 2);
  if (const auto most = op.List(2); most && most->size() == 1) {
    boxes = Min(boxes, Max((*most)[0], 0));
  }
  op.ceiling = op.Dim(1, 0) * op.Dim(1, 1) * boxes;
  SetShape(op, {kUnsettled, 3});
}

// ONNX reads an absent `onesided` as 0 here, though its default is 1.
void Stft(Operation& op) {
  const auto step = op.List(1);
  const auto given = op.List(3);
  if (!step || !given || step->size() != 1) return;
  const Expr length = given->empty() ? op.Dim(2, 0) : (*given)[0];
  const bool onesided = op.Int("onesided").value_or(1) != 0;
  SetShape(
      op, {op.Dim(0, 0), Divide(op.Dim(0, 1) - length + (*step)[0], (*step)[0]),
           onesided ? Divide(length, 2) + 1 : length, 2});
}

void Dropout(Operation& op) {
  op.Set(1, op.opset < 10 ? op.Input(0).type : kBool, op.ShapeOf(0));
}

void LikeInput(Operation& op) { op.Set(0, op.Input(0).type, op.ShapeOf(0)); }

void Elementwise(Operation& op) {
  Shape shape = op.ShapeOf(0);
  // Before opset 7 only the second input could be stretched.
  for (int i = 1; i < op.inputs.size() && op.opset >= 7; ++i) {
    shape = Broadcast(op, shape, op.ShapeOf(i));
  }
  if (op.type.ends_with("OrEqual")) op.outputs[0].type = kBool;
  SetShape(op, std::move(shape));
}

using Rule = void (*)(Operation&);

Rule FindRule(const Operation& op) {
  static const absl::NoDestructor<absl::flat_hash_map<std::string_view, Rule>>
      kRules({
          {"AveragePool", Pool},
          {"Compress", Compress},
          {"Concat", Concat},
          {"ConstantOfShape",
           [](Operation& o) {
             if (const auto shape = o.List(0)) SetShape(o, *shape);
           }},
          {"Conv", Convolve},
          {"ConvInteger", Convolve},
          {"ConvTranspose", Convolve},
          {"Dropout", Dropout},
          {"Expand",
           [](Operation& o) {
             const auto shape = o.List(1);
             if (shape) SetShape(o, Broadcast(o, o.ShapeOf(0), *shape));
           }},
          {"Flatten", Flatten},
          {"GroupNormalization", LikeInput},
          {"LpPool", Pool},
          {"MatMul", MatMul},
          {"MatMulInteger", MatMul},
          {"MaxPool", Pool},
          {"MeanVarianceNormalization", LikeInput},
          {"NonMaxSuppression", NonMaxSuppression},
          {"NonZero", NonZero},
          {"Pad", Pad},
          {"QLinearConv", Convolve},
          {"QLinearMatMul", MatMul},
          {"Range", Range},
          {"Reshape", Reshape},
          {"Resize", Resize},
          {"STFT", Stft},
          {"Slice", Slice},
          {"Split", Split},
          {"Tile", Tile},
          {"TopK", TopK},
          {"Unique", Unique},
          {"Upsample", Resize},
      });
  if (!op.standard || op.outputs.empty()) return nullptr;
  if (KindOf(op) == OperatorKind::kBroadcast) return Elementwise;
  const auto found = kRules->find(op.type);
  return found == kRules->end() ? nullptr : found->second;
}

bool GrowsWithItsInputs(std::string_view type) {
  constexpr std::string_view kTypes[] = {
      "AffineGrid", "Attention",     "BlackmanWindow", "CenterCropPad",
      "Col2Im",     "DFT",           "DeformConv",     "DepthToSpace",
      "Einsum",     "HammingWindow", "HannWindow",     "MaxUnpool",
      "OneHot",     "Resize",        "SpaceToDepth",   "Upsample"};
  return std::ranges::contains(kTypes, type);
}

}  // namespace

bool InferShapes(Operation& op) {
  if (InferSequence(op)) return true;
  for (const TensorInfo* input : op.inputs) {
    if (input != nullptr && input->is_sequence) return false;
  }
  // ONNX Runtime has a few operators of its own in ONNX's domain too.
  if (!InferFromSchema(op)) return InferFused(op);
  if (!op.error.empty()) return true;
  if (const Rule rule = FindRule(op)) rule(op);
  if (op.error.empty() && op.standard && GrowsWithItsInputs(op.type) &&
      !std::ranges::all_of(op.outputs, &TensorInfo::Settled)) {
    BoundByLargestInputs(op);
  }
  return true;
}

}  // namespace tensorstow::onnx_import
