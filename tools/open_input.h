// The flags that name and shape an input, and the choice of its reader.

#ifndef TENSORSTOW_TOOLS_OPEN_INPUT_H_
#define TENSORSTOW_TOOLS_OPEN_INPUT_H_

#include <memory>
#include <string>

#include "CLI/App.hpp"
#include "absl/status/statusor.h"
#include "tensorstow/tools/input.h"

namespace tensorstow {

// Adds INPUT, --dim, --capacity and --alignment. `options` must outlive the
// parse.
void AddInputOptions(CLI::App& app, InputOptions& options);

// Chooses the reader by the file's extension. Errors begin with the path.
absl::StatusOr<std::unique_ptr<Input>> OpenInput(const InputOptions& options);

// JSON for a name that ends in ".json". MiniMalloc takes any name for its CSV.
PlanFormat FormatOf(const std::string& path);

}  // namespace tensorstow

#endif  // TENSORSTOW_TOOLS_OPEN_INPUT_H_
