#include "tensorstow/reuse/onnx/onnx_plan.h"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tensorstow/reuse/graph/lifetimes.h"
#include "tensorstow/reuse/graph/plan_csv.h"
#include "tensorstow/reuse/graph/plan_json.h"
#include "tensorstow/reuse/graph/verifier.h"
#include "tensorstow/reuse/onnx/aliasing.h"
#include "tensorstow/reuse/onnx/reorder.h"
#include "tensorstow/reuse/peak.h"

namespace tensorstow {
namespace {

using Reuse = ModelStep::Reuse;

bool Always(Reuse, int, const TensorAlias&) { return true; }

// The requests of kernels that a plan may do better without.
struct Requests {
  bool parts = true;
  bool overwrites_into_outputs = false;
};

KernelGraph GraphOf(const LoweredModel& model, const ModelPlanOptions& options,
                    const std::vector<int>& order, Requests requests) {
  const std::vector<int> steps = StepOrder(model, order);
  KernelGraph graph = ToKernelGraph(model, steps, options.alignment);
  graph.memories[0].capacity = options.capacity;
  if (!options.in_place) return graph;
  AddViews(model, Always, graph);
  const std::vector<int> roots = ViewRoots(model, graph);
  const auto wanted = [&](Reuse reuse, int tensor, const TensorAlias&) {
    if (reuse == Reuse::kParts) return requests.parts;
    return roots[tensor] >= 0 || requests.overwrites_into_outputs;
  };
  AddOverwrites(model, steps, wanted, graph);
  return graph;
}

absl::StatusOr<int64_t> PeakOf(const KernelGraph& graph) {
  ABSL_ASSIGN_OR_RETURN(const GraphProblem lowered, AnalyzeLifetimes(graph));
  ABSL_ASSIGN_OR_RETURN(const Peak peak, FindPeak(lowered.problem));
  return peak.bytes;
}

absl::StatusOr<std::vector<int>> ChooseOrder(const LoweredModel& model,
                                             const ModelPlanOptions& options) {
  if (!options.reorder) return model.order;
  KernelGraph graph =
      ToKernelGraph(model, StepOrder(model, model.order), options.alignment);
  ABSL_RETURN_IF_ERROR(CheckGraph(graph));
  if (options.in_place) AddViews(model, Always, graph);
  return ReorderNodes(model, graph, options.in_place);
}

// A request that the file makes of a kernel must be one that was verified.
absl::Status CheckRequests(
    const KernelGraph& graph,
    const std::vector<const SavedPlan::Tensor*>& entries) {
  for (int t = 0; t < entries.size(); ++t) {
    const GraphTensor& tensor = graph.tensors[t];
    for (const auto& [asked, found] :
         {std::tie(entries[t]->view_of, tensor.view_of),
          std::tie(entries[t]->overwrites, tensor.overwrites),
          std::tie(entries[t]->part_of, tensor.part_of)}) {
      if (!asked.name || (found && asked.offset == found.offset &&
                          *asked.name == graph.tensors[found.tensor].name)) {
        continue;
      }
      return absl::FailedPreconditionError(
          absl::StrCat("'", tensor.name, "' is said to lie in '", *asked.name,
                       "', but it is not there, or that is not safe"));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ModelPlan> PlanModel(const LoweredModel& model,
                                    const ModelPlanOptions& options) {
  const absl::Time start = absl::Now();
  ABSL_ASSIGN_OR_RETURN(const std::vector<int> order,
                        ChooseOrder(model, options));
  // With a time limit, it takes one of `shares` of what is left.
  const auto plan = [&](Requests requests,
                        int shares) -> absl::StatusOr<ModelPlan> {
    ModelPlan result = {.graph = GraphOf(model, options, order, requests),
                        .node_order = order};
    SolveOptions solve = options.solve;
    if (solve.time_limit)
      solve.time_limit = (*solve.time_limit - (absl::Now() - start)) / shares;
    ABSL_ASSIGN_OR_RETURN(result.solution, SolveGraph(result.graph, solve));
    return result;
  };
  // Working inside the caller's output is asked for only if it lowers the
  // bound.
  Requests requests;
  if (options.in_place) {
    ABSL_ASSIGN_OR_RETURN(const int64_t without,
                          PeakOf(GraphOf(model, options, order, requests)));
    requests.overwrites_into_outputs = true;
    ABSL_ASSIGN_OR_RETURN(const int64_t with,
                          PeakOf(GraphOf(model, options, order, requests)));
    requests.overwrites_into_outputs = with < without;
  }
  ABSL_ASSIGN_OR_RETURN(ModelPlan best, plan(requests, 2));
  // Parts never raise the bound, but their rigid shapes may pack worse.
  const Plan& placed = best.solution.placement;
  const bool has_parts = !best.solution.lowered.problem.ties.empty();
  if (!placed.optimal() && (!options.capacity || !best.solution.fit.ok()) &&
      !best.solution.cannot_fit && (has_parts || options.solve.time_limit)) {
    requests.parts = !has_parts;
    ABSL_ASSIGN_OR_RETURN(ModelPlan other, plan(requests, 1));
    if (other.solution.placement.arena_bytes < placed.arena_bytes) return other;
  }
  return best;
}

std::string SaveModelPlan(const ModelPlan& plan) {
  GraphPlan by_nodes = plan.solution.plan;
  by_nodes.order = plan.node_order;
  return SavePlan(plan.graph, by_nodes);
}

absl::StatusOr<int64_t> VerifyModelPlan(const LoweredModel& model,
                                        std::string_view text,
                                        std::optional<int64_t> alignment) {
  ABSL_ASSIGN_OR_RETURN(SavedPlan saved, SavedPlan::Parse(text));
  std::vector<int> nodes(model.order.size());
  std::ranges::iota(nodes, 0);
  std::vector<int> listed = saved.order;
  std::ranges::sort(listed);
  if (listed != nodes) {
    return absl::FailedPreconditionError(
        absl::StrCat("the order must list each of the model's ", nodes.size(),
                     " nodes once"));
  }
  const std::vector<int> steps = StepOrder(model, saved.order);
  KernelGraph graph = ToKernelGraph(
      model, steps, alignment.value_or(saved.alignment.value_or(64)));
  ABSL_RETURN_IF_ERROR(CheckGraph(graph));
  ABSL_ASSIGN_OR_RETURN(const auto entries, saved.Match(graph.tensors));
  // A plan for a range of dimensions computes some constants as it runs.
  for (int t = 0; t < entries.size(); ++t) {
    if (graph.tensors[t].space == TensorSpace::kConstant &&
        model.tensors[t].producer >= 0 &&
        (entries[t]->space == TensorSpace::kArena || entries[t]->within)) {
      graph.tensors[t].space = TensorSpace::kArena;
    }
  }
  saved.order.resize(steps.size());
  std::ranges::iota(saved.order, 0);
  ABSL_ASSIGN_OR_RETURN(const GraphPlan plan, saved.Resolve(graph));
  const auto lies_in = [&](Reuse, int t, const TensorAlias& alias) {
    const TensorPlace& inner = plan.places[t];
    const TensorPlace& outer = plan.places[alias.tensor];
    return inner.within == outer.within && inner.chunk == outer.chunk &&
           inner.offset >= alias.offset &&
           inner.offset - alias.offset == outer.offset;
  };
  AddViews(model, lies_in, graph);
  AddOverwrites(model, steps, lies_in, graph);
  ABSL_RETURN_IF_ERROR(VerifyPlaces(graph, plan));
  ABSL_RETURN_IF_ERROR(CheckRequests(graph, entries));
  return plan.ArenaBytes();
}

absl::StatusOr<int64_t> VerifyModelPlanCsv(const LoweredModel& model,
                                           std::string_view text,
                                           std::optional<int64_t> alignment) {
  ABSL_ASSIGN_OR_RETURN(const PlanTable table, PlanTable::Parse(text));
  // The parts of a Concat depend on the alignment that the plan was made for.
  if (!alignment || (*alignment > 0 && table.alignment() % *alignment == 0))
    alignment = table.alignment();
  // A fault in rows that match says more than that other rows do not.
  absl::Status fault;
  absl::Status mismatch;
  for (const auto& [in_place, reorder] :
       {std::pair(true, true), {true, false}, {false, true}, {false, false}}) {
    const ModelPlanOptions options = {
        .alignment = *alignment, .in_place = in_place, .reorder = reorder};
    ABSL_ASSIGN_OR_RETURN(const auto order, ChooseOrder(model, options));
    for (const Requests requests :
         {Requests{true, false}, {true, true}, {false, false}, {false, true}}) {
      const KernelGraph graph = GraphOf(model, options, order, requests);
      ABSL_ASSIGN_OR_RETURN(const auto lowered, AnalyzeLifetimes(graph));
      const absl::StatusOr<GraphPlan> plan = table.Load(graph, lowered);
      if (plan.ok()) return plan->ArenaBytes();
      (table.Match(lowered).ok() ? fault : mismatch).Update(plan.status());
      if (!in_place) break;
    }
  }
  return fault.ok() ? mismatch : fault;
}

}  // namespace tensorstow
