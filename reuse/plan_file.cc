#include "tensorstow/reuse/plan_file.h"

#include <algorithm>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "nlohmann/json.hpp"
#include "tensorstow/base/csv.h"
#include "tensorstow/base/lifetime_csv.h"
#include "tensorstow/base/size.h"
#include "tensorstow/reuse/graph/json_fields.h"

namespace tensorstow {
namespace {

constexpr int kVersion = 1;

// Collects offsets that come in any order. A mismatch is kept until the end, so
// that a malformed file is reported as such.
class PlanBuilder {
 public:
  explicit PlanBuilder(const Problem& problem) : problem_(problem) {
    plan_.offsets.resize(problem.buffers.size());
    missing_.reserve(problem.buffers.size());
    for (int i = 0; i < problem.buffers.size(); ++i) {
      missing_.emplace(problem.buffers[i].id, i);
    }
  }

  void Add(std::string_view id, std::optional<int64_t> size, int64_t offset) {
    if (!mismatch_.empty()) return;
    const auto entry = missing_.extract(id);
    if (entry.empty()) {
      mismatch_ =
          absl::StrFormat("'%s' is not in the input, or comes twice", id);
      return;
    }
    const int64_t needed = problem_.buffers[entry.mapped()].size;
    if (size.value_or(needed) != needed) {
      mismatch_ = absl::StrFormat("'%s' has size %d, but %d in the input", id,
                                  *size, needed);
    }
    plan_.offsets[entry.mapped()] = offset;
    plan_.arena_bytes = std::max(
        plan_.arena_bytes, CheckedAdd(offset, needed).value_or(INT64_MAX));
  }

  absl::StatusOr<Plan> Finish() {
    if (!mismatch_.empty()) return absl::FailedPreconditionError(mismatch_);
    for (const Buffer& buffer : problem_.buffers) {
      if (!missing_.contains(buffer.id)) continue;
      return absl::FailedPreconditionError(
          absl::StrFormat("'%s' has no offset", buffer.id));
    }
    return std::move(plan_);
  }

 private:
  const Problem& problem_;
  absl::flat_hash_map<std::string_view, int> missing_;
  std::string mismatch_;
  Plan plan_;
};

}  // namespace

absl::StatusOr<std::string> FormatPlanJson(const Problem& problem,
                                           const Plan& plan) {
  std::string text = absl::StrFormat(
      R"({"version": %d, "arena_bytes": %d, "order": [], "tensors": [)",
      kVersion, plan.arena_bytes);
  for (size_t i = 0; i < problem.buffers.size(); ++i) {
    const Buffer& buffer = problem.buffers[i];
    try {
      absl::StrAppendFormat(
          &text,
          R"(%s{"name": %s, "space": "arena", "size": %d, "offset": %d})",
          i == 0 ? "\n" : ",\n", nlohmann::json(buffer.id).dump(), buffer.size,
          plan.offsets[i]);
    } catch (const nlohmann::json::exception&) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "the id '%s' is not UTF-8, so JSON cannot hold it", buffer.id));
    }
  }
  return text + "\n]}\n";
}

absl::StatusOr<Plan> ParsePlanJson(const Problem& problem,
                                   std::string_view text) {
  ABSL_ASSIGN_OR_RETURN(const nlohmann::json document, ParseJson(text));
  absl::Status status;
  const JsonFields root(document, status);
  root.RequireVersion(kVersion);
  const int64_t arena = root.Integer("arena_bytes").value_or(0);
  root.Require({"arena_bytes", "tensors"});
  PlanBuilder builder(problem);
  const size_t count = root.List("tensors").size();
  for (size_t i = 0; status.ok() && i < count; ++i) {
    const JsonFields item = root.Item("tensors", i);
    item.Require({"name", "size", "offset"});
    builder.Add(item.Text("name").value_or(""), item.Integer("size"),
                item.Integer("offset").value_or(0));
  }
  ABSL_RETURN_IF_ERROR(status);
  ABSL_ASSIGN_OR_RETURN(Plan plan, builder.Finish());
  plan.arena_bytes = arena;
  return plan;
}

absl::StatusOr<Plan> ParsePlanCsv(const Problem& problem,
                                  std::string_view text) {
  ABSL_ASSIGN_OR_RETURN(CsvReader csv,
                        CsvReader::Open(text, {IdColumn(), {"offset"}}));
  const int id_column = *csv.Find(IdColumn());
  const int offset_column = *csv.Find({"offset"});
  const std::optional<int> size_column = csv.Find({"size"});
  PlanBuilder builder(problem);
  while (csv.Next()) {
    ABSL_ASSIGN_OR_RETURN(const auto size, csv.OptionalInteger(size_column));
    ABSL_ASSIGN_OR_RETURN(const int64_t offset, csv.Integer(offset_column));
    builder.Add(csv.cells()[id_column], size, offset);
  }
  ABSL_RETURN_IF_ERROR(csv.status());
  return builder.Finish();
}

}  // namespace tensorstow
