// `tensorstow verify`.

#ifndef TENSORSTOW_TOOLS_VERIFY_COMMAND_H_
#define TENSORSTOW_TOOLS_VERIFY_COMMAND_H_

#include "CLI/App.hpp"
#include "tensorstow/tools/command.h"

namespace tensorstow {

Command AddVerifyCommand(CLI::App& parent);

}  // namespace tensorstow

#endif  // TENSORSTOW_TOOLS_VERIFY_COMMAND_H_
