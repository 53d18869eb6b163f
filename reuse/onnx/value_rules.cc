#include "tensorstow/reuse/onnx/value_rules.h"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "tensorstow/reuse/onnx/arithmetic.h"
#include "tensorstow/reuse/onnx/element_type.h"
#include "tensorstow/reuse/onnx/operator_traits.h"
#include "tensorstow/reuse/onnx/shape_math.h"

namespace tensorstow::onnx_import {
namespace {

using Index = std::vector<int64_t>;
using Value = std::optional<Number>;

Value At(const TensorInfo& tensor, const Index& index) {
  if (!tensor.values || index.size() != tensor.shape->size())
    return std::nullopt;
  int64_t flat = 0;
  for (int axis = 0; axis < index.size(); ++axis) {
    const int64_t dim = (*tensor.shape)[axis].hi();
    if (index[axis] < 0 || index[axis] >= dim) return std::nullopt;
    flat = flat * dim + index[axis];
  }
  return (*tensor.values)[flat];
}

// The element that broadcasting puts at `index`.
Value Stretched(const TensorInfo& tensor, Index index) {
  const Shape& shape = *tensor.shape;
  if (shape.size() > index.size()) return std::nullopt;
  index.erase(index.begin(), index.end() - shape.size());
  for (int axis = 0; axis < index.size(); ++axis) {
    if (shape[axis] == 1) index[axis] = 0;
  }
  return At(tensor, index);
}

Value Flat(const TensorInfo& tensor, size_t position) {
  if (!tensor.values || position >= tensor.values->size()) return std::nullopt;
  return (*tensor.values)[position];
}

// Calls `visit` with each index of a small tensor in turn, until it says false.
bool ForEachIndex(const TensorInfo& tensor,
                  absl::FunctionRef<bool(const Index&)> visit) {
  const std::optional<int64_t> count = tensor.ValueCount();
  if (!count) return false;
  Index index(tensor.shape->size());
  for (int64_t i = 0; i < *count; ++i) {
    if (!visit(index)) return false;
    for (int axis = static_cast<int>(index.size()) - 1; axis >= 0; --axis) {
      if (++index[axis] < (*tensor.shape)[axis].hi()) break;
      index[axis] = 0;
    }
  }
  return true;
}

// Gives the output its values, if `element` knows every one.
void Fill(TensorInfo& output, absl::FunctionRef<Value(Index)> element) {
  const bool whole = TypeNumbered(output.type).whole();
  std::vector<Number> values;
  const bool known = ForEachIndex(output, [&](const Index& index) {
    Value value = element(index);
    if (!value || (whole && !value->whole())) return false;
    values.push_back(*std::move(value));
    return true;
  });
  if (known) output.values = std::move(values);
}

void FillInOrder(Operation& op, absl::FunctionRef<Value(int64_t)> element) {
  int64_t position = 0;
  Fill(op.outputs[0], [&](const Index&) { return element(position++); });
}

Arithmetic MathFor(Operation& op) { return {op.outputs[0].type, op.symbols}; }

void Copy(Operation& op) {
  FillInOrder(op, [&](int64_t i) { return Flat(op.Input(0), i); });
}

void Map(Operation& op) {
  FillInOrder(op, [&](int64_t i) -> Value {
    const Value value = Flat(op.Input(0), i);
    return value ? MathFor(op).Unary(op.type, *value) : value;
  });
}

void Combine(Operation& op) {
  const std::string_view name = op.Int("fmod") == 1 ? "FMod" : op.type;
  Fill(op.outputs[0], [&](const Index& index) -> Value {
    Value value = Stretched(op.Input(0), index);
    for (int i = 1; value && i < op.inputs.size(); ++i) {
      const Value next = Stretched(op.Input(i), index);
      value = next ? MathFor(op).Binary(name, *value, *next) : next;
    }
    return value;
  });
}

void Where(Operation& op) {
  Fill(op.outputs[0], [&](const Index& index) -> Value {
    const Value condition = Stretched(op.Input(0), index);
    const Value a = Stretched(op.Input(1), index);
    const Value b = Stretched(op.Input(2), index);
    if (!condition || !a || !b) return std::nullopt;
    return MathFor(op).Select(*condition, *a, *b);
  });
}

void Clip(Operation& op) {
  FillInOrder(op, [&](int64_t i) {
    Value value = Flat(op.Input(0), i);
    for (const auto& [input, key, function] :
         {std::tuple(1, "min", "Max"), std::tuple(2, "max", "Min")}) {
      const auto limit = op.Has(input) ? op.Input(input) : op.Tensor(key);
      if (!limit || !value) continue;
      const Value bound = Flat(*limit, 0);
      value = bound ? MathFor(op).Binary(function, *value, *bound) : bound;
    }
    return value;
  });
}

void ShapeOf(Operation& op) {
  const int64_t rank = op.Rank(0);
  const int64_t start = op.Int("start").value_or(0);
  const int64_t first =
      std::clamp<int64_t>(start < 0 ? start + rank : start, 0, rank);
  FillInOrder(op, [&](int64_t i) { return op.Dim(0, first + i); });
}

void Gather(Operation& op) {
  const auto axis = op.Axis(op.Int("axis").value_or(0), op.Rank(0));
  if (!axis) return;
  const bool by_element = op.type == "GatherElements";
  Fill(op.outputs[0], [&](Index index) -> Value {
    const int width = by_element ? 1 : op.Rank(1);
    if (*axis + width > index.size()) return std::nullopt;
    const auto first = index.begin() + *axis;
    const Value chosen =
        At(op.Input(1), by_element ? index : Index(first, first + width));
    if (!chosen || !chosen->whole() || !chosen->exact()) return std::nullopt;
    const int64_t position = chosen->whole()->hi();
    index.insert(index.erase(first, first + width),
                 position < 0 ? position + op.Dim(0, *axis).hi() : position);
    return At(op.Input(0), index);
  });
}

void Slice(Operation& op) {
  const auto slices = Slices(op);
  if (!slices) return;
  Fill(op.outputs[0], [&](Index index) -> Value {
    for (int axis = 0; axis < index.size(); ++axis) {
      const AxisSlice& slice = (*slices)[axis];
      const auto position =
          (slice.start + Expr(slice.step) * index[axis]).exact();
      if (!position) return std::nullopt;
      index[axis] = *position;
    }
    return At(op.Input(0), index);
  });
}

void Concat(Operation& op) {
  const auto axis = op.Axis(op.Int("axis").value_or(1), op.Rank(0));
  if (!axis) return;
  Fill(op.outputs[0], [&](Index index) -> Value {
    for (int i = 0; i < op.inputs.size(); ++i) {
      const int64_t extent = op.Dim(i, *axis).hi();
      if (index[*axis] < extent) return At(op.Input(i), index);
      index[*axis] -= extent;
    }
    return std::nullopt;
  });
}

void Split(Operation& op) {
  const auto axis = op.Axis(op.Int("axis").value_or(0), op.Rank(0));
  int64_t start = 0;
  for (TensorInfo& output : op.outputs) {
    if (!axis || !output.ValueCount() || output.shape->size() <= *axis) return;
    Fill(output, [&](Index index) {
      index[*axis] += start;
      return At(op.Input(0), index);
    });
    start += (*output.shape)[*axis].hi();
  }
}

void Transpose(Operation& op) {
  const Index order = TransposedAxes(op);
  Fill(op.outputs[0], [&](const Index& index) -> Value {
    if (order.size() != index.size()) return std::nullopt;
    Index source(index.size());
    for (int axis = 0; axis < index.size(); ++axis) {
      source[op.Axis(order[axis], index.size()).value_or(0)] = index[axis];
    }
    return At(op.Input(0), source);
  });
}

void Tile(Operation& op) {
  Fill(op.outputs[0], [&](Index index) {
    for (int axis = 0; axis < index.size(); ++axis) {
      index[axis] %= std::max<int64_t>(op.Dim(0, axis).hi(), 1);
    }
    return At(op.Input(0), index);
  });
}

void Pad(Operation& op) {
  const auto pads = Pads(op);
  const std::string_view mode = op.Text("mode");
  if (!pads || !op.Input(0).values || !(mode.empty() || mode == "constant"))
    return;
  const auto filler = op.Has(2) ? op.Input(2) : op.Tensor("value");
  Fill(op.outputs[0], [&](Index index) -> Value {
    for (int axis = 0; axis < index.size(); ++axis) {
      const auto position = (index[axis] - (*pads)[axis]).exact();
      if (!position) return std::nullopt;
      index[axis] = *position;
    }
    if (Value inside = At(op.Input(0), index)) return inside;
    return filler ? Flat(*filler, 0) : Number();
  });
}

void ConstantOfShape(Operation& op) {
  const std::optional<TensorInfo> filler = op.Tensor("value");
  FillInOrder(op,
              [&](int64_t) { return filler ? Flat(*filler, 0) : Number(); });
}

void Range(Operation& op) {
  Value next = Flat(op.Input(0), 0);
  const Value step = Flat(op.Input(2), 0);
  if (!step) return;
  FillInOrder(op, [&](int64_t) {
    return std::exchange(next,
                         next ? MathFor(op).Binary("Add", *next, *step) : next);
  });
}

void Reduce(Operation& op) {
  std::string_view name = op.type.substr(std::string_view("Reduce").size());
  if (name == "Prod") name = "Mul";
  const auto axes = op.ExactList(1, "axes");
  const auto count = op.outputs[0].ValueCount();
  if (!axes || !count || !op.Input(0).values) return;
  std::vector<bool> reduced(
      op.Rank(0), axes->empty() && op.Int("noop_with_empty_axes") != 1);
  for (const int64_t axis : *axes) {
    if (const auto found = op.Axis(axis, op.Rank(0))) reduced[*found] = true;
  }
  std::vector<Value> totals(*count);
  if (name == "Mul" || name == "Sum") {
    totals.assign(*count, Expr(name == "Mul" ? 1 : 0));
  }
  const bool known = ForEachIndex(op.Input(0), [&](const Index& index) {
    size_t position = 0;
    for (int axis = 0; axis < index.size(); ++axis) {
      if (!reduced[axis])
        position = position * op.Dim(0, axis).hi() + index[axis];
    }
    if (position >= totals.size()) return false;
    Value& total = totals[position];
    const Value value = At(op.Input(0), index);
    total = total ? MathFor(op).Binary(name, *total, *value) : value;
    return total.has_value();
  });
  if (known) FillInOrder(op, [&](int64_t i) { return totals[i]; });
}

void CumSum(Operation& op) {
  if (op.Rank(0) != 1 || op.Int("reverse") == 1) return;
  Value total = Number();
  FillInOrder(op, [&](int64_t i) {
    const Value before = total;
    const Value value = Flat(op.Input(0), i);
    total =
        value && total ? MathFor(op).Binary("Add", *total, *value) : Value();
    return op.Int("exclusive") == 1 ? before : total;
  });
}

void NonZero(Operation& op) {
  if (!op.Input(0).ExactValues() || op.Rank(0) == 0) return;
  std::vector<Index> found;
  ForEachIndex(op.Input(0), [&](const Index& index) {
    if (At(op.Input(0), index)->lo() != 0) found.push_back(index);
    return true;
  });
  Fill(op.outputs[0],
       [&](const Index& index) { return Expr(found[index[1]][index[0]]); });
}

using Rule = void (*)(Operation&);

Rule FindRule(const Operation& op) {
  static const absl::NoDestructor<absl::flat_hash_map<std::string_view, Rule>>
      kRules({
          {"Clip", Clip},
          {"Concat", Concat},
          {"ConstantOfShape", ConstantOfShape},
          {"CumSum", CumSum},
          {"Expand",
           [](Operation& o) {
             Fill(o.outputs[0],
                  [&](const Index& i) { return Stretched(o.Input(0), i); });
           }},
          {"Gather", Gather},
          {"GatherElements", Gather},
          {"NonZero", NonZero},
          {"Pad", Pad},
          {"Range", Range},
          {"ReduceMax", Reduce},
          {"ReduceMin", Reduce},
          {"ReduceProd", Reduce},
          {"ReduceSum", Reduce},
          {"Shape", ShapeOf},
          {"Size",
           [](Operation& o) {
             FillInOrder(o, [&](int64_t) { return Product(o.ShapeOf(0)); });
           }},
          {"Slice", Slice},
          {"Split", Split},
          {"Tile", Tile},
          {"Transpose", Transpose},
          {"Where", Where},
      });
  if (const auto found = kRules->find(op.type); found != kRules->end()) {
    return found->second;
  }
  switch (KindOf(op)) {
    case OperatorKind::kReshape:
      return Copy;
    case OperatorKind::kMap:
      return Map;
    case OperatorKind::kBroadcast:
      return Combine;
    default:
      return nullptr;
  }
}

}  // namespace

void InferValues(Operation& op) {
  if (!op.standard || op.outputs.empty() || !op.outputs[0].ValueCount()) return;
  if (const Rule rule = FindRule(op)) rule(op);
}

}  // namespace tensorstow::onnx_import
