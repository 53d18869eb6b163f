#include "tensorstow/tools/graph_input.h"

#include <set>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/base/file.h"
#include "tensorstow/base/size.h"
#include "tensorstow/reuse/graph/graph_json.h"
#include "tensorstow/reuse/graph/lifetimes.h"
#include "tensorstow/reuse/graph/plan_csv.h"
#include "tensorstow/reuse/graph/plan_json.h"
#include "tensorstow/reuse/graph/planner.h"
#include "tensorstow/reuse/graph/schedule.h"
#include "tensorstow/tools/graph_input_common.h"

namespace tensorstow {
namespace {

class GraphInput : public Input {
 public:
  explicit GraphInput(KernelGraph graph) : graph_(std::move(graph)) {}

  absl::StatusOr<PlannedArena> Solve(const SolveOptions& options) override {
    ABSL_ASSIGN_OR_RETURN(solution_, SolveGraph(graph_, options));
    return ArenaOf(solution_);
  }

  void Describe(Report& report) const override {
    if (solution_.plan.chunks.size() > 1 || graph_.memories.size() > 1) {
      for (const PlanChunk& chunk : solution_.plan.chunks) {
        const std::string& memory = graph_.memories[chunk.memory].name;
        report.rows.emplace_back(
            report.json.contains("chunks") ? "" : "chunks",
            absl::StrCat(memory, ": ", FormatSize(chunk.bytes)));
        report.json["chunks"].push_back(
            {{"memory", memory}, {"bytes", chunk.bytes}});
      }
    }
    const GraphTotals totals = Totals(graph_);
    report.rows.emplace_back(
        "without reuse",
        FormatSize(totals.output_bytes + totals.workspace_bytes));
    report.json["kernel_output_bytes"] = totals.output_bytes;
    report.json["workspace_bytes"] = totals.workspace_bytes;
    DescribeGraphPlan(graph_, solution_, report);
    std::set<int> streams;
    for (const Kernel& kernel : graph_.kernels) streams.insert(kernel.stream);
    report.rows.emplace_back("kernels", FormatCount(graph_.kernels.size()));
    report.rows.emplace_back("streams", FormatCount(streams.size()));
    report.json["kernels"] = graph_.kernels.size();
    report.json["streams"] = streams.size();
  }

  PictureOptions Labels() const override {
    return GraphLabels(graph_, solution_);
  }

  absl::StatusOr<std::string> Format(PlanFormat format) const override {
    return format == PlanFormat::kCsv ? SavePlanCsv(graph_, solution_)
                                      : SavePlan(graph_, solution_.plan);
  }

  absl::StatusOr<int64_t> Verify(std::string_view contents,
                                 PlanFormat format) override {
    const absl::StatusOr<GraphPlan> plan = format == PlanFormat::kCsv
                                               ? LoadTable(contents)
                                               : LoadPlan(graph_, contents);
    if (absl::IsResourceExhausted(plan.status())) {
      return absl::FailedPreconditionError(plan.status().message());
    }
    ABSL_RETURN_IF_ERROR(plan.status());
    return plan->ArenaBytes();
  }

 private:
  absl::StatusOr<GraphPlan> LoadTable(std::string_view contents) const {
    ABSL_ASSIGN_OR_RETURN(const PlanTable table, PlanTable::Parse(contents));
    ABSL_ASSIGN_OR_RETURN(const GraphProblem lowered, AnalyzeLifetimes(graph_));
    return table.Load(graph_, lowered);
  }

  KernelGraph graph_;
  GraphSolution solution_;
};

absl::StatusOr<KernelGraph> Prepare(std::string_view text,
                                    const InputOptions& options) {
  ABSL_ASSIGN_OR_RETURN(KernelGraph graph, ParseGraph(text));
  graph.alignment = options.alignment.value_or(graph.alignment);
  if (options.capacity) graph.memories.back().capacity = options.capacity;
  // So that `verify` blames a cycle on the graph, not on the plan.
  ABSL_RETURN_IF_ERROR(KernelSchedule::Create(graph).status());
  return graph;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Input>> OpenGraphInput(
    const InputOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const std::string text, ReadFile(options.path));
  absl::StatusOr<KernelGraph> graph = Prepare(text, options);
  if (!graph.ok()) return InFile(options.path, graph.status());
  return std::make_unique<GraphInput>(*std::move(graph));
}

}  // namespace tensorstow
