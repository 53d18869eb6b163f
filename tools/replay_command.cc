#include "tensorstow/tools/replay_command.h"

#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "CLI/ExtraValidators.hpp"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tensorstow/arena/cuda/device.h"
#include "tensorstow/arena/cuda/simulator/simulated_driver.h"
#include "tensorstow/base/file.h"
#include "tensorstow/base/size.h"
#include "tensorstow/pool/cuda/cuda_pool.h"
#include "tensorstow/pool/cuda/stream_replay.h"
#include "tensorstow/pool/pool.h"
#include "tensorstow/pool/replay.h"
#include "tensorstow/pool/rmm_log.h"
#include "tensorstow/pool/trace.h"
#include "tensorstow/reuse/problem.h"
#include "tensorstow/tools/page.h"
#include "tensorstow/tools/report.h"

namespace tensorstow {

namespace {

// More than any GPU has, so that only the budget decides what fits.
constexpr uint64_t kSimulatedCapacity = uint64_t{1} << 40;

struct Flags {
  std::string trace;
  std::string backend = "host";
  std::optional<int64_t> budget;
  std::string html;
  bool touch = false;
  bool check = false;
  bool json = false;
};

nlohmann::ordered_json OrNull(std::optional<int64_t> value) {
  return value ? nlohmann::ordered_json(*value) : nullptr;
}

// `device` is null for the host.
Report Describe(const Flags& flags, const CudaDevice* device,
                const ReplayResult& result) {
  const bool fits = result.refusal.ok();
  const bool over_budget =
      flags.budget && result.peak_live_bytes > *flags.budget;
  const bool proved =
      over_budget ||
      (device != nullptr &&
       std::cmp_greater(result.peak_live_bytes, device->info().total_bytes));
  Report report;
  report.json = {
      {"fits", fits},
      {"backend", flags.backend},
      {"allocations", result.allocations},
      {"peak_live_bytes", result.peak_live_bytes},
      {"peak_reserved_bytes", result.peak_reserved_bytes},
      {"moved_bytes", result.moved_bytes},
      {"driver_calls", result.backing_calls},
      {"last_driver_call_event", OrNull(result.last_backing_call_event)},
      {"contents_checked", flags.check},
      {"seconds", result.seconds},
  };
  std::string reserved = FormatSize(result.peak_reserved_bytes);
  if (fits && result.peak_live_bytes != 0) {
    absl::StrAppendFormat(
        &reserved, ", %.3f times the live peak",
        1.0 * result.peak_reserved_bytes / result.peak_live_bytes);
  }
  std::string calls = FormatCount(result.backing_calls);
  if (result.last_backing_call_event) {
    absl::StrAppend(&calls, ", the last at event ",
                    *result.last_backing_call_event);
  }
  report.rows = {
      {"allocations", FormatCount(result.allocations)},
      {"peak live", FormatSize(result.peak_live_bytes)},
      {"peak reserved", reserved},
      {"moved", FormatSize(result.moved_bytes)},
      {"memory calls", calls},
      {"time", absl::StrFormat("%.3f s", result.seconds)},
  };
  if (flags.check) report.rows.emplace_back("contents", "intact");
  if (!fits) {
    report.json["proved"] = proved;
    report.json["refused_event"] = OrNull(result.refused_event);
    report.json["refusal"] = result.refusal.message();
    report.rows.emplace_back(
        "does not fit",
        proved ? absl::StrCat("proved: the live peak is over the ",
                              over_budget ? "budget" : "device's memory")
               : "not proved: the live peak alone does not rule it out");
    report.rows.emplace_back(absl::StrCat("event ", *result.refused_event),
                             result.refusal.message());
  }
  return report;
}

// Writing to more than the machine has would end in the kernel's killer.
absl::Status CheckRoomToTouch(const Trace& trace,
                              std::optional<int64_t> budget) {
  ABSL_ASSIGN_OR_RETURN(const int64_t peak, PeakLiveBytes(trace));
  const int64_t machine = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  if (std::min(peak, budget.value_or(peak)) <= machine) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("--touch and --check would write to ", FormatSize(peak),
                   ", and this machine has ", FormatSize(machine)));
}

// Draws the blocks that were given memory.
absl::Status Draw(const Flags& flags, const Report& report, const Trace& trace,
                  const std::vector<std::string>& ids,
                  const ReplayResult& result) {
  // Padding and rounding stay in the picture, and idle addresses do not.
  const std::vector<int64_t> places =
      CloseGaps(trace, result.addresses, result.peak_live_bytes / 64);
  Problem problem;
  std::vector<int64_t> offsets;
  for (size_t i = 0; i < trace.size(); ++i) {
    if (result.addresses[i] == 0) continue;
    problem.buffers.push_back({.id = ids.empty() ? absl::StrCat(i) : ids[i],
                               .lower = trace[i].lower,
                               .upper = trace[i].upper,
                               .size = static_cast<int64_t>(trace[i].size)});
    offsets.push_back(places[i]);
  }
  return WritePage(flags.html, flags.trace, report, problem, offsets,
                   {.time_unit = "event"});
}

// Null for the host.
absl::StatusOr<std::shared_ptr<CudaDevice>> OpenDevice(const Flags& flags) {
  if (flags.backend == "host") return nullptr;
  if (flags.touch || flags.check) {
    return absl::InvalidArgumentError(
        "--touch and --check need --backend host");
  }
  if (flags.backend == "cuda") return CudaDevice::Open(0);
  return CudaDevice::Open(
      0, SimulatedDriver::Create({.capacity = kSimulatedCapacity})->driver());
}

absl::StatusOr<ReplayResult> ReplayOn(const std::shared_ptr<CudaDevice>& device,
                                      const Trace& trace, const Flags& flags) {
  const auto budget =
      flags.budget ? std::make_shared<Budget>(*flags.budget) : nullptr;
  if (device != nullptr) {
    CudaPool pool(device, {.budget = budget, .clock = FrozenClock});
    return Replay(trace, pool);
  }
  Pool pool({.budget = budget, .clock = FrozenClock});
  return Replay(trace, pool,
                flags.check   ? ReplayContents::kChecked
                : flags.touch ? ReplayContents::kTouched
                              : ReplayContents::kUntouched);
}

absl::StatusOr<Exit> Run(const Flags& flags) {
  ABSL_ASSIGN_OR_RETURN(const auto device, OpenDevice(flags));
  ABSL_RETURN_IF_ERROR(CheckOutput(flags.html, flags.trace));
  ABSL_ASSIGN_OR_RETURN(const std::string text, ReadFile(flags.trace));
  std::vector<std::string> ids;
  const absl::StatusOr<Trace> trace =
      IsRmmLog(text) ? ParseRmmLog(text)
                     : ParseTrace(text, flags.html.empty() ? nullptr : &ids);
  if (!trace.ok()) return InFile(flags.trace, trace.status());

  if (flags.touch || flags.check) {
    const absl::Status room = CheckRoomToTouch(*trace, flags.budget);
    if (!room.ok()) return InFile(flags.trace, room);
  }

  const absl::StatusOr<ReplayResult> result = ReplayOn(device, *trace, flags);
  if (!result.ok()) return InFile(flags.trace, result.status());
  const Report report = Describe(flags, device.get(), *result);
  if (!flags.html.empty()) {
    ABSL_RETURN_IF_ERROR(Draw(flags, report, *trace, ids, *result));
  }
  report.Print(flags.json);
  return result->refusal.ok() ? Exit::kSuccess : Exit::kRefused;
}

}  // namespace

Command AddReplayCommand(CLI::App& parent) {
  auto flags = std::make_shared<Flags>();
  CLI::App* app = parent.add_subcommand(
      "replay", "Run an allocation trace on a pool, and report what it needed");
  app->add_option("TRACE", flags->trace,
                  "A CSV of id,lower,upper,size, or RMM's log")
      ->required();
  app->add_option("--backend", flags->backend, "Where the memory comes from")
      ->check(CLI::IsMember({"host", "cuda", "simulated"}))
      ->capture_default_str();
  AddSizeOption(*app, "--budget", flags->budget,
                "The most memory that the pool may hold");
  app->add_flag("--touch", flags->touch,
                "Write to each page, so that it becomes resident");
  app->add_flag("--check", flags->check,
                "Fill each block, and check it when it is freed");
  AddHtmlOption(*app, flags->html);
  app->add_flag("--json", flags->json, "Print one JSON object");
  return {app, [flags] { return Run(*flags); }};
}

}  // namespace tensorstow
