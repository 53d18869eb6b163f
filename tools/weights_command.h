// `tensorstow weights`: loads a checkpoint, and reports how long that took.

#ifndef TENSORSTOW_TOOLS_WEIGHTS_COMMAND_H_
#define TENSORSTOW_TOOLS_WEIGHTS_COMMAND_H_

#include "CLI/App.hpp"
#include "tensorstow/tools/command.h"

namespace tensorstow {

Command AddWeightsCommand(CLI::App& parent);

}  // namespace tensorstow

#endif  // TENSORSTOW_TOOLS_WEIGHTS_COMMAND_H_
