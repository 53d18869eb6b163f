#include "tensorstow/tools/graph_input_common.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "tensorstow/base/size.h"
#include "tensorstow/reuse/peak.h"

namespace tensorstow {
namespace {

constexpr size_t kTensorsShown = 5;

void DescribePeak(const KernelGraph& graph, const GraphProblem& lowered,
                  Report& report) {
  // The lifetimes alone give the peak, and the claims are many.
  const absl::StatusOr<Peak> peak = FindPeak(
      {.buffers = lowered.problem.buffers, .ties = lowered.problem.ties});
  if (!peak.ok() || peak->buffers.empty()) return;
  const std::vector<Buffer>& buffers = lowered.problem.buffers;
  const int newest = std::ranges::max(peak->buffers, {},
                                      [&](int b) { return buffers[b].lower; });
  const std::string& kernel =
      graph.kernels[lowered.origins[newest].kernel].name;
  report.rows.emplace_back(
      "peak", absl::StrCat(FormatSize(peak->bytes), " at ", kernel));
  report.json["peak_kernel"] = kernel;
  for (size_t i = 0; i < peak->buffers.size(); ++i) {
    const Buffer& buffer = buffers[peak->buffers[i]];
    report.json["peak_tensors"].push_back(
        {{"name", buffer.id}, {"size", buffer.size}});
    if (i >= kTensorsShown) continue;
    report.rows.emplace_back(
        "", absl::StrCat(buffer.id, ": ", FormatSize(buffer.size)));
  }
  if (peak->buffers.size() > kTensorsShown) {
    report.rows.emplace_back(
        "",
        absl::StrCat("and ", FormatCount(peak->buffers.size() - kTensorsShown),
                     " more, which --json lists"));
  }
}

}  // namespace

PlannedArena ArenaOf(const GraphSolution& solution) {
  PlannedArena arena = {.problem = &solution.lowered.problem,
                        .plan = &solution.placement};
  if (!solution.fit.ok() && !solution.lowered.problem.capacity) {
    arena.misfit = solution.fit.message();
    arena.misfit_proved = solution.cannot_fit;
  }
  return arena;
}

void DescribeGraphPlan(const KernelGraph& graph, const GraphSolution& solution,
                       Report& report) {
  // A refusal lists the peak itself.
  if (!report.json.contains("peak"))
    DescribePeak(graph, solution.lowered, report);
  const auto count = [&](TensorAlias GraphTensor::* field) {
    return std::ranges::count_if(graph.tensors, [&](const GraphTensor& tensor) {
      return static_cast<bool>(tensor.*field);
    });
  };
  const int64_t views = report.json["views"] = count(&GraphTensor::view_of);
  const int64_t in_place = report.json["in_place"] =
      count(&GraphTensor::overwrites);
  const int64_t parts = report.json["parts"] = count(&GraphTensor::part_of);
  if (views + in_place + parts == 0) return;
  report.rows.emplace_back(
      "aliases", absl::StrCat("views ", FormatCount(views),
                              ", written in place ", FormatCount(in_place),
                              ", written into a whole ", FormatCount(parts)));
}

PictureOptions GraphLabels(const KernelGraph& graph,
                           const GraphSolution& solution) {
  PictureOptions options = {.time_unit = "step"};
  if (!solution.lowered.problem.claims.empty()) return options;
  for (const Kernel& kernel : graph.kernels)
    options.time_names.push_back(kernel.name);
  return options;
}

}  // namespace tensorstow
