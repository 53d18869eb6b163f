#include "tensorstow/reuse/onnx/loops.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/reuse/onnx/element_type.h"
#include "tensorstow/reuse/onnx/protos.h"

namespace tensorstow::onnx_import {
namespace {

constexpr int kMaxTrials = 64;
constexpr int kMaxWidenings = 16;

// How one dimension of a carried value changes from round to round. Each trial
// of the body either confirms the hypothesis or moves on to a weaker one.
class Growth {
 public:
  explicit Growth(Expr first) : first_(std::move(first)) {}

  // The dimension after `rounds` rounds.
  Expr After(const Expr& rounds, Symbols& symbols) const {
    switch (kind_) {
      case Kind::kFixed:
        return first_;
      case Kind::kStepping: {
        if (step_.exact()) return first_ + step_ * rounds;
        const Expr all = first_ + step_ * rounds;
        return symbols.Fresh(all.lo(), all.hi(), all.cause());
      }
      case Kind::kWithin:
        return symbols.Fresh(range_.lo(), range_.hi(), range_.cause());
      default:
        return symbols.Fresh(0, kInfinite);
    }
  }

  // Returns whether a round that turns `in` into `out` refutes that it is
  // fixed.
  bool StartsToVary(const Expr& in, const Expr& out) {
    if (kind_ != Kind::kFixed || in == out) return false;
    kind_ = Kind::kProbed;
    return true;
  }

  // Returns whether the hypothesis changed. It may be called only once no
  // other dimension starts to vary.
  bool Revise(const Expr& in, const Expr& out, Symbols& symbols) {
    if (kind_ == Kind::kProbed) {
      step_ = out - in;
      range_ = first_;
      const bool steps = out.hi() == kInfinite && step_.hi() < kInfinite;
      kind_ = steps ? Kind::kStepping : Kind::kWithin;
      return true;
    }
    if (kind_ != Kind::kWithin ||
        (out.lo() >= range_.lo() && out.hi() <= range_.hi())) {
      return false;
    }
    range_ = Either(range_, out, symbols);
    if (++widenings_ > kMaxWidenings) kind_ = Kind::kUnbounded;
    return true;
  }

  bool unbounded() const { return kind_ == Kind::kUnbounded; }

 private:
  enum class Kind { kFixed, kProbed, kStepping, kWithin, kUnbounded };

  Kind kind_ = Kind::kFixed;
  Expr first_;
  Expr step_;
  Expr range_;
  int widenings_ = 0;
};

// What Loop and Scan have in common.
class Repetition {
 public:
  struct Layout {
    std::vector<TensorInfo> inputs;  // Of the body, in its first round.
    int first_input = 0;             // The first carried one.
    int first_output = 0;
    int carried = 0;
    Expr round;  // From 0.
  };

  Repetition(Evaluator& evaluator, const onnx::NodeProto& node, Scope& scope,
             Layout layout)
      : evaluator_(evaluator),
        node_(node),
        scope_(scope),
        layout_(std::move(layout)) {}

  absl::Status RunBody() {
    const onnx::AttributeProto* body = FindAttribute(node_, "body");
    const int results =
        body == nullptr ? -1 : body->g().output_size() - layout_.first_output;
    if (results < std::max(layout_.carried, node_.output_size()) ||
        body->g().input_size() != layout_.inputs.size()) {
      return NodeError(node_, "it lacks a body with its inputs and outputs");
    }
    for (int c = 0; c < layout_.carried; ++c) {
      TensorInfo& first = layout_.inputs[layout_.first_input + c];
      first.values.reset();
      growth_.emplace_back(first.shape->begin(), first.shape->end());
    }
    const Evaluator::Mark mark = evaluator_.mark();
    for (int trial = 0; trial < kMaxTrials; ++trial) {
      ABSL_RETURN_IF_ERROR(Try(body->g()));
      ABSL_ASSIGN_OR_RETURN(const bool revised, Revise());
      if (!revised) return absl::OkStatus();
      evaluator_.Rewind(mark);
    }
    return NodeError(node_, "the shapes that it carries do not settle");
  }

  const TensorInfo& Result(int index) const {
    return evaluator_.info(outputs_[index]);
  }

