#include "tensorstow/tools/plan_report.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tensorstow/base/size.h"
#include "tensorstow/reuse/peak.h"

namespace tensorstow {
namespace {

constexpr size_t kBuffersShown = 10;

void DescribePeak(const Problem& problem, const Peak& peak, Report& report) {
  nlohmann::ordered_json& json = report.json["peak"];
  json = {{"time", peak.time}, {"live_bytes", peak.bytes}};
  for (size_t i = 0; i < peak.buffers.size(); ++i) {
    const Buffer& buffer = problem.buffers[peak.buffers[i]];
    json["buffers"].push_back(buffer.id);
    if (i >= kBuffersShown) continue;
    report.rows.emplace_back(
        i == 0 ? "live then" : "",
        absl::StrCat(buffer.id, ": ", FormatSize(BytesAt(buffer, peak.time))));
  }
  if (peak.buffers.size() > kBuffersShown) {
    report.rows.emplace_back(
        "",
        absl::StrCat("and ", FormatCount(peak.buffers.size() - kBuffersShown),
                     " more, which --json lists"));
  }
}

absl::Status ExplainRefusal(const PlannedArena& arena, Report& report) {
  if (!arena.misfit.empty()) {
    report.rows.emplace_back(
        arena.misfit_proved ? "does not fit" : "no fit found",
        (arena.misfit_proved ? "proved; " : "the search ran out; ") +
            arena.misfit);
    report.json["proved"] = arena.misfit_proved;
    report.json["reason"] = arena.misfit;
    return absl::OkStatus();
  }
  const int64_t capacity = *arena.problem->capacity;
  const bool proved = arena.plan->lower_bound_bytes > capacity;
  ABSL_ASSIGN_OR_RETURN(const Peak peak, FindPeak(*arena.problem));
  std::string reason =
      "the search ran out, so a plan may exist: give it a "
      "longer --time-limit";
  if (peak.bytes > capacity) {
    reason = absl::StrFormat("proved: %s are live at time %d",
                             FormatSize(peak.bytes), peak.time);
  } else if (proved) {
    reason = absl::StrCat("proved: every plan needs at least ",
                          FormatSize(arena.plan->lower_bound_bytes));
  }
  report.rows.emplace_back(proved ? "does not fit" : "no fit found", reason);
  report.json["proved"] = proved;
  report.json["reason"] = reason;
  if (peak.bytes > capacity) DescribePeak(*arena.problem, peak, report);
  return absl::OkStatus();
}

}  // namespace

std::string FormatGap(int64_t arena_bytes, int64_t lower_bound_bytes) {
  if (arena_bytes == lower_bound_bytes) return "optimal";
  const double percent = 100.0 *
                         static_cast<double>(arena_bytes - lower_bound_bytes) /
                         static_cast<double>(lower_bound_bytes);
  return percent < 0.01 ? "under 0.01% above the bound"
                        : absl::StrFormat("%.2f%% above the bound", percent);
}

bool Fits(const PlannedArena& arena) {
  return arena.misfit.empty() &&
         arena.plan->arena_bytes <= arena.problem->capacity.value_or(INT64_MAX);
}

absl::Status DescribeArena(const PlannedArena& arena, Report& report) {
  const int64_t bytes = arena.plan->arena_bytes;
  const int64_t bound = arena.plan->lower_bound_bytes;
  report.rows.emplace_back(
      "arena", absl::StrCat(FormatSize(bytes), ", ", FormatGap(bytes, bound)));
  report.rows.emplace_back("lower bound", FormatSize(bound));
  if (arena.problem->capacity)
    report.rows.emplace_back("capacity", FormatSize(*arena.problem->capacity));
  report.json["arena_bytes"] = bytes;
  report.json["lower_bound_bytes"] = bound;
  report.json["gap_bytes"] = bytes - bound;
  report.json["optimal"] = arena.plan->optimal();
  report.json["fits"] = Fits(arena);
  return Fits(arena) ? absl::OkStatus() : ExplainRefusal(arena, report);
}

}  // namespace tensorstow
