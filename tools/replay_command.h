// `tensorstow replay`: runs an allocation trace on a pool.

#ifndef TENSORSTOW_TOOLS_REPLAY_COMMAND_H_
#define TENSORSTOW_TOOLS_REPLAY_COMMAND_H_

#include "CLI/App.hpp"
#include "tensorstow/tools/command.h"

namespace tensorstow {

Command AddReplayCommand(CLI::App& parent);

}  // namespace tensorstow

#endif  // TENSORSTOW_TOOLS_REPLAY_COMMAND_H_
