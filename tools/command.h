// What the subcommands of `tensorstow` have in common.

#ifndef TENSORSTOW_TOOLS_COMMAND_H_
#define TENSORSTOW_TOOLS_COMMAND_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "CLI/App.hpp"
#include "absl/status/statusor.h"

namespace tensorstow {

enum class Exit {
  kSuccess = 0,
  kRefused = 1,  // It does not fit, or the plan is invalid.
  kBadInput = 2,
};

struct Command {
  CLI::App* app = nullptr;  // Owned by the parent.
  // Runs once the flags are parsed. An error is printed, and means kBadInput.
  std::function<absl::StatusOr<Exit>()> run;
};

// Adds an option that takes a SIZE. `bytes` must outlive the parse.
CLI::Option* AddSizeOption(CLI::App& app, const std::string& name,
                           std::optional<int64_t>& bytes,
                           const std::string& help);

// Fails, before any long work, if `output` cannot be written or is the input.
// An empty name asks for no output.
absl::Status CheckOutput(const std::string& output, const std::string& input);

}  // namespace tensorstow

#endif  // TENSORSTOW_TOOLS_COMMAND_H_
