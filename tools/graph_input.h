// A kernel graph in JSON, as an input of `plan` and `verify`.

#ifndef TENSORSTOW_TOOLS_GRAPH_INPUT_H_
#define TENSORSTOW_TOOLS_GRAPH_INPUT_H_

#include <memory>

#include "absl/status/statusor.h"
#include "tensorstow/tools/input.h"

namespace tensorstow {

absl::StatusOr<std::unique_ptr<Input>> OpenGraphInput(
    const InputOptions& options);

}  // namespace tensorstow

#endif  // TENSORSTOW_TOOLS_GRAPH_INPUT_H_
