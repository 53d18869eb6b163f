#include "tensorstow/tools/csv_input.h"

#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/base/file.h"
#include "tensorstow/base/lifetime_csv.h"
#include "tensorstow/base/size.h"
#include "tensorstow/reuse/plan_file.h"
#include "tensorstow/reuse/problem_csv.h"
#include "tensorstow/reuse/verifier.h"

namespace tensorstow {
namespace {

// Begins an error about two rows of the table with their lines.
absl::Status WithLines(std::string_view text, const absl::Status& error) {
  const auto rows = ClashingBuffers(error);
  if (!rows) return error;
  ABSL_ASSIGN_OR_RETURN(auto reader, LifetimeCsvReader::Open(text));
  std::vector<int64_t> lines;
  while (reader.Next()) lines.push_back(reader.csv().line());
  return {error.code(),
          absl::StrCat("lines ", lines[rows->first], " and ",
                       lines[rows->second], ": ", error.message())};
}

class CsvInput : public Input {
 public:
  CsvInput(std::string text, Problem problem)
      : text_(std::move(text)), problem_(std::move(problem)) {}

  absl::StatusOr<PlannedArena> Solve(const SolveOptions& options) override {
    absl::StatusOr<Plan> plan = tensorstow::Solve(problem_, options);
    if (!plan.ok()) return WithLines(text_, plan.status());
    plan_ = *std::move(plan);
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
