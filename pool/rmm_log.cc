#include "tensorstow/pool/rmm_log.h"

#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/base/csv.h"

namespace tensorstow {

namespace {

// What RMM promises for every block.
constexpr uint64_t kAlignment = 256;

absl::StatusOr<CsvReader> OpenLog(std::string_view csv) {
  return CsvReader::Open(
      csv,
      {{"thread"}, {"time"}, {"action"}, {"pointer"}, {"size"}, {"stream"}});
}

}  // namespace

bool IsRmmLog(std::string_view csv) { return OpenLog(csv).ok(); }

absl::StatusOr<Trace> ParseRmmLog(std::string_view csv) {
  ABSL_ASSIGN_OR_RETURN(CsvReader log, OpenLog(csv));
  const int thread = *log.Find({"thread"});
  const int action = *log.Find({"action"});
  const int pointer = *log.Find({"pointer"});
  const int bytes = *log.Find({"size"});
  const int stream = *log.Find({"stream"});
  Trace trace;
  absl::flat_hash_map<std::string, int64_t> threads;
  absl::flat_hash_map<std::string, int64_t> streams;
  absl::flat_hash_map<std::string, size_t> live;
  int64_t now = 0;
  for (; log.Next(); ++now) {
    const std::vector<std::string>& row = log.cells();
    if (row[action] == "allocate") {
      ABSL_ASSIGN_OR_RETURN(const int64_t size, log.Integer(bytes));
      if (size < 0) return log.Error("the size is negative");
      if (size == 0) continue;
      if (!live.emplace(row[pointer], trace.size()).second) {
        return log.Error(
            absl::StrCat(row[pointer], " is allocated again before its free"));
      }
      trace.push_back({now, 0, static_cast<uint64_t>(size), kAlignment,
                       NumberOf(threads, row[thread]),
                       NumberOf(streams, row[stream])});
    } else if (row[action] == "free") {
      const auto entry = live.extract(row[pointer]);
      if (entry.empty()) continue;
      trace[entry.mapped()].upper = now;
      AddStreamUse(trace[entry.mapped()], NumberOf(streams, row[stream]));
    } else if (row[action] != "allocate failure") {
      return log.Error(absl::StrCat("the action '", row[action],
                                    "' is neither allocate nor free"));
    }
  }
  ABSL_RETURN_IF_ERROR(log.status());
  for (const auto& [address, index] : live) trace[index].upper = now;
  return trace;
}

}  // namespace tensorstow
