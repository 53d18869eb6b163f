// `tensorstow doctor`: says what this machine offers.

#ifndef TENSORSTOW_TOOLS_DOCTOR_COMMAND_H_
#define TENSORSTOW_TOOLS_DOCTOR_COMMAND_H_

#include "CLI/App.hpp"
#include "tensorstow/tools/command.h"

namespace tensorstow {

Command AddDoctorCommand(CLI::App& parent);

}  // namespace tensorstow

#endif  // TENSORSTOW_TOOLS_DOCTOR_COMMAND_H_
