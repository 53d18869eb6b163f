#include "tensorstow/tools/weights_command.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <iostream>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "CLI/ExtraValidators.hpp"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tensorstow/arena/cuda/simulator/simulated_driver.h"
#include "tensorstow/base/size.h"
#include "tensorstow/tools/interrupt.h"
#include "tensorstow/tools/report.h"
#include "tensorstow/varmgr/arena_memory.h"
#include "tensorstow/varmgr/checkpoint.h"
#include "tensorstow/varmgr/checkpoint_writer.h"
#include "tensorstow/varmgr/session.h"

namespace tensorstow {

namespace {

struct Flags {
  std::string file;
  std::string backend = "host";
  std::optional<int64_t> budget;
  std::string output;
  std::optional<int64_t> shard_size;
  bool list = false;
  bool json = false;
};

SessionOptions OptionsFor(const Flags& flags) {
  SessionOptions options = {.variable_budget = flags.budget};
  if (flags.backend == "cuda") return options;
  // Loading more than the machine has would end in the kernel's killer.
  const uint64_t machine = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  options.variable_budget = options.variable_budget.value_or(machine);
  if (flags.backend == "simulated") {
    options.memory = DefaultMemories(
        0, SimulatedDriver::Create({.capacity = machine})->driver());
  }
  return options;
}

void ShowProgress(uint64_t done, uint64_t total) {
  std::cerr << "\r\033[K";
  if (done < total) std::cerr << "loading: " << done * 100 / total << "%";
}

Report Describe(const Flags& flags, const CheckpointInfo& info,
                double seconds) {
  std::map<std::string_view, int64_t> dtypes;
  for (const CheckpointTensor& tensor : info.tensors) {
    ++dtypes[DtypeName(tensor.descriptor.type)];
  }
  Report report;
  report.json = {{"fits", true},
                 {"backend", flags.backend},
                 {"tensors", info.tensors.size()},
                 {"bytes", info.bytes},
                 {"files", info.files},
                 {"seconds", seconds},
                 {"metadata", info.metadata}};
  report.rows = {
      {"tensors", FormatCount(std::ssize(info.tensors))},
      {"types", absl::StrJoin(dtypes, ", ", absl::PairFormatter(": "))},
      {"size", FormatSize(info.bytes)},
      {"files", FormatCount(info.files)},
      {"time", absl::StrFormat("%.3f s, %.2f GB/s", seconds,
                               info.bytes / seconds / 1e9)}};
  if (!flags.list) return report;
  auto& list = report.json["list"] = nlohmann::ordered_json::array();
  for (const auto& [name, form] : info.tensors) {
    report.rows.emplace_back(list.empty() ? "list" : "",
                             absl::StrCat(name, "  ", ToString(form)));
    list.push_back({{"name", name},
                    {"dtype", DtypeName(form.type)},
                    {"shape", form.shape}});
  }
  return report;
}

Report Refusal(const Flags& flags, const absl::Status& refusal) {
  Report report;
  report.json = {{"fits", false},
                 {"backend", flags.backend},
                 {"proved", true},
                 {"refusal", refusal.message()}};
  report.rows = {{"does not fit", "proved: every tensor is needed at once"},
                 {"", std::string(refusal.message())}};
  return report;
}

// Before the load, which may take minutes.
absl::Status CheckOutput(const std::string& path, bool sharded) {
  varmgr::CheckpointWriter trial(path);
  if (sharded && !trial.TakesShards()) {
    return absl::InvalidArgumentError(absl::StrCat(
        path, ": --shard-size needs an .index.json, or a folder: \"", path,
        "/\""));
  }
  if (path.ends_with('/')) return absl::OkStatus();  // Trying would create it.
  ABSL_RETURN_IF_ERROR(trial.Open(1));
  return trial.AddShard().status();
}

// Every shard is open at once, and the usual soft limit is 1,024.
void AllowManyFiles() {
  rlimit files = {};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

absl::StatusOr<Exit> Run(const Flags& flags) {
  if (!flags.output.empty()) {
    ABSL_RETURN_IF_ERROR(
        CheckOutput(flags.output, flags.shard_size.has_value()));
  }
  AllowManyFiles();
  Session session(OptionsFor(flags));
  LoadOptions load = {
      .kind = flags.backend == "host" ? MemoryKind::kHost : MemoryKind::kDevice,
      .interrupt = &CatchInterrupt()};
  if (isatty(STDERR_FILENO) != 0) load.progress = ShowProgress;
  // Starting the driver is no part of the load's time.
  ABSL_RETURN_IF_ERROR(session.Memory(load.kind).status());

  const auto start = std::chrono::steady_clock::now();
  const auto info = LoadCheckpoint(session, flags.file, load);
  const std::chrono::duration<double> elapsed =
      std::chrono::steady_clock::now() - start;
  if (load.progress) load.progress(0, 0);
  if (absl::IsResourceExhausted(info.status())) {
    Refusal(flags, info.status()).Print(flags.json);
    return Exit::kRefused;
  }
  ABSL_RETURN_IF_ERROR(info.status());

  if (!flags.output.empty()) {
    SaveOptions save = {.metadata = info->metadata,
                        .interrupt = load.interrupt};
    save.max_shard_bytes = flags.shard_size.value_or(save.max_shard_bytes);
    ABSL_RETURN_IF_ERROR(SaveCheckpoint(session, flags.output, save).status());
  }
  Describe(flags, *info, elapsed.count()).Print(flags.json);
  return Exit::kSuccess;
}

}  // namespace

Command AddWeightsCommand(CLI::App& parent) {
  auto flags = std::make_shared<Flags>();
  CLI::App* app = parent.add_subcommand(
      "weights", "Load a safetensors checkpoint, and report how long it took");
  app->add_option("FILE", flags->file,
                  "A safetensors file, an index of shards, or a folder")
      ->required();
  app->add_option("--backend", flags->backend, "Where the weights go")
      ->check(CLI::IsMember({"host", "cuda", "simulated"}))
      ->capture_default_str();
  AddSizeOption(*app, "--budget", flags->budget,
                "The most memory that the weights may take");
  CLI::Option* output = app->add_option(
      "--output", flags->output,
      "Save them again, to a file, an .index.json or a folder/");
  AddSizeOption(*app, "--shard-size", flags->shard_size,
                "The largest shard of an index or a folder (default 5GB)")
      ->needs(output);
  app->add_flag("--list", flags->list, "List every tensor");
  app->add_flag("--json", flags->json, "Print one JSON object");
  return {app, [flags] { return Run(*flags); }};
}

}  // namespace tensorstow
