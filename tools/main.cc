// The `tensorstow` command.

#include <cstdio>
#include <iostream>
#include <vector>

#include "CLI/App.hpp"
#include "CLI/Config.hpp"
#include "CLI/Formatter.hpp"
#include "tensorstow/runtime/version.h"
#include "tensorstow/tools/command.h"
#include "tensorstow/tools/doctor_command.h"
#include "tensorstow/tools/plan_command.h"
#include "tensorstow/tools/replay_command.h"
#include "tensorstow/tools/report.h"
#include "tensorstow/tools/verify_command.h"
#include "tensorstow/tools/weights_command.h"

namespace tensorstow {
namespace {

Exit Fail(std::string_view cause) {
  std::cerr << "tensorstow: " << Printable(cause) << "\n";
  return Exit::kBadInput;
}

Exit Run(int argc, char** argv) {
  CLI::App app("The memory layer for machine-learning runtimes.", "tensorstow");
  app.set_version_flag("--version", kProductVersion);
  app.footer("The Python package adds `run` and `convert`.");
  app.require_subcommand(0, 1);
  const std::vector<Command> commands = {
      AddPlanCommand(app), AddVerifyCommand(app), AddReplayCommand(app),
      AddWeightsCommand(app), AddDoctorCommand(app)};
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? Exit::kSuccess : Exit::kBadInput;
  }
  for (const Command& command : commands) {
    if (!command.app->parsed()) continue;
    const absl::StatusOr<Exit> exit = command.run();
    if (!exit.ok()) return Fail(exit.status().message());
    return std::fflush(stdout) == 0 ? *exit : Fail("cannot write the output");
  }
  std::cerr << app.help();
  return Exit::kBadInput;
}

}  // namespace
}  // namespace tensorstow

int main(int argc, char** argv) {
  return static_cast<int>(tensorstow::Run(argc, argv));
}
