#include "tensorstow/reuse/onnx/fused_rules.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/reuse/onnx/element_type.h"
#include "tensorstow/reuse/onnx/shape_math.h"

namespace tensorstow::onnx_import {
namespace {

int TypeOf(Operation& op, size_t input) { return op.Input(input).type; }

Expr Positive(Operation& op, std::string_view attribute) {
  const int64_t value = op.Int(attribute).value_or(0);
  if (value < 1) op.Fail(absl::StrCat("'", attribute, "' must be positive"));
  return value;
}

Shape WithLast(Operation& op, Expr last) {
  Shape shape = op.ShapeOf(0);
  if (op.Axis(-1, shape.size())) shape.back() = std::move(last);
  return shape;
}

void LikeInput(Operation& op) { op.Set(0, TypeOf(op, 0), op.ShapeOf(0)); }

void LayerNorm(Operation& op) {
  Shape statistics = op.ShapeOf(0);
  if (const auto axis = op.Axis(op.Int("axis").value_or(-1), op.Rank(0))) {
    std::fill(statistics.begin() + *axis, statistics.end(), 1);
  }
  op.Set(0, TypeOf(op, 1), op.ShapeOf(0));
  const int stash = op.Int("stash_type") == kFloat64 ? kFloat64 : kFloat32;
  op.Set(1, stash, statistics);
  op.Set(2, stash, statistics);
}

void SkipLayerNorm(Operation& op) {
  LayerNorm(op);
  op.Set(3, TypeOf(op, 0), op.ShapeOf(0));
}

void EmbedLayerNorm(Operation& op) {
  const Shape shape = {op.Dim(0, 0), op.Dim(0, 1), op.Dim(2, 1)};
  const int type = op.type.starts_with('Q') ? kFloat32 : TypeOf(op, 2);
  op.Set(0, type, shape);
  op.Set(1, kInt32, {op.Dim(0, 0)});
  op.Set(2, type, shape);
}

bool SharesCache(Operation& op) {
  return op.Int("past_present_share_buffer").value_or(0) != 0;
}

void Attention(Operation& op) {
  const bool quantized = op.type == "QAttention";
  const int type = TypeOf(op, quantized ? 2 : 0);
  const size_t past = quantized ? 8 : 4;
  const auto sizes = op.Ints("qkv_hidden_sizes");
  const Expr hidden =
      sizes && sizes->size() == 3 ? (*sizes)[2] : Divide(op.Dim(1, 1), 3);
  op.Set(0, type, {op.Dim(0, 0), op.Dim(0, 1), hidden});
  const Expr heads = Positive(op, "num_heads");
  Expr total = op.Has(past) ? op.Dim(past, 3) : 0;
  if (!SharesCache(op)) total = total + op.Dim(0, 1);
  op.Set(1, type, {2, op.Dim(0, 0), heads, total, Divide(hidden, heads)});
}

// The value of an input that holds one number, if that has a bound.
std::optional<Expr> Length(Operation& op, size_t input) {
  const auto list = op.List(input);
  if (!list || list->size() != 1 || (*list)[0].hi() == kInfinite) return {};
  return (*list)[0];
}

void MultiHeadAttention(Operation& op) {
  const Expr heads = Positive(op, "num_heads");
  const Expr batch = op.Dim(0, 0);
  const Expr key_size =
      op.Rank(0) == 5 ? op.Dim(0, 4) : Divide(op.Dim(0, 2), heads);
  Expr value_size = key_size;
  Expr total = op.Dim(0, 1);
  if (op.Has(1)) total = op.Dim(1, op.Rank(1) == 4 ? 2 : 1);
  if (op.Has(2)) {
    value_size = op.Rank(2) == 4 ? op.Dim(2, 3) : Divide(op.Dim(2, 2), heads);
  }
  if (op.Has(6)) total = op.Has(8) ? op.Dim(6, 2) : total + op.Dim(6, 2);
  op.Set(0, TypeOf(op, 0), {batch, op.Dim(0, 1), heads * value_size});
  op.Set(1, TypeOf(op, 0), {batch, heads, total, key_size});
  op.Set(2, TypeOf(op, 0), {batch, heads, total, value_size});
  // The scores cover only the part of a shared cache that is in use, and have
  // the type that the file declares.
  if (op.Has(8)) {
    const std::optional<Expr> used = Length(op, 8);
    total = used ? *used + op.Dim(0, 1) : Either(0, total, op.symbols);
  }
  op.Set(3, 0, {batch, heads, op.Dim(0, 1), total});
}

void GroupQueryAttention(Operation& op) {
  const Expr heads = Positive(op, "num_heads");
  const Expr cached_heads = Positive(op, "kv_num_heads");
  const Expr head_size =
      Divide(op.Dim(0, 2), op.Has(1) ? heads : heads + cached_heads * 2);
  op.Set(0, TypeOf(op, 0), {op.Dim(0, 0), op.Dim(0, 1), heads * head_size});
  // The cache grows to the total length, unless it has that room already. A
  // total that is data is no more than the cache and the new tokens.
  const Expr past = op.Has(3) ? op.Dim(3, 2) : 0;
  const std::optional<Expr> given = Length(op, 6);
  const Expr total =
      given ? Max(*given, past) : Either(past, past + op.Dim(0, 1), op.symbols);
  for (const size_t output : {1, 2}) {
    const size_t cache = output + 2;
    op.Set(output, TypeOf(op, op.Has(cache) ? cache : 0),
           {op.Dim(0, 0), cached_heads, total,
            op.Has(cache) ? op.Dim(cache, 3) : head_size});
  }
  op.Set(3, TypeOf(op, 0),
         {op.Dim(0, 0), heads, op.Dim(0, 1),
          given ? *given : Either(0, total, op.symbols)});
}

void FusedMatMul(Operation& op) {
  const auto operand = [&](size_t input, std::string_view letter) {
    Shape shape = op.ShapeOf(input);
    if (shape.size() < 2) return shape;
    if (op.Int(absl::StrCat("transBatch", letter)).value_or(0) != 0) {
      std::rotate(shape.begin(), shape.begin() + 1, shape.end() - 1);
    }
    if (op.Int(absl::StrCat("trans", letter)).value_or(0) != 0) {
      std::swap(shape.back(), shape.end()[-2]);
    }
    return shape;
  };
  const int type = TypeOf(op, op.type == "MatMulIntegerToFloat" ? 2 : 0);
  op.Set(0, type, MatMulShape(op, operand(0, "A"), operand(1, "B")));
}

void Gemm(Operation& op) {
  const bool quantized = op.type == "QGemm";
  int type = TypeOf(op, 0);
  if (quantized) type = op.Has(8) ? TypeOf(op, 8) : kFloat32;
  op.Set(
      0, type,
      {op.Dim(0, op.Int("transA").value_or(0) != 0 ? 1 : 0),
       op.Dim(quantized ? 3 : 1, op.Int("transB").value_or(0) != 0 ? 0 : 1)});
}

// Runs `rule` on the input with its channels first, and puts them back.
template <typename Rule>
void ChannelsFirst(Operation& op, bool channels_last, Rule rule) {
  Shape shape = op.ShapeOf(0);
  if (shape.size() < 3) return op.Fail("its input has no spatial axis");
  if (channels_last)
    std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
  shape = rule(shape);
  if (channels_last && shape.size() >= 3) {
    std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  }
  op.Set(0, TypeOf(op, 0), std::move(shape));
}

bool ChannelsLast(Operation& op) {
  return op.type.starts_with("Nhwc") ||
         op.Int("channels_last").value_or(0) != 0;
}

void Convolve(Operation& op) {
  Shape kernel = op.ShapeOf(op.type == "QLinearConv" ? 3 : 1);
  if (op.type == "NhwcConv" && kernel.size() >= 3) {
    std::rotate(kernel.begin() + 1, kernel.end() - 1, kernel.end());
  }
  ChannelsFirst(op, ChannelsLast(op), [&](const Shape& shape) {
    return WindowShape(op, shape, kernel);
  });
}

void Pool(Operation& op) {
  ChannelsFirst(op, ChannelsLast(op), [&](Shape shape) {
    if (op.type != "QLinearGlobalAveragePool")
      return WindowShape(op, shape, {});
    std::fill(shape.begin() + 2, shape.end(), 1);
    return shape;
  });
}

void QuantizedBinary(Operation& op) {
  op.Set(0, TypeOf(op, 0), Broadcast(op, op.ShapeOf(0), op.ShapeOf(3)));
}

void QuantizedConcat(Operation& op) {
  Shape shape = op.ShapeOf(2);
  const auto axis = op.Axis(op.Int("axis").value_or(0), shape.size());
  for (size_t i = 5; axis && i < op.inputs.size(); i += 3) {
    shape[*axis] = shape[*axis] + op.Dim(i, *axis);
  }
  op.Set(0, TypeOf(op, 1), std::move(shape));
}

void QuantizedLstm(Operation& op) {
  const Expr directions = op.Text("direction") == "bidirectional" ? 2 : 1;
  const Shape state = {directions, op.Dim(0, 1), Positive(op, "hidden_size")};
  op.Set(0, TypeOf(op, 0), {op.Dim(0, 0), state[0], state[1], state[2]});
  op.Set(1, TypeOf(op, 0), state);
  op.Set(2, TypeOf(op, 0), state);
}

void GatherBlockQuantized(Operation& op) {
  Shape shape = op.ShapeOf(0);
  const auto axis = op.Axis(op.Int("gather_axis").value_or(0), shape.size());
  if (!axis) return;
  if (TypeOf(op, 0) == kUint8) {
    shape.back() = shape.back() * Divide(8, op.Int("bits").value_or(4));
  }
  shape.insert(shape.erase(shape.begin() + *axis), op.ShapeOf(1).begin(),
               op.ShapeOf(1).end());
  op.Set(0, TypeOf(op, 2), std::move(shape));
}

void PackedMatMul(Operation& op) {
  // Only MatMulBnb4 has the attribute, whose default is 1.
  const char* columns = op.Int("transB") == 0 ? "K" : "N";
  op.Set(0, TypeOf(op, 0), WithLast(op, Positive(op, columns)));
}

using Rule = void (*)(Operation&);

}  // namespace

bool InferFused(Operation& op) {
  static const absl::NoDestructor<absl::flat_hash_map<std::string_view, Rule>>
      kRules({
          {"Attention", Attention},
          {"BiasAdd", LikeInput},
          {"BiasGelu", LikeInput},
          {"BiasSoftmax", LikeInput},
          {"BiasSplitGelu",
           [](Operation& o) {
             o.Set(0, TypeOf(o, 0), WithLast(o, Divide(o.Dim(0, -1), 2)));
           }},
          {"DequantizeLinear",
           [](Operation& o) { o.Set(0, TypeOf(o, 1), o.ShapeOf(0)); }},
          {"DynamicQuantizeLSTM", QuantizedLstm},
          {"DynamicQuantizeMatMul", FusedMatMul},
          {"EmbedLayerNormalization", EmbedLayerNorm},
          {"FastGelu", LikeInput},
          {"FusedConv", Convolve},
          {"FusedGemm", Gemm},
          {"FusedMatMul", FusedMatMul},
          {"GatherBlockQuantized", GatherBlockQuantized},
          {"Gelu", LikeInput},
          {"GemmFastGelu", FusedMatMul},
          {"GroupNorm", LikeInput},
          {"GroupQueryAttention", GroupQueryAttention},
          {"LayerNormalization", LayerNorm},
          {"MatMulBnb4", PackedMatMul},
          {"MatMulIntegerToFloat", FusedMatMul},
          {"MatMulNBits", PackedMatMul},
          {"MoE", LikeInput},
          {"MultiHeadAttention", MultiHeadAttention},
          {"NhwcConv", Convolve},
          {"NhwcMaxPool", Pool},
          {"QAttention", Attention},
          {"QEmbedLayerNormalization", EmbedLayerNorm},
          {"QGemm", Gemm},
          {"QLinearAdd", QuantizedBinary},
          {"QLinearAveragePool", Pool},
          {"QLinearConcat", QuantizedConcat},
          {"QLinearConv", Convolve},
          {"QLinearGlobalAveragePool", Pool},
          {"QLinearLeakyRelu", LikeInput},
          {"QLinearMul", QuantizedBinary},
          {"QLinearSigmoid", LikeInput},
          {"QLinearSoftmax", LikeInput},
          {"QMoE", LikeInput},
          {"QuantizeLinear",
           [](Operation& o) {
             o.Set(0, o.Has(2) ? TypeOf(o, 2) : kUint8, o.ShapeOf(0));
           }},
          {"QuickGelu", LikeInput},
          {"RotaryEmbedding", LikeInput},
          {"SimplifiedLayerNormalization", LayerNorm},
          {"SkipGroupNorm",
           [](Operation& o) {
             LikeInput(o);
             o.Set(1, TypeOf(o, 0), o.ShapeOf(0));
           }},
          {"SkipLayerNormalization", SkipLayerNorm},
          {"SkipSimplifiedLayerNormalization", SkipLayerNorm},
      });
  const auto found = kRules->find(op.type);
  if (found == kRules->end()) return false;
  if (!op.microsoft && !(op.standard && found->second == LayerNorm))
    return false;
  // ONNX Runtime's shape inference reads these weights with their channels
  // first, though they come last. Only the attribute settles the window.
  if (op.type == "NhwcConv" && !op.Ints("kernel_shape")) return false;
  found->second(op);
  return true;
}

}  // namespace tensorstow::onnx_import
