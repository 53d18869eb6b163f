// Gives sessions their memory from a device's pools, so that one budget covers
// variables, graphs and run-time allocations, and each can use what the others
// have freed.

#ifndef TENSORSTOW_RUNTIME_POOL_MEMORY_H_
#define TENSORSTOW_RUNTIME_POOL_MEMORY_H_

#include <memory>

#include "tensorstow/runtime/device.h"
#include "tensorstow/varmgr/memory.h"

namespace tensorstow {

// As with cudaFree, freeing CUDA memory waits for the device's work first.
MemoryProvider MemoriesOf(std::shared_ptr<Device> device);

}  // namespace tensorstow

#endif  // TENSORSTOW_RUNTIME_POOL_MEMORY_H_
