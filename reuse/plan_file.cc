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

absl::StatusOr<int64_t> Integer(const nlohmann::json& object, const char* key) {
  const nlohmann::json& value = object.at(key);
  if (value.is_number_integer() &&
      (!value.is_number_unsigned() || value.get<uint64_t>() <= INT64_MAX)) {
    return value.get<int64_t>();
  }
  return absl::InvalidArgumentError(
      absl::StrFormat("'%s' is not a 64-bit whole number", key));
}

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
                                   std::string_view text) try {
  const nlohmann::json json = nlohmann::json::parse(text);
  ABSL_ASSIGN_OR_RETURN(const int64_t version, Integer(json, "version"));
  if (version != kVersion) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the plan has version %d, and this release reads version %d", version,
        kVersion));
  }
  ABSL_ASSIGN_OR_RETURN(const int64_t arena, Integer(json, "arena_bytes"));
  PlanBuilder builder(problem);
  for (const nlohmann::json& tensor : json.at("tensors")) {
    ABSL_ASSIGN_OR_RETURN(const int64_t size, Integer(tensor, "size"));
    ABSL_ASSIGN_OR_RETURN(const int64_t offset, Integer(tensor, "offset"));
    builder.Add(tensor.at("name").get<std::string_view>(), size, offset);
  }
  ABSL_ASSIGN_OR_RETURN(Plan plan, builder.Finish());
  plan.arena_bytes = arena;
  return plan;
} catch (const nlohmann::json::exception& error) {
  const std::string_view message = error.what();  // "[json.exception...] cause"
  return absl::InvalidArgumentError(message.substr(message.find(' ') + 1));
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
