#include "tensorstow/reuse/onnx/bindings.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "tensorstow/reuse/onnx/element_type.h"

namespace tensorstow::onnx_import {
namespace {

// Data can become a shape only through a tensor this short.
constexpr int64_t kMaxSymbolicValues = 16;
constexpr size_t kMostFlagsShown = 8;

const onnx::TypeProto::Tensor* TensorType(const onnx::TypeProto* type) {
  if (type != nullptr && type->has_optional_type()) {
    type = &type->optional_type().elem_type();
  }
  return type != nullptr && type->has_tensor_type() ? &type->tensor_type()
                                                    : nullptr;
}

// A flag that can be pasted into a shell.
std::string Flag(std::string_view name, std::string_view value) {
  return absl::StrCat("--dim '", absl::StrReplaceAll(name, {{"'", "'\\''"}}),
                      value, "'");
}

}  // namespace

std::optional<ModelDims::Range> Bindings::Given(std::string_view name) {
  const auto found = dims_.ranges.find(name);
  if (found == dims_.ranges.end()) return std::nullopt;
  used_.insert(found->first);
  return found->second;
}

std::optional<Expr> Bindings::Lookup(std::string_view name) {
  const std::optional<ModelDims::Range> range = Given(name);
  if (!range) return std::nullopt;
  return symbols_.Keyed(absl::StrCat("given ", name), range->lo, range->hi,
                        name);
}

void Bindings::Want(Wanted wanted) {
  if (wanted_names_.insert(wanted.name).second) {
    wanted_.push_back(std::move(wanted));
  }
}

void Bindings::Rewind(size_t mark) {
  for (; wanted_.size() > mark; wanted_.pop_back()) {
    wanted_names_.erase(wanted_.back().name);
  }
}

void Bindings::SettleDim(const std::string& name, int axis,
                         std::string_view symbol, const Provenance& provenance,
                         Expr& dim) {
  const std::string own_name = absl::StrCat(name, "[", axis, "]");
  const bool is_input = provenance.kind == Provenance::kGraphInput;
  const bool unsettled = dim == kUnsettled;
  std::optional<Expr> given = Lookup(own_name);
  if (!given && (unsettled || dim.hi() == kInfinite)) given = Lookup(symbol);
  if (is_input && !symbol.empty()) dimension_names_.emplace_back(symbol);
  if (given) {
    dim = *given;
  } else if (unsettled && provenance.ceiling) {
    const Expr& ceiling = *provenance.ceiling;
    dim = symbols_.Fresh(0, ceiling.hi(), ceiling.cause());
    if (dims_.worst_case || ceiling == 0) return;
    Want({own_name, name, false, true});
  } else if (unsettled && is_input && !symbol.empty()) {
    dim = symbols_.Keyed(absl::StrCat("wanted ", symbol), 0, kInfinite, symbol);
    Want({std::string(symbol), name, true});
  } else if (unsettled || dim.hi() == kInfinite) {
    if (dim.cause().empty()) dim = symbols_.Fresh(0, kInfinite, own_name);
    Want({std::string(dim.cause()), name, is_input});
  }
}

void Bindings::SettleValues(const std::string& name, TensorInfo& info) {
  const std::optional<int64_t> count = info.ValueCount();
  if (!count || *count > kMaxSymbolicValues ||
      !TypeNumbered(info.type).whole()) {
    return;
  }
  const std::optional<ModelDims::Range> given = Given(name);
  const auto fresh = [&] {
    if (given) return symbols_.Fresh(given->lo, given->hi, name);
    if (info.type == kBool) return symbols_.Fresh(0, 1);
    return symbols_.Fresh(-kInfinite, kInfinite, name);
  };
  if (!info.values) {
    std::ranges::generate(info.values.emplace(*count), fresh);
    return;
  }
  for (Number& number : *info.values) {
    const Expr& value = *number.whole();
    const bool nameless = value.hi() == kInfinite && value.cause().empty();
    if (!value.exact() && (given || nameless)) number = fresh();
  }
}

absl::Status Bindings::Settle(const std::string& name,
                              const Provenance& provenance, TensorInfo& info) {
  if (const auto given = dims_.shapes.find(name); given != dims_.shapes.end()) {
    used_.insert(given->first);
    if (info.type == 0 || !info.ExactShape()) {
      info = {.type = given->second.element_type, .shape = Shape()};
      for (const ModelDims::Range& dim : given->second.dims) {
        info.shape->push_back(symbols_.Fresh(dim.lo, dim.hi));
      }
      info.is_sequence = !info.shape->empty() &&
                         provenance.declared != nullptr &&
                         provenance.declared->has_sequence_type();
    }
  }
  const onnx::TypeProto::Tensor* declared = TensorType(provenance.declared);
  if (declared != nullptr && info.type == 0) info.type = declared->elem_type();
  if (declared != nullptr && declared->has_shape() && !info.shape) {
    info.shape.emplace();
    for (const auto& dim : declared->shape().dim()) {
      const bool trusted = provenance.kind != Provenance::kInferred &&
                           dim.has_dim_value() && dim.dim_value() >= 0;
      info.shape->emplace_back(trusted ? dim.dim_value() : kUnsettled);
    }
  }
  const ElementType& type = TypeNumbered(info.type);
  if (type.bits == 0 || !info.shape) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the size of '", name, "' is unknown, since ",
        provenance.kind == Provenance::kUnknownOperator ? "its operator is"
        : type.name == "string"                         ? "a string's is"
                                                        : "its type or rank is",
        "; give its type and largest shape with ",
        Flag(name, absl::StrCat("=", type.bits == 0 ? "TYPE" : type.name,
                                "[N,0..N,...]"))));
  }
  if (info.shape->size() > kMaxRank) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", name, "' has more than ", kMaxRank, " dimensions"));
  }
  for (int axis = 0; axis < info.shape->size(); ++axis) {
    Expr& dim = (*info.shape)[axis];
    if (dim != kUnsettled && dim.hi() < 0) {
      return absl::InvalidArgumentError(absl::StrCat(
          "'", name, "' would have ", dim.hi(), " elements on axis ", axis));
    }
    if (dim.exact().value_or(-1) >= 0) continue;
    std::string_view symbol;
    if (declared != nullptr &&
        declared->shape().dim_size() == info.shape->size()) {
      symbol = declared->shape().dim(axis).dim_param();
    }
    SettleDim(name, axis, symbol == "?" ? "" : symbol, provenance, dim);
  }
  SettleValues(name, info);
  return absl::OkStatus();
}

