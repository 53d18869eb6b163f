// Usage: footprint TRACE_FOLDER [PAGE_SIZE [quick]]
// What a CudaPool reserves and moves on the simulated driver, for each trace in
// the folder and for the generated ones with several streams.

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "nlohmann/json.hpp"
#include "tensorstow/arena/cuda/simulator/simulated_driver.h"
#include "tensorstow/base/file.h"
#include "tensorstow/base/size.h"
#include "tensorstow/pool/cuda/stream_replay.h"
#include "tensorstow/pool/cuda/testing/stream_traces.h"
#include "tensorstow/pool/replay.h"

namespace tensorstow {
namespace {

constexpr double kMiB = 1 << 20;
constexpr int kRepeats = 100;

struct Run : ReplayResult {
  uint64_t address_bytes = 0;
};

absl::StatusOr<Run> RunOn(const Trace& trace, uint64_t page,
                          uint64_t limit = Budget::kUnlimited) {
  const auto simulator = SimulatedDriver::Create();
  ABSL_ASSIGN_OR_RETURN(auto device, CudaDevice::Open(0, simulator->driver()));
  CudaPool pool(device, {.budget = std::make_shared<Budget>(limit),
                         .min_page_bytes = page,
                         .clock = FrozenClock});
  ABSL_ASSIGN_OR_RETURN(const ReplayResult result, Replay(trace, pool));
  return Run{result, simulator->TouchedAddressBytes()};
}

absl::StatusOr<uint64_t> LeastBudget(const Trace& trace, uint64_t page,
                                     uint64_t live) {
  // Finishing is not monotone in the budget, so every page count is tried.
  for (uint64_t limit = AlignUp(live, page);; limit += page) {
    ABSL_ASSIGN_OR_RETURN(const Run run, RunOn(trace, page, limit));
    if (run.refusal.ok()) return limit;
  }
}

// The trace up to `end`, and then its events from `start` to `end` over again.
// A block that is carried into that step stands for the one of its size that
// is carried out. Empty if they do not pair up, as when the steps differ.
Trace RepeatStep(const Trace& trace, int64_t start, int64_t end, int times) {
  Trace result;
  std::vector<size_t> carried_in;
  std::vector<size_t> step;
  for (const TraceBlock& block : trace) {
    if (block.lower >= end) continue;
    if (block.lower >= start) {
      step.push_back(result.size());
    } else if (block.upper >= start && block.upper < end) {
      carried_in.push_back(result.size());
    }
    result.push_back(block);
  }
  const int64_t period = end - start;
  const int64_t last = end + period * times;
  for (TraceBlock& block : result) {
    if (block.upper < end) continue;
    if (block.lower < start) {
      block.upper = last;
      continue;
    }
    const auto twin = std::ranges::find(
        carried_in, block.size, [&](size_t i) { return result[i].size; });
    if (twin == carried_in.end()) return {};
    block.upper = result[*twin].upper + period;
    carried_in.erase(twin);
  }
  for (int64_t shift = period; shift <= period * times; shift += period) {
    for (const size_t i : step) {
      TraceBlock block = result[i];
      block.lower += shift;
      block.upper += shift;
      result.push_back(block);
    }
  }
  return result;
}

struct Subject {
  std::string name;
  Trace trace;
  std::vector<int64_t> marks;  // The event at which each step begins.
};

absl::StatusOr<Subject> ReadSubject(std::filesystem::path path) {
  Subject subject = {path.stem()};
  ABSL_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  ABSL_ASSIGN_OR_RETURN(subject.trace, ParseTrace(text));
  if (const auto marks = ReadFile(path.replace_extension(".marks.json"));
      marks.ok()) {
    const auto json = nlohmann::json::parse(*marks);
    for (const auto& mark : json["marks"]) subject.marks.push_back(mark[0]);
  }
  return subject;
}

std::vector<Subject> GeneratedSubjects() {
  constexpr int kLayers = 32;
  constexpr int kSteps = 4;
  Subject training = {"sharded_training", ShardedTraining(kLayers, kSteps)};
  for (int steps = 0; steps < kSteps; ++steps) {
    training.marks.push_back(std::ranges::max(ShardedTraining(kLayers, steps),
                                              {}, &TraceBlock::upper)
                                 .upper);
  }
  return {training,
          {"sharded_training_64_streams", SpreadOverStreams(training.trace, 64),
           training.marks},
          {"offloaded_inference", OffloadedInference(kLayers, 40)}};
}

// The step, counted from 1, that holds the last call to the backing when the
// trace's last step but one runs 100 more times. Zero if the last differs.
absl::StatusOr<int64_t> LastStepWithCalls(const Trace& trace, uint64_t page,
                                          std::vector<int64_t> marks) {
  if (marks.size() < 2) return 0;
  const int64_t end = marks.back();
  marks.pop_back();
  const int64_t start = marks.back();
  const auto sizes_from = [&](int64_t time) {
    std::vector<uint64_t> sizes;
    for (const TraceBlock& block : trace) {
      if (block.lower >= time && block.lower < time + end - start)
        sizes.push_back(block.size);
    }
    return sizes;
  };
  if (sizes_from(start) != sizes_from(end)) return 0;
  const Trace repeated = RepeatStep(trace, start, end, kRepeats);
  if (repeated.empty()) return 0;
  ABSL_ASSIGN_OR_RETURN(const Run run, RunOn(repeated, page));
  const int64_t event = run.last_backing_call_event.value_or(0);
  if (event >= start) return marks.size() + (event - start) / (end - start);
  return std::ranges::upper_bound(marks, event) - marks.begin();
}

Trace RepeatWhole(const Trace& trace, int times) {
  const int64_t period = std::ranges::max(trace, {}, &TraceBlock::upper).upper;
  Trace result;
  for (int64_t shift = 0; shift < period * times; shift += period) {
    for (TraceBlock block : trace) {
      block.lower += shift;
      block.upper += shift;
      result.push_back(block);
    }
  }
  return result;
}

absl::Status Tabulate(const std::vector<Subject>& subjects, uint64_t page,
                      bool quick) {
  absl::PrintF("%-28s %8s %6s %6s %9s %9s %9s %10s %9s\n", "trace", "reserved",
               "moved", "calls", "last step", "least MiB", "goal MiB",
               "moved x100", "span x100");
  double log_sum = 0;
  for (const auto& [name, trace, marks] : subjects) {
    ABSL_ASSIGN_OR_RETURN(const Run run, RunOn(trace, page));
    ABSL_ASSIGN_OR_RETURN(const int64_t step,
                          LastStepWithCalls(trace, page, marks));
    const double live = run.peak_live_bytes;
    log_sum += std::log(run.peak_reserved_bytes / live);
    absl::PrintF("%-28s %8.4f %6.2f %6d %9s", name,
                 run.peak_reserved_bytes / live, run.moved_bytes / live,
                 run.backing_calls, step == 0 ? "-" : std::to_string(step));
    if (!quick) {
      ABSL_ASSIGN_OR_RETURN(const uint64_t least,
                            LeastBudget(trace, page, live));
      ABSL_ASSIGN_OR_RETURN(const Run many,
                            RunOn(RepeatWhole(trace, kRepeats), page));
      absl::PrintF(" %9.0f %9.0f %10.2f %9.2f", (least - live) / kMiB,
                   0.01 * live / kMiB + 32, many.moved_bytes / live,
                   many.address_bytes / live);
    }
    absl::PrintF("\n");
  }
  absl::PrintF("%-28s %8.4f\n", "geometric mean",
               std::exp(log_sum / subjects.size()));
  return absl::OkStatus();
}

absl::Status Report(const std::string& folder, uint64_t page, bool quick) {
  std::vector<Subject> subjects;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() != ".csv") continue;
    ABSL_ASSIGN_OR_RETURN(subjects.emplace_back(), ReadSubject(entry.path()));
  }
  std::ranges::sort(subjects, {}, &Subject::name);
  ABSL_RETURN_IF_ERROR(Tabulate(subjects, page, quick));
  return Tabulate(GeneratedSubjects(), page, quick);
}

}  // namespace
}  // namespace tensorstow

int main(int argc, char** argv) {
  const auto page = tensorstow::ParseSize(argc > 2 ? argv[2] : "2MiB");
  if (argc < 2 || !page.ok() || !std::has_single_bit<uint64_t>(*page)) {
    std::cerr << "usage: footprint TRACE_FOLDER [PAGE_SIZE [quick]]\n";
    return 2;
  }
  const absl::Status status = tensorstow::Report(argv[1], *page, argc > 3);
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
