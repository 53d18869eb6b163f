// Plans the memory of an ONNX model.
//
//   ModelDims dims;
//   ABSL_RETURN_IF_ERROR(dims.Add("seq<=512"));
//   ABSL_ASSIGN_OR_RETURN(LoweredModel model, ImportOnnxFile(path, dims));
//   ABSL_ASSIGN_OR_RETURN(ModelPlan plan, PlanModel(model));
//   // plan.graph and plan.solution.plan make a BoundPlan.

#ifndef TENSORSTOW_REUSE_ONNX_ONNX_PLAN_H_
#define TENSORSTOW_REUSE_ONNX_ONNX_PLAN_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "tensorstow/reuse/graph/graph.h"
#include "tensorstow/reuse/graph/planner.h"
#include "tensorstow/reuse/onnx/lowered_model.h"
#include "tensorstow/reuse/solver.h"

namespace tensorstow {

struct ModelPlanOptions {
  int64_t alignment = 64;
  std::optional<int64_t> capacity = {};
  bool in_place = true;  // Views, overwritten inputs and parts of a Concat.
  bool reorder = true;
  SolveOptions solve = {};
};

struct ModelPlan {
  // Its tensors are the model's, and its kernels the steps in running order.
  // Its aliases are what the plan asks of those kernels.
  KernelGraph graph;
  GraphSolution solution;       // `fit` says whether it is within the capacity.
  std::vector<int> node_order;  // Indices of the top-level nodes.
};

// Returns a verified plan. Its lower bound is for the chosen order and aliases.
// Thread-safe.
absl::StatusOr<ModelPlan> PlanModel(const LoweredModel& model,
                                    const ModelPlanOptions& options = {});

// The plan as JSON, with the nodes' indices as its order.
std::string SaveModelPlan(const ModelPlan& plan);

// Checks a saved plan against the model, and returns its arena's bytes. Tensors
// that share an address are taken as aliases wherever their operator allows it.
// A malformed file is kInvalidArgument, and an unsafe plan kFailedPrecondition.
// The alignment defaults to the plan's own.
absl::StatusOr<int64_t> VerifyModelPlan(const LoweredModel& model,
                                        std::string_view text,
                                        std::optional<int64_t> alignment = {});

// The same for a table from SavePlanCsv. It states no order and no aliases, so
// its rows must be those of a plan that PlanModel makes with some options.
absl::StatusOr<int64_t> VerifyModelPlanCsv(
    const LoweredModel& model, std::string_view text,
    std::optional<int64_t> alignment = {});

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_ONNX_ONNX_PLAN_H_
