// Turns Ctrl-C into a request to finish.

#ifndef TENSORSTOW_TOOLS_INTERRUPT_H_
#define TENSORSTOW_TOOLS_INTERRUPT_H_

#include <atomic>

namespace tensorstow {

// Returns a flag that SIGINT sets from now on. Another SIGINT, over a second
// later, ends the process as usual.
const std::atomic<bool>& CatchInterrupt();

}  // namespace tensorstow

#endif  // TENSORSTOW_TOOLS_INTERRUPT_H_
