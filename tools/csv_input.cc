#include "tensorstow/tools/csv_input.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "tensorstow/base/file.h"
#include "tensorstow/base/size.h"
#include "tensorstow/reuse/plan_file.h"
#include "tensorstow/reuse/problem_csv.h"
#include "tensorstow/reuse/verifier.h"

namespace tensorstow {
namespace {

class CsvInput : public Input {
 public:
  CsvInput(std::string text, Problem problem)
      : text_(std::move(text)), problem_(std::move(problem)) {}

  absl::StatusOr<PlannedArena> Solve(const SolveOptions& options) override {
    ABSL_ASSIGN_OR_RETURN(plan_, tensorstow::Solve(problem_, options));
    return PlannedArena{.problem = &problem_, .plan = &plan_};
  }

  void Describe(Report& report) const override {
    report.rows.emplace_back("buffers", FormatCount(problem_.buffers.size()));
    report.json["buffers"] = problem_.buffers.size();
  }

  absl::StatusOr<std::string> Format(PlanFormat format) const override {
    return format == PlanFormat::kCsv ? AddOffsetsToCsv(text_, plan_.offsets)
                                      : FormatPlanJson(problem_, plan_);
  }

  absl::StatusOr<int64_t> Verify(std::string_view contents,
                                 PlanFormat format) override {
    ABSL_ASSIGN_OR_RETURN(const Plan plan,
                          format == PlanFormat::kCsv
                              ? ParsePlanCsv(problem_, contents)
                              : ParsePlanJson(problem_, contents));
    ABSL_RETURN_IF_ERROR(tensorstow::Verify(problem_, plan));
    return plan.arena_bytes;
  }

 private:
  std::string text_;
  Problem problem_;
  Plan plan_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Input>> OpenCsvInput(
    const InputOptions& options) {
  ABSL_ASSIGN_OR_RETURN(std::string text, ReadFile(options.path));
  auto problem = ParseProblemCsv(text, options.alignment.value_or(1));
  if (!problem.ok()) return InFile(options.path, problem.status());
  problem->capacity = options.capacity;
  return std::make_unique<CsvInput>(std::move(text), *std::move(problem));
}

}  // namespace tensorstow
