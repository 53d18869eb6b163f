// A table of buffers in MiniMalloc's format, as input to `plan` and `verify`.

#ifndef TENSORSTOW_TOOLS_CSV_INPUT_H_
#define TENSORSTOW_TOOLS_CSV_INPUT_H_

#include <memory>

#include "absl/status/statusor.h"
#include "tensorstow/tools/input.h"

namespace tensorstow {

// Errors begin with the path.
absl::StatusOr<std::unique_ptr<Input>> OpenCsvInput(
    const InputOptions& options);

}  // namespace tensorstow

#endif  // TENSORSTOW_TOOLS_CSV_INPUT_H_
