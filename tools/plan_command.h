// `tensorstow plan`.

#ifndef TENSORSTOW_TOOLS_PLAN_COMMAND_H_
#define TENSORSTOW_TOOLS_PLAN_COMMAND_H_

#include "CLI/App.hpp"
#include "tensorstow/tools/command.h"

namespace tensorstow {

Command AddPlanCommand(CLI::App& parent);

}  // namespace tensorstow

#endif  // TENSORSTOW_TOOLS_PLAN_COMMAND_H_
