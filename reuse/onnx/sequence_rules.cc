#include "tensorstow/reuse/onnx/sequence_rules.h"

#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "tensorstow/reuse/onnx/element_type.h"

namespace tensorstow::onnx_import {
namespace {

void SetSequence(Operation& op, int type, const Expr& length, Shape item) {
  item.insert(item.begin(), length);
  op.Set(0, type, std::move(item));
  op.outputs[0].is_sequence = true;
}

Shape Bound(Operation& op) {
  if (!op.Input(0).is_sequence) {
    op.Fail("its input is no sequence");
    return {};
  }
  return {op.ShapeOf(0).begin() + 1, op.ShapeOf(0).end()};
}

// Each item may differ from the others, wherever the bound varies.
Shape AnyItem(Operation& op) {
  Shape item = Bound(op);
  for (Expr& dim : item)
    dim = op.symbols.Fresh(dim.lo(), dim.hi(), dim.cause());
  return item;
}

Shape Cover(Operation& op, Shape a, const Shape& b) {
  if (a.size() != b.size()) {
    op.Fail("the items of a sequence must have one rank to be planned");
    return a;
  }
  for (int i = 0; i < a.size(); ++i) a[i] = Either(a[i], b[i], op.symbols);
  return a;
}

void Construct(Operation& op) {
  Shape item = op.ShapeOf(0);
  for (int i = 1; i < op.inputs.size(); ++i)
    item = Cover(op, item, op.ShapeOf(i));
  SetSequence(op, op.Input(0).type, op.inputs.size(), std::move(item));
}

void Insert(Operation& op) {
  const Shape bound = Bound(op);
  const bool never_held = op.Dim(0, 0) == 0 || bound.empty();
  SetSequence(op, op.Input(1).type, op.Dim(0, 0) + 1,
              never_held ? op.ShapeOf(1) : Cover(op, bound, op.ShapeOf(1)));
}

void SplitToSequence(Operation& op) {
  Shape item = op.ShapeOf(0);
  const auto axis = op.Axis(op.Int("axis").value_or(0), item.size());
  if (!axis) return;
  const Expr whole = item[*axis];
  Expr length = whole;
  Expr& part = item[*axis] = 1;
  const auto sizes = op.List(1);
  if (!op.Has(1)) {
    if (op.Int("keepdims") == 0) item.erase(item.begin() + *axis);
  } else if (!sizes || sizes->empty()) {
    if (op.Rank(1) > 0) length = op.Dim(1, 0);
    part = Either(0, whole, op.symbols);
  } else if (op.Rank(1) == 0) {
    length = DivideUp(whole, (*sizes)[0]);
    part = Either((*sizes)[0],
                  Min(whole - (length - 1) * (*sizes)[0], (*sizes)[0]),
                  op.symbols);
  } else {
    length = op.Dim(1, 0);
    part = (*sizes)[0];
    for (const Expr& size : *sizes) part = Either(part, size, op.symbols);
  }
  SetSequence(op, op.Input(0).type, length, std::move(item));
}

void ConcatFromSequence(Operation& op) {
  Shape shape = AnyItem(op);
  const bool stack = op.Int("new_axis").value_or(0) != 0;
  const auto axis =
      op.Axis(op.Int("axis").value_or(0), shape.size() + (stack ? 1 : 0));
  if (!axis) return;
  if (stack) shape.insert(shape.begin() + *axis, 1);
  Expr& joined = shape[*axis];
  const Expr total = joined * op.Dim(0, 0);
  joined = joined.exact()
               ? total
               : op.symbols.Fresh(total.lo(), total.hi(), total.cause());
  op.Set(0, op.Input(0).type, std::move(shape));
}

void Length(Operation& op) {
  op.Set(0, kInt64, {});
  op.outputs[0].values = {{op.Dim(0, 0)}};
}

void Pass(Operation& op) {
  if (op.Has(0)) op.outputs[0] = op.Input(0);
}

using Rule = void (*)(Operation&);

}  // namespace

bool InferSequence(Operation& op) {
  static const absl::NoDestructor<absl::flat_hash_map<std::string_view, Rule>>
      kRules({
          {"ConcatFromSequence", ConcatFromSequence},
          {"Identity", Pass},
          {"Optional", Pass},
          {"OptionalGetElement", Pass},
          {"OptionalHasElement", [](Operation& o) { o.Set(0, kBool, {}); }},
          {"SequenceAt",
           [](Operation& o) { o.Set(0, o.Input(0).type, AnyItem(o)); }},
          {"SequenceConstruct", Construct},
          {"SequenceEmpty",
           [](Operation& o) {
             SetSequence(o, o.Int("dtype").value_or(kFloat32), 0, {});
           }},
          {"SequenceErase",
           [](Operation& o) {
             SetSequence(o, o.Input(0).type, Max(o.Dim(0, 0) - 1, 0), Bound(o));
           }},
          {"SequenceInsert", Insert},
          {"SequenceLength", Length},
          {"SplitToSequence", SplitToSequence},
      });
  const auto found = kRules->find(op.type);
  if (!op.standard || found == kRules->end() || op.outputs.size() != 1) {
    return false;
  }
  found->second(op);
  return true;
}

}  // namespace tensorstow::onnx_import
