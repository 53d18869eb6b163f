// Settles shapes from the user's dimensions, and lists those still wanted.

#ifndef TENSORSTOW_REUSE_ONNX_BINDINGS_H_
#define TENSORSTOW_REUSE_ONNX_BINDINGS_H_

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "onnx/onnx_pb.h"
#include "tensorstow/reuse/onnx/dims.h"
#include "tensorstow/reuse/onnx/expr.h"
#include "tensorstow/reuse/onnx/tensor_info.h"

namespace tensorstow::onnx_import {

// Where a tensor's shape comes from.
struct Provenance {
  enum Kind { kInferred, kGraphInput, kUnknownOperator };

  Kind kind = kInferred;
  // What the file declares. An exporter may have written down the sizes of one
  // traced run, so its numbers count only where nothing is inferred.
  const onnx::TypeProto* declared = nullptr;
  std::optional<Expr> ceiling = {};  // As in Operation.
};

class Bindings {
 public:
  // Both must outlive this.
  Bindings(const ModelDims& dims, Symbols& symbols)
      : dims_(dims), symbols_(symbols) {}

  // Fills in every dimension, and gives a small integer tensor symbols for its
  // values. A dimension that has no bound is noted, and evaluation can go on.
  // Fails if the type or the rank is unknown.
  absl::Status Settle(const std::string& name, const Provenance& provenance,
                      TensorInfo& info);

  std::optional<ModelDims::Range> Given(std::string_view name);

  // For discarding what a trial evaluation noted.
  size_t mark() const { return wanted_.size(); }
  void Rewind(size_t mark);

  // Fails if a bound is missing, and says which flags would give them all.
  absl::Status CheckComplete() const;
  // Fails if a name that the user gave stands nowhere in the model.
  absl::Status CheckAllUsed() const;

 private:
  struct Wanted {
    std::string name;
    std::string tensor;  // The first whose size needs it.
    bool is_dimension = false;
    bool has_worst_case = false;
  };

  std::optional<Expr> Lookup(std::string_view name);
  void Want(Wanted wanted);
  void SettleDim(const std::string& name, int axis, std::string_view symbol,
                 const Provenance& provenance, Expr& dim);
  void SettleValues(const std::string& name, TensorInfo& info);

  const ModelDims& dims_;
  Symbols& symbols_;
  absl::flat_hash_set<std::string_view> used_;
  std::vector<std::string> dimension_names_;  // Those of the graph's inputs.
  std::vector<Wanted> wanted_;
  absl::flat_hash_set<std::string> wanted_names_;
};

}  // namespace tensorstow::onnx_import

#endif  // TENSORSTOW_REUSE_ONNX_BINDINGS_H_