absl::Status Bindings::CheckComplete() const {
  if (wanted_.empty()) return absl::OkStatus();
  // Those with a worst case go last, since one flag can stand for them all.
  std::vector<Wanted> listed = wanted_;
  const auto with_worst_case = std::ranges::stable_partition(
      listed, [](const Wanted& wanted) { return !wanted.has_worst_case; });
  const size_t needed = listed.size() - with_worst_case.size();
  std::vector<std::string> flags;
  for (size_t i = 0; i < std::min({listed.size(), needed + 1, kMostFlagsShown});
       ++i) {
    flags.push_back(
        Flag(listed[i].name, listed[i].is_dimension ? "=N" : "<=N"));
  }
  std::string worst_case;
  if (!with_worst_case.empty()) {
    worst_case =
        absl::StrCat("; or ", Flag("*", "=max"),
                     " makes room for the most that any data could need in '",
                     with_worst_case[0].tensor, "' and its like");
  }
  if (wanted_.size() > flags.size()) {
    flags.push_back(
        absl::StrCat("and ", wanted_.size() - flags.size(), " more"));
  }
  const Wanted& first = wanted_[0];
  return absl::InvalidArgumentError(absl::StrCat(
      first.is_dimension
          ? absl::StrCat("the dimension '", first.name, "' of the input '",
                         first.tensor, "' is not bound")
          : absl::StrCat("the size of '", first.tensor, "' depends on data"),
      "; give ", absl::StrJoin(flags, " "), worst_case));
}

absl::Status Bindings::CheckAllUsed() const {
  std::vector<std::string_view> unused;
  for (const auto& [name, range] : dims_.ranges) {
    if (!used_.contains(name)) unused.push_back(name);
  }
  for (const auto& [name, shape] : dims_.shapes) {
    if (!used_.contains(name)) unused.push_back(name);
  }
  if (unused.empty()) return absl::OkStatus();
  const std::set<std::string_view> known(dimension_names_.begin(),
                                         dimension_names_.end());
  return absl::InvalidArgumentError(absl::StrCat(
      "no size in the model depends on '", unused[0], "'; its inputs have ",
      known.empty() ? "no named dimensions"
                    : "the dimensions " + absl::StrJoin(known, ", ")));
}

}  // namespace tensorstow::onnx_import
