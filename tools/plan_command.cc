#include "tensorstow/tools/plan_command.h"

#include <unistd.h>

#include <filesystem>
#include <memory>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "tensorstow/base/file.h"
#include "tensorstow/base/size.h"
#include "tensorstow/tools/interrupt.h"
#include "tensorstow/tools/open_input.h"
#include "tensorstow/tools/page.h"
#include "tensorstow/tools/plan_report.h"

namespace tensorstow {
namespace {

struct Flags {
  InputOptions input;
  SolveOptions solve;
  std::string output;
  std::string html;
  bool json = false;
};

absl::Duration ParseTimeLimit(const std::string& text) {
  absl::Duration limit;
  if ((absl::ParseDuration(text, &limit) ||
       absl::ParseDuration(text + "s", &limit)) &&
      limit >= absl::ZeroDuration()) {
    return limit;
  }
  throw CLI::ValidationError(
      "--time-limit", "'" + text + "' is not a time such as 5s, 250ms or inf");
}

void ShowProgress(int64_t arena_bytes, int64_t lower_bound_bytes) {
  absl::FPrintF(stderr, "\r\x1b[K%s, %s; Ctrl-C takes this plan",
                FormatSize(arena_bytes),
                FormatGap(arena_bytes, lower_bound_bytes));
}

absl::StatusOr<Exit> Run(const Flags& flags) {
  const absl::Time start = absl::Now();
  SolveOptions options = flags.solve;
  options.interrupt = &CatchInterrupt();
  ABSL_RETURN_IF_ERROR(CheckOutput(flags.output, flags.input.path));
  ABSL_RETURN_IF_ERROR(CheckOutput(flags.html, flags.input.path));
  if (!flags.html.empty() &&
      std::filesystem::path(flags.html).lexically_normal() ==
          std::filesystem::path(flags.output).lexically_normal()) {
    return absl::InvalidArgumentError("--html and --output name the same file");
  }
  ABSL_ASSIGN_OR_RETURN(const auto input, OpenInput(flags.input));

  if (options.time_limit) *options.time_limit -= absl::Now() - start;
  if (isatty(STDERR_FILENO) != 0) options.progress = ShowProgress;
  const auto arena = input->Solve(options);
  if (options.progress) absl::FPrintF(stderr, "\r\x1b[K");
  if (!arena.ok()) return InFile(flags.input.path, arena.status());
  const double seconds = absl::ToDoubleSeconds(absl::Now() - start);

  const bool fits = Fits(*arena);
  if (fits && !flags.output.empty()) {
    const auto contents = input->Format(FormatOf(flags.output));
    if (!contents.ok()) return InFile(flags.output, contents.status());
    ABSL_RETURN_IF_ERROR(WriteFile(flags.output, *contents));
  }

  Report report;
  ABSL_RETURN_IF_ERROR(DescribeArena(*arena, report));
  input->Describe(report);
  const bool interrupted = *options.interrupt;
  report.rows.emplace_back(
      "time",
      absl::StrFormat("%.3f s%s", seconds, interrupted ? ", interrupted" : ""));
  report.json["seconds"] = seconds;
  report.json["interrupted"] = interrupted;
  if (!flags.html.empty()) {
    ABSL_RETURN_IF_ERROR(WritePage(flags.html, flags.input.path, report,
                                   *arena->problem, arena->plan->offsets,
                                   input->Labels()));
  }
  report.Print(flags.json);
  return fits ? Exit::kSuccess : Exit::kRefused;
}

}  // namespace

Command AddPlanCommand(CLI::App& parent) {
  const auto flags = std::make_shared<Flags>();
  CLI::App* app = parent.add_subcommand(
      "plan", "Place tensors or buffers in the smallest arena");
  AddInputOptions(*app, flags->input);
  app->add_option("--output", flags->output,
                  "Write the plan here, as .csv or .json")
      ->type_name("FILE");
  AddHtmlOption(*app, flags->html);
  app->add_option_function<std::string>(
         "--time-limit,--timeout",
         [&limit = flags->solve.time_limit](const std::string& text) {
           limit = ParseTimeLimit(text);
         },
         "Search for this long, such as 5s (default: a fixed amount of work)")
      ->type_name("TIME");
  app->add_option("--threads", flags->solve.threads,
                  "Use at most this many threads (default: all cores)")
      ->type_name("N")
      ->check(CLI::Range(0, 1 << 16).description(""));
  app->add_flag("--keep-order", flags->input.keep_order,
                "Run a model's nodes in the order given");
  app->add_flag("--no-in-place", flags->input.no_in_place,
                "Give each of a model's tensors bytes of its own");
  app->add_flag("--validate,!--novalidate",
                "MiniMalloc's flag; every plan is verified anyway");
  app->add_flag("--json", flags->json, "Print one JSON object");
  return {app, [flags] { return Run(*flags); }};
}

}  // namespace tensorstow