  // `axes` says where each gathered output stacks its rounds.
  absl::Status Finish(const Expr& rounds, const std::vector<int64_t>& axes) {
    std::vector<int> held = evaluator_.Captured(node_, scope_);
    held.append_range(inputs_);
    held.append_range(outputs_);
    ABSL_ASSIGN_OR_RETURN(const auto given, evaluator_.Inputs(node_, scope_));
    // A Scan reads its sequences in every round, and a Loop its limit.
    for (int i = 0; i < given.size(); ++i) {
      const int c = i - layout_.first_input;
      if (c < 0 || c >= layout_.carried) held.push_back(given[i]);
    }
    for (int i = layout_.carried; i < node_.output_size(); ++i) {
      TensorInfo all = Result(layout_.first_output + i);
      all.values.reset();
      const int64_t rank = all.shape->size() + 1;
      const size_t k = i - layout_.carried;
      const int64_t axis = k < axes.size() ? axes[k] : 0;
      if (axis < -rank || axis >= rank) return NodeError(node_, "no such axis");
      all.shape->insert(all.shape->begin() + (axis + rank) % rank, rounds);
      ABSL_ASSIGN_OR_RETURN(const int t,
                            evaluator_.AddOutput(enter_, node_.output(i),
                                                 std::move(all), scope_));
      held.push_back(t);
    }
    const int end = evaluator_.AddStep(Name() + ":end", scope_.region, held);
    for (int c = 0; c < std::min(layout_.carried, node_.output_size()); ++c) {
      TensorInfo last = Carried(c, rounds);
      for (int axis = 0; axis < growth_[c].size(); ++axis) {
        if (!growth_[c][axis].unbounded()) continue;
        (*last.shape)[axis] =
            Either((*Input(c).shape)[axis],
                   (*Result(layout_.first_output + c).shape)[axis],
                   evaluator_.symbols());
      }
      ABSL_RETURN_IF_ERROR(
          evaluator_.AddOutput(end, node_.output(c), std::move(last), scope_)
              .status());
    }
    return absl::OkStatus();
  }

 private:
  std::string Name() const { return scope_.prefix + NodeName(node_); }
  const TensorInfo& Input(int c) const {
    return evaluator_.info(inputs_[layout_.first_input + c]);
  }

  TensorInfo Carried(int c, const Expr& rounds) const {
    TensorInfo info = layout_.inputs[layout_.first_input + c];
    info.shape->clear();
    for (const Growth& growth : growth_[c]) {
      info.shape->push_back(growth.After(rounds, evaluator_.symbols()));
    }
    return info;
  }

  absl::Status Try(const onnx::GraphProto& body) {
    ABSL_ASSIGN_OR_RETURN(const auto given, evaluator_.Inputs(node_, scope_));
    Scope inner = scope_.Inner(evaluator_.NewRegion());
    enter_ = evaluator_.AddStep(Name(), scope_.region, given);
    inputs_.clear();
    for (int i = 0; i < body.input_size(); ++i) {
      const int c = i - layout_.first_input;
      const bool carried = c >= 0 && c < layout_.carried;
      if (body.input(i).name().empty()) {
        return NodeError(node_, "an input of its body has no name");
      }
      ABSL_ASSIGN_OR_RETURN(
          const int t,
          evaluator_.AddOutput(
              enter_, body.input(i).name(),
              carried ? Carried(c, layout_.round) : layout_.inputs[i], inner));
      inputs_.push_back(t);
    }
    ABSL_ASSIGN_OR_RETURN(outputs_, evaluator_.RunSubgraph(body, inner));
    // A result that is a view of an input could be overwritten before it has
    // been copied to its own input.
    for (const int t : outputs_) {
      const int producer = evaluator_.lowered().tensors[t].producer;
      if (producer <= enter_) continue;
      ModelStep& step = evaluator_.lowered().steps[producer];
      if (step.reuse == ModelStep::Reuse::kView)
        step.reuse = ModelStep::Reuse::kOverwrite;
    }
    return absl::OkStatus();
  }

  absl::StatusOr<bool> Revise() {
    bool revised = false;
    for (int c = 0; c < layout_.carried; ++c) {
      const TensorInfo& result = Result(layout_.first_output + c);
      const Shape& in = *Input(c).shape;
      const Shape& out = *result.shape;
      if (result.is_sequence && growth_[c].size() == 1 && out.size() > 1) {
        // A sequence that starts empty takes the shape of its first item.
        for (int a = 1; a < out.size(); ++a) growth_[c].emplace_back(out[a]);
        layout_.inputs[layout_.first_input + c].type = result.type;
        revised = true;
        continue;
      }
      if (in.size() != out.size() || growth_[c].size() != in.size() ||
          result.type != Input(c).type) {
        return NodeError(node_, absl::StrCat("carried value ", c,
                                             " changes its rank or its type"));
      }
      for (int axis = 0; axis < in.size(); ++axis) {
        revised |= growth_[c][axis].StartsToVary(in[axis], out[axis]);
      }
    }
    if (revised) return true;
    for (int c = 0; c < layout_.carried; ++c) {
      const Shape& out = *Result(layout_.first_output + c).shape;
      for (int axis = 0; axis < out.size(); ++axis) {
        revised |= growth_[c][axis].Revise((*Input(c).shape)[axis], out[axis],
                                           evaluator_.symbols());
      }
    }
    return revised;
  }

