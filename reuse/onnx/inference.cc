#include "tensorstow/reuse/onnx/inference.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <exception>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "onnx/defs/schema.h"
#include "onnx/defs/shape_inference.h"
#include "tensorstow/reuse/onnx/element_type.h"
#include "tensorstow/reuse/onnx/protos.h"

namespace tensorstow::onnx_import {
namespace {

class Context : public onnx::InferenceContext {
 public:
  // With `largest`, all that varies takes its upper bound.
  Context(const Operation& op, bool largest)
      : op_(op),
        largest_(largest),
        types_(op.inputs.size()),
        data_(op.inputs.size()),
        outputs_(op.outputs.size()) {
    for (int i = 0; i < op.inputs.size(); ++i) {
      if (!op.Has(i)) continue;
      onnx::TypeProto::Tensor& type = *types_[i].mutable_tensor_type();
      type.set_elem_type(op.inputs[i]->type);
      onnx::TensorShapeProto& shape = *type.mutable_shape();
      for (const Expr& dim : *op.inputs[i]->shape) {
        if (dim.exact() || largest) {
          shape.add_dim()->set_dim_value(dim.hi());
          continue;
        }
        const auto found = std::ranges::find(varying_, dim);
        shape.add_dim()->set_dim_param(absl::StrCat(found - varying_.begin()));
        if (found == varying_.end()) varying_.push_back(dim);
      }
    }
  }

  TensorInfo Output(size_t index) const {
    const onnx::TypeProto::Tensor& type = outputs_[index].tensor_type();
    TensorInfo info = {.type = type.elem_type()};
    if (!type.has_shape()) return info;
    info.shape.emplace();
    for (const auto& dim : type.shape().dim()) {
      size_t varying = 0;
      if (absl::SimpleAtoi(dim.dim_param(), &varying) &&
          varying < varying_.size()) {
        info.shape->push_back(varying_[varying]);
      } else {
        info.shape->emplace_back(dim.has_dim_value() ? dim.dim_value()
                                                     : kUnsettled);
      }
    }
    return info;
  }

  const onnx::AttributeProto* getAttribute(
      const std::string& name) const override {
    return FindAttribute(op_.node, name);
  }
  size_t getNumInputs() const override { return types_.size(); }
  const onnx::TypeProto* getInputType(size_t index) const override {
    const onnx::TypeProto& type = types_.at(index);
    return op_.Has(index) ? &type : nullptr;
  }
  const onnx::TensorProto* getInputData(size_t index) const override {
    if (!op_.Has(index)) return nullptr;
    TensorInfo input = *op_.inputs[index];
    // Pad may have 32-bit axes, which its inference does not read.
    if (op_.type == "Pad" && input.type == kInt32) input.type = kInt64;
    if (!(largest_ ? input.values.has_value() : input.ExactValues())) {
      return nullptr;
    }
    // OneHot's inference reads the depth before it checks that there is one.
    if (op_.type == "OneHot" && input.values->empty()) return nullptr;
    if (!data_[index]) data_[index] = WriteTensor(input);
    // Runtimes take a list of one where Range is defined for a scalar.
    if (op_.type == "Range" && input.values->size() == 1)
      data_[index]->clear_dims();
    return &*data_[index];
  }
  size_t getNumOutputs() const override { return outputs_.size(); }
  onnx::TypeProto* getOutputType(size_t index) override {
    return &outputs_.at(index);
  }
  onnx::GraphInferencer* getGraphAttributeInferencer(
      const std::string&) override {
    return nullptr;
  }
  const onnx::SparseTensorProto* getInputSparseData(size_t) const override {
    return nullptr;
  }
  const onnx::TensorShapeProto* getSymbolicInput(size_t) const override {
    return nullptr;
  }

  // The inputs whose values the inference has asked for.
  bool UsedValues(size_t index) const { return data_[index].has_value(); }

