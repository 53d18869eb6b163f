#include "tensorstow/pool/trace.h"

#include <algorithm>
#include <bit>
#include <tuple>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/base/lifetime_csv.h"

namespace tensorstow {

absl::StatusOr<Trace> ParseTrace(std::string_view csv,
                                 std::vector<std::string>* ids) {
  ABSL_ASSIGN_OR_RETURN(auto reader, LifetimeCsvReader::Open(csv));
  const CsvReader& table = reader.csv();
  const std::optional<int> alignments = table.Find({"alignment"});
  const std::optional<int> threads = table.Find({"thread"});
  Trace trace;
  while (reader.Next()) {
    const LifetimeRow& row = reader.row();
    TraceBlock block = {row.lower, row.upper, static_cast<uint64_t>(row.size)};
    ABSL_ASSIGN_OR_RETURN(const auto alignment,
                          table.OptionalInteger(alignments));
    ABSL_ASSIGN_OR_RETURN(const auto thread, table.OptionalInteger(threads));
    if (alignment) {
      if (*alignment < 1 || !std::has_single_bit<uint64_t>(*alignment)) {
        return table.Error(
            absl::StrCat("alignment ", *alignment, " is not a power of two"));
      }
      block.alignment = *alignment;
    }
    block.thread = thread.value_or(0);
    trace.push_back(block);
    if (ids != nullptr) ids->push_back(row.id);
  }
  ABSL_RETURN_IF_ERROR(reader.status());
  return trace;
}

std::string FormatTrace(const Trace& trace) {
  std::string csv = "id,lower,upper,size,alignment,thread\n";
  for (size_t id = 0; id < trace.size(); ++id) {
    const TraceBlock& block = trace[id];
    absl::StrAppend(&csv, id, ",", block.lower, ",", block.upper, ",",
                    block.size, ",", block.alignment, ",", block.thread, "\n");
  }
  return csv;
}

std::vector<TraceEvent> EventsOf(const Trace& trace) {
  std::vector<TraceEvent> events;
  events.reserve(2 * trace.size());
  for (uint32_t id = 0; id < trace.size(); ++id) {
    if (trace[id].lower >= trace[id].upper) continue;
    events.push_back({trace[id].lower, id, true});
    events.push_back({trace[id].upper, id, false});
  }
  std::ranges::sort(events, {}, [](const TraceEvent& event) {
    return std::tuple(event.time, event.allocate, event.block);
  });
  return events;
}

void TraceRecorder::Allocated(const void* block, uint64_t size,
                              uint64_t alignment) {
  const std::lock_guard lock(mutex_);
  const int64_t thread =
      threads_.try_emplace(std::this_thread::get_id(), threads_.size())
          .first->second;
  live_[block] = first_token_ + trace_.size();
  trace_.push_back({now_++, 0, size, alignment, thread});
}

int64_t TraceRecorder::Freeing(const void* block) {
  const std::lock_guard lock(mutex_);
  const auto entry = live_.extract(block);
  if (entry.empty()) return -1;
  trace_[entry.mapped() - first_token_].upper = now_++;
  return entry.mapped();
}

void TraceRecorder::Unfree(const void* block, int64_t token) {
  const std::lock_guard lock(mutex_);
  if (token >= first_token_) live_[block] = token;
}

Trace TraceRecorder::Finish() {
  const std::lock_guard lock(mutex_);
  for (const auto& [block, token] : live_)
    trace_[token - first_token_].upper = now_;
  first_token_ += trace_.size();
  now_ = 0;
  live_.clear();
  threads_.clear();
  return std::exchange(trace_, {});
}

}  // namespace tensorstow