  Evaluator& evaluator_;
  const onnx::NodeProto& node_;
  Scope& scope_;
  Layout layout_;
  std::vector<std::vector<Growth>> growth_;  // By carried value and axis.
  int enter_ = 0;                            // These are of the latest trial.
  std::vector<int> inputs_;
  std::vector<int> outputs_;
};

std::optional<Expr> Scalar(const TensorInfo& info) {
  if (!info.values || info.values->size() != 1) return std::nullopt;
  return info.values->front().whole();
}

Expr RoundOf(const Expr& rounds, Symbols& symbols) {
  const int64_t most = rounds.hi();
  return symbols.Fresh(
      0, most == kInfinite ? most : std::max<int64_t>(most - 1, 0),
      rounds.cause());
}

std::vector<int64_t> Ints(const onnx::NodeProto& node, std::string_view name) {
  const onnx::AttributeProto* attribute = FindAttribute(node, name);
  if (attribute == nullptr) return {};
  return {attribute->ints().begin(), attribute->ints().end()};
}

}  // namespace

absl::Status RunLoop(Evaluator& evaluator, const onnx::NodeProto& node,
                     Scope& scope) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<int> inputs,
                        evaluator.Inputs(node, scope));
  if (inputs.size() < 2 || node.output().empty() ||
      std::count(inputs.begin() + 2, inputs.end(), -1) > 0) {
    return NodeError(node, "it lacks an input or an output");
  }
  Symbols& symbols = evaluator.symbols();
  const std::string trips =
      absl::StrCat(scope.prefix, node.output(0), ":trips");
  const std::optional<Expr> limit =
      inputs[0] < 0 ? std::nullopt : Scalar(evaluator.info(inputs[0]));
  const auto given = evaluator.bindings().Given(trips);
  const bool limited = !given && limit && limit != kInfinite;
  Expr rounds = symbols.Fresh(given ? given->lo : 0,
                              given ? given->hi : kInfinite, trips);
  if (limited) rounds = Max(*limit, 0);

  Repetition::Layout layout = {.first_input = 2,
                               .first_output = 1,
                               .carried = static_cast<int>(inputs.size()) - 2,
                               .round = RoundOf(rounds, symbols)};
  const auto like = [&](int input) {
    const bool listed = input >= 0 && evaluator.info(input).shape->size() == 1;
    return listed ? Shape{1} : Shape();
  };
  layout.inputs = {
      {.type = kInt64, .shape = like(inputs[0]), .values = {{layout.round}}},
      {.type = kBool, .shape = like(inputs[1]), .values = {{Expr(1)}}}};
  for (int i = 2; i < inputs.size(); ++i) {
    layout.inputs.push_back(evaluator.info(inputs[i]));
  }
  Repetition loop(evaluator, node, scope, std::move(layout));
  ABSL_RETURN_IF_ERROR(loop.RunBody());
  const bool may_stop =
      Scalar(loop.Result(0)) != 1 ||
      (inputs[1] >= 0 && Scalar(evaluator.info(inputs[1])) != 1);
  if (limited && may_stop) rounds = Either(0, rounds, symbols);
  return loop.Finish(rounds, {});
}

absl::Status RunScan(Evaluator& evaluator, const onnx::NodeProto& node,
                     Scope& scope) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<int> inputs,
                        evaluator.Inputs(node, scope));
  const onnx::AttributeProto* scanned = FindAttribute(node, "num_scan_inputs");
  if (scanned == nullptr || scanned->i() < 1 || scanned->i() > inputs.size() ||
      std::ranges::contains(inputs, -1)) {
    return NodeError(node, "it lacks an input, or is from before opset 9");
  }
  Repetition::Layout layout = {
      .carried = static_cast<int>(inputs.size() - scanned->i())};
  const std::vector<int64_t> axes = Ints(node, "scan_input_axes");
  Expr rounds;
  for (int i = 0; i < inputs.size(); ++i) {
    TensorInfo& input = layout.inputs.emplace_back(evaluator.info(inputs[i]));
    if (i < layout.carried) continue;
    const int64_t rank = input.shape->size();
    const size_t k = i - layout.carried;
    const int64_t axis = k < axes.size() ? axes[k] : 0;
    if (axis < -rank || axis >= rank) return NodeError(node, "no such axis");
    const auto dim = input.shape->begin() + (axis + rank) % rank;
    rounds = *dim;
    input.shape->erase(dim);
    input.values.reset();
  }
  layout.round = RoundOf(rounds, evaluator.symbols());
  Repetition scan(evaluator, node, scope, std::move(layout));
  ABSL_RETURN_IF_ERROR(scan.RunBody());
  return scan.Finish(rounds, Ints(node, "scan_output_axes"));
}

}  // namespace tensorstow::onnx_import