 private:
  const Operation& op_;
  bool largest_;
  std::vector<onnx::TypeProto> types_;
  mutable std::vector<std::optional<onnx::TensorProto>> data_;
  std::vector<onnx::TypeProto> outputs_;
  std::vector<Expr> varying_;  // A dim_param is an index into this.
};

const onnx::OpSchema* FindSchema(const Operation& op) {
  return onnx::OpSchemaRegistry::Schema(op.node.op_type(), op.opset,
                                        op.standard ? "" : op.node.domain());
}

// Inferences take these for granted, but Verify passes over variadic inputs,
// and refuses to look at deprecated operators.
bool HasRequiredInputs(const Operation& op, const onnx::OpSchema& schema) {
  const auto& formal = schema.inputs();
  const size_t count = std::max<size_t>(op.inputs.size(), schema.min_input());
  for (size_t i = 0; i < count && !formal.empty(); ++i) {
    const auto option = formal[std::min(i, formal.size() - 1)].GetOption();
    if (option != onnx::OpSchema::Optional && !op.Has(i)) return false;
  }
  return true;
}

// All that the inference saw, and the first of it that has no bound.
struct Signature {
  void Add(const Expr& value) {
    absl::StrAppend(&key, value.Key(), ",");
    if (!value.exact() && value.hi() == kInfinite) unbounded = value;
  }

  std::string key;
  std::optional<Expr> unbounded;
};

}  // namespace

bool InferFromSchema(Operation& op) {
  const onnx::OpSchema* schema = FindSchema(op);
  if (schema == nullptr) return false;
  // GatherND's inference indexes a shape with this, unchecked.
  if (const int64_t batch = op.Int("batch_dims").value_or(0);
      op.type == "GatherND" && (batch < 0 || batch > op.Rank(0))) {
    op.Fail("'batch_dims' is out of range");
    return true;
  }
  try {
    // A deprecated operator, such as Upsample, still runs.
    if (!schema->Deprecated()) schema->Verify(op.node);
    if (!HasRequiredInputs(op, *schema)) {
      op.Fail("it lacks an input");
      return true;
    }
    Context context(op, false);
    schema->GetTypeAndShapeInferenceFunction()(context);
    for (int i = 0; i < op.outputs.size(); ++i)
      op.outputs[i] = context.Output(i);
  } catch (const std::exception& error) {
    op.Fail(error.what());
  }
  return true;
}

void BoundByLargestInputs(Operation& op) {
  Signature signature = {.key = std::string(op.type)};
  for (const auto& attribute : op.node.attribute()) {
    signature.key += attribute.SerializeAsString();
  }
  for (int i = 0; i < op.inputs.size(); ++i) {
    signature.key += ";";
    if (!op.Has(i)) continue;
    for (const Expr& dim : op.ShapeOf(i)) signature.Add(dim);
  }
  Context context(op, true);
  bool inferred = !signature.unbounded;
  try {
    if (inferred) FindSchema(op)->GetTypeAndShapeInferenceFunction()(context);
  } catch (const std::exception&) {
    // The largest inputs need not agree with each other.
    inferred = false;
  }
  for (int i = 0; i < op.inputs.size(); ++i) {
    if (!context.UsedValues(i)) continue;
    for (const Number& number : *op.Input(i).values) {
      if (number.whole()) {
        signature.Add(*number.whole());
      } else if (number.exact()) {
        absl::StrAppend(&signature.key, std::bit_cast<int64_t>(number.hi()),
                        "r");
      } else {
        signature.Add(
            op.symbols.Fresh(0, number.hi() == HUGE_VAL ? kInfinite : 1));
      }
    }
  }
  if (!inferred && !signature.unbounded) return;
  for (int i = 0; i < op.outputs.size(); ++i) {
    const std::optional<Shape> largest = context.Output(i).shape;
    std::optional<Shape>& shape = op.outputs[i].shape;
    if (!shape && largest) shape = Shape(largest->size(), kUnsettled);
    for (int axis = 0; shape && axis < shape->size(); ++axis) {
      Expr& dim = (*shape)[axis];
      if (dim != kUnsettled) continue;
      if (signature.unbounded) {
        dim = op.symbols.Fresh(0, kInfinite, signature.unbounded->cause());
      } else if (largest && axis < largest->size() &&
                 (*largest)[axis].hi() >= 0) {
        dim = op.symbols.Keyed(absl::StrCat(signature.key, ";", i, ";", axis),
                               0, (*largest)[axis].hi());
      }
    }
  }
}

}  // namespace tensorstow::onnx_import
