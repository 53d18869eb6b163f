#include "tensorstow/tools/verify_command.h"

#include <memory>

#include "absl/status/status_macros.h"
#include "tensorstow/base/file.h"
#include "tensorstow/base/size.h"
#include "tensorstow/tools/open_input.h"
#include "tensorstow/tools/report.h"

namespace tensorstow {
namespace {

struct Flags {
  InputOptions input;
  std::string plan;
  bool json = false;
};

absl::StatusOr<Exit> Run(const Flags& flags) {
  ABSL_ASSIGN_OR_RETURN(const auto input, OpenInput(flags.input));
  ABSL_ASSIGN_OR_RETURN(const std::string contents, ReadFile(flags.plan));
  const absl::StatusOr<int64_t> arena =
      input->Verify(contents, FormatOf(flags.plan));
  Report report;
  report.json["valid"] = arena.ok();
  if (arena.ok()) {
    report.rows = {{"plan", "valid"}, {"arena", FormatSize(*arena)}};
    report.json["arena_bytes"] = *arena;
  } else if (absl::IsFailedPrecondition(arena.status())) {
    const std::string reason(arena.status().message());
    report.rows = {{"plan", "invalid"}, {"reason", reason}};
    report.json["reason"] = reason;
  } else {
    return InFile(flags.plan, arena.status());
  }
  report.Print(flags.json);
  return arena.ok() ? Exit::kSuccess : Exit::kRefused;
}

}  // namespace

Command AddVerifyCommand(CLI::App& parent) {
  const auto flags = std::make_shared<Flags>();
  CLI::App* app =
      parent.add_subcommand("verify", "Check a plan against its input");
  AddInputOptions(*app, flags->input);
  app->add_option("PLAN", flags->plan, "The plan (.csv or .json)")
      ->type_name("FILE")
      ->required();
  app->add_flag("--json", flags->json, "Print one JSON object");
  return {app, [flags] { return Run(*flags); }};
}

}  // namespace tensorstow
