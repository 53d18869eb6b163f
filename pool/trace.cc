#include "tensorstow/pool/trace.h"

#include <algorithm>
#include <bit>
#include <tuple>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "tensorstow/base/lifetime_csv.h"

namespace tensorstow {

void AddStreamUse(TraceBlock& block, int64_t stream) {
  const auto place = std::ranges::lower_bound(block.used_on, stream);
  if (stream != block.stream &&
      (place == block.used_on.end() || *place != stream)) {
    block.used_on.insert(place, stream);
  }
}

absl::StatusOr<Trace> ParseTrace(std::string_view csv,
                                 std::vector<std::string>* ids) {
  ABSL_ASSIGN_OR_RETURN(auto reader, LifetimeCsvReader::Open(csv));
  const CsvReader& table = reader.csv();
  const std::optional<int> alignments = table.Find({"alignment"});
  const std::optional<int> threads = table.Find({"thread"});
  const std::optional<int> streams = table.Find({"stream"});
  const std::optional<int> users = table.Find({"used_on"});
  absl::flat_hash_map<std::string, int64_t> stream_numbers;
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
    if (streams) {
      block.stream = NumberOf(stream_numbers, table.cells()[*streams]);
    }
    if (users) {
      if (!streams) return table.Error("used_on needs a stream column");
      for (const std::string_view user :
           absl::StrSplit(table.cells()[*users], ' ', absl::SkipEmpty())) {
        AddStreamUse(block, NumberOf(stream_numbers, user));
      }
    }
    trace.push_back(std::move(block));
    if (ids != nullptr) ids->push_back(row.id);
  }
  ABSL_RETURN_IF_ERROR(reader.status());
  return trace;
}

std::string FormatTrace(const Trace& trace) {
  const bool streams = std::ranges::any_of(trace, [](const TraceBlock& block) {
    return block.stream != 0 || !block.used_on.empty();
  });
  std::string csv = absl::StrCat("id,lower,upper,size,alignment,thread",
                                 streams ? ",stream,used_on\n" : "\n");
  for (size_t id = 0; id < trace.size(); ++id) {
    const TraceBlock& block = trace[id];
    absl::StrAppend(&csv, id, ",", block.lower, ",", block.upper, ",",
                    block.size, ",", block.alignment, ",", block.thread);
    if (streams) {
      absl::StrAppend(&csv, ",", block.stream, ",",
                      absl::StrJoin(block.used_on, " "));
    }
    csv += "\n";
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
                              uint64_t alignment, uint64_t stream) {
  const std::lock_guard lock(mutex_);
  live_[block] = first_token_ + trace_.size();
  trace_.push_back({now_++, 0, size, alignment,
                    NumberOf(threads_, std::this_thread::get_id()),
                    NumberOf(streams_, stream)});
}

void TraceRecorder::Used(const void* block, uint64_t stream) {
  const std::lock_guard lock(mutex_);
  const auto entry = live_.find(block);
  if (entry == live_.end()) return;
  AddStreamUse(trace_[entry->second - first_token_],
               NumberOf(streams_, stream));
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
  streams_.clear();
  return std::exchange(trace_, {});
}

}  // namespace tensorstow
