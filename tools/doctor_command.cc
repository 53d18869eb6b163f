#include "tensorstow/tools/doctor_command.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "CLI/ExtraValidators.hpp"
#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "tensorstow/arena/cuda/device.h"
#include "tensorstow/arena/cuda/driver.h"
#include "tensorstow/arena/cuda/simulator/simulated_driver.h"
#include "tensorstow/base/file.h"
#include "tensorstow/base/size.h"
#include "tensorstow/tools/report.h"

namespace tensorstow {

namespace {

using Json = nlohmann::ordered_json;

struct Flags {
  std::string backend = "cuda";
  bool json = false;
};

std::string Setting(const std::string& path) {
  return std::string(absl::StripAsciiWhitespace(ReadFile(path).value_or("")));
}

std::optional<int64_t> NumberIn(const std::string& path) {
  int64_t value = 0;
  if (!absl::SimpleAtoi(Setting(path), &value)) return std::nullopt;
  return value;
}

std::optional<int64_t> ResourceLimit(int resource) {
  rlimit limit = {};
  if (getrlimit(resource, &limit) != 0 || limit.rlim_cur > INT64_MAX) {
    return std::nullopt;
  }
  return limit.rlim_cur;
}

// The tightest limit of the process's control group and those above it.
std::optional<int64_t> GroupLimit() {
  // Version 1 writes "no limit" as a number near 2^63.
  constexpr int64_t kNone = int64_t{1} << 62;
  int64_t least = kNone;
  for (const std::string_view line :
       absl::StrSplit(Setting("/proc/self/cgroup"), '\n')) {
    const std::vector<std::string> fields =
        absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3 || (!fields[1].empty() && fields[1] != "memory")) {
      continue;
    }
    const char* file =
        fields[1].empty() ? "memory.max" : "memory.limit_in_bytes";
    for (std::filesystem::path group = fields[2];;
         group = group.parent_path()) {
      const std::string path =
          absl::StrCat("/sys/fs/cgroup/", fields[1], group.string(), "/", file);
      least = std::min(least, NumberIn(path).value_or(kNone));
      if (!group.has_relative_path()) break;
    }
  }
  return least == kNone ? std::nullopt : std::optional(least);
}

void DescribeHost(Report& report) {
  Json& host = report.json["host"];
  const auto add_size = [&](const char* key, const char* label,
                            std::optional<int64_t> bytes) {
    host[key] = bytes ? Json(*bytes) : nullptr;
    report.rows.emplace_back(label, bytes ? FormatSize(*bytes) : "none");
  };
  const int64_t page = sysconf(_SC_PAGESIZE);
  add_size("memory_bytes", "host memory", sysconf(_SC_PHYS_PAGES) * page);
  add_size("page_bytes", "page", page);
  // The file reads "always [madvise] never".
  const std::vector<std::string> modes =
      absl::StrSplit(Setting("/sys/kernel/mm/transparent_hugepage/enabled"),
                     absl::ByAnyChar("[]"));
  const std::string mode = modes.size() == 3 ? modes[1] : "unsupported";
  host["huge_pages"] = mode;
  report.rows.emplace_back("huge pages", mode);
  add_size("cgroup_limit_bytes", "control group limit", GroupLimit());
  add_size("address_space_limit_bytes", "address space limit",
           ResourceLimit(RLIMIT_AS));
  add_size("locked_memory_limit_bytes", "locked memory limit",
           ResourceLimit(RLIMIT_MEMLOCK));
  const std::optional<int64_t> maps = NumberIn("/proc/sys/vm/max_map_count");
  host["mapping_limit"] = maps ? Json(*maps) : nullptr;
  report.rows.emplace_back("mapping limit",
                           maps ? FormatCount(*maps) : "unknown");
}

void DescribeDevice(const CudaDeviceInfo& info, Report& report) {
  const std::string capability = absl::StrCat(info.major, ".", info.minor);
  report.json["cuda"]["devices"].push_back({
      {"ordinal", info.ordinal},
      {"name", info.name},
      {"memory_bytes", info.total_bytes},
      {"compute_capability", capability},
      {"virtual_memory", info.page_bytes != 0},
      {"page_bytes", info.page_bytes},
      {"rdma", info.rdma},
      {"peers", info.peers},
  });
  report.rows.emplace_back(
      absl::StrCat("device ", info.ordinal),
      absl::StrFormat("%s, %s, compute capability %s", info.name,
                      FormatSize(info.total_bytes), capability));
  report.rows.emplace_back(
      "", info.page_bytes != 0
              ? absl::StrCat("virtual memory in pages of ",
                             FormatSize(info.page_bytes),
                             info.rdma ? ", with RDMA" : "")
              : "no virtual memory: pages cannot move, and pools cannot sleep");
  if (!info.peers.empty()) {
    report.rows.emplace_back(
        "", absl::StrCat("reachable from ", absl::StrJoin(info.peers, ", ")));
  }
}

absl::Status DescribeCuda(const Flags& flags, Report& report) {
  std::shared_ptr<const CudaDriver> driver;
  if (flags.backend == "simulated") {
    driver = SimulatedDriver::Create()->driver();
  } else {
    ABSL_ASSIGN_OR_RETURN(driver, LoadCudaDriver());
  }
  int version = 0;
  int count = 0;
  ABSL_RETURN_IF_ERROR(driver->driver_get_version(&version));
  ABSL_RETURN_IF_ERROR(driver->device_get_count(&count));
  report.json["cuda"]["driver_version"] = FormatCudaVersion(version);
  report.rows.emplace_back("CUDA driver", FormatCudaVersion(version));
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    ABSL_ASSIGN_OR_RETURN(const CudaDeviceInfo info,
                          DescribeCudaDevice(*driver, ordinal));
    DescribeDevice(info, report);
  }
  return absl::OkStatus();
}

Exit Run(const Flags& flags) {
  Report report;
  DescribeHost(report);
  report.json["cuda"] = {{"available", false}, {"devices", Json::array()}};
  const absl::Status cuda = DescribeCuda(flags, report);
  report.json["cuda"]["available"] = cuda.ok();
  if (!cuda.ok()) {
    report.json["cuda"]["reason"] = cuda.message();
    report.rows.emplace_back("GPU", cuda.message());
  }
  report.Print(flags.json);
  return Exit::kSuccess;
}

}  // namespace

Command AddDoctorCommand(CLI::App& parent) {
  auto flags = std::make_shared<Flags>();
  CLI::App* app = parent.add_subcommand(
      "doctor", "Say what this machine offers: GPUs, huge pages and limits");
  app->add_option("--backend", flags->backend, "Which driver to ask")
      ->check(CLI::IsMember({"cuda", "simulated"}))
      ->capture_default_str();
  app->add_flag("--json", flags->json, "Print one JSON object");
  return {app, [flags] { return Run(*flags); }};
}

}  // namespace tensorstow
