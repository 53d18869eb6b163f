// A CUDA driver that needs no GPU, and that holds its callers to the rules.
//
//   auto simulator = SimulatedDriver::Create({.capacity = 80ull << 30});
//   ABSL_ASSIGN_OR_RETURN(auto device,
//                         CudaDevice::Open(0, simulator->driver()));
//   ...
//   EXPECT_THAT(simulator->TakeViolations(), IsEmpty());

#ifndef TENSORSTOW_ARENA_CUDA_SIMULATOR_SIMULATED_DRIVER_H_
#define TENSORSTOW_ARENA_CUDA_SIMULATOR_SIMULATED_DRIVER_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "tensorstow/arena/cuda/driver.h"
#include "tensorstow/arena/cuda/simulator/memory.h"
#include "tensorstow/arena/cuda/simulator/scheduler.h"
#include "tensorstow/arena/cuda/simulator/streams.h"
#include "tensorstow/arena/cuda/simulator/violations.h"
#include "tensorstow/arena/cuda/simulator/work.h"

namespace tensorstow {

struct SimulatorOptions {
  int devices = 1;  // At most 64. Each can reach all the others.
  // Of each device, and of pinned memory.
  uint64_t capacity = uint64_t{80} << 30;
  bool virtual_memory = true;
  // The chance that a call lets a random stream take a step. At zero, work
  // runs only when the host waits for it, and only as far as it must.
  double pace = 0;
  uint64_t seed = 0;
};

// Where the real driver leaves a mistake undefined, or documents nothing, this
// one notes a violation. Thread-safe: each call takes one lock.
class SimulatedDriver : public std::enable_shared_from_this<SimulatedDriver> {
 public:
  // Turns a launch's arguments into what the kernel does.
  using Kernel = std::function<simulator::Work(void** arguments)>;
  // Asked before each call, with its symbol, under the lock. True fails it.
  using FaultPlan = std::function<bool(std::string_view symbol)>;

  static std::shared_ptr<SimulatedDriver> Create(SimulatorOptions options = {});

  // The table keeps the simulator alive.
  std::shared_ptr<const CudaDriver> driver() {
    return {shared_from_this(), &table_};
  }

  // Every module has this kernel from now on.
  void DefineKernel(const std::string& name, Kernel kernel);
  // A failed call does nothing, and gives CUDA_ERROR_OUT_OF_MEMORY.
  void SetFaults(FaultPlan plan);
  // Fails the nth call from now, counted from 1, and no other.
  void FailCall(uint64_t nth);
  // Work enqueued from now on does not run while the stream is stalled.
  void SetStalled(CUstream stream, bool stalled);

  // Returns the rules broken since the last call.
  std::vector<std::string> TakeViolations();
  // Whether `later` has waited, directly or not, for work on `earlier` that
  // the host had not seen finish.
  bool HasWaitedFor(CUstream later, CUstream earlier);
  // Whether work that the host has not seen finish touches the range.
  bool InUse(Range range);
  // The calls to one function, or to all.
  uint64_t Calls(std::string_view symbol = {});
  uint64_t UsedBytes(int device = 0);
  uint64_t TouchedAddressBytes();
  // Reservations, handles, mappings, streams, events and graphs.
  size_t LiveObjects();

 private:
  // What a call needs before it may run.
  enum class Needs { kNothing, kContext, kContextAndNoCapture };

  explicit SimulatedDriver(SimulatorOptions options);

  template <typename Function, typename Body>
  void Define(Function& function, Needs needs, Body body);
  CUresult Enter(std::string_view symbol, Needs needs);
  void DefineDevices();
  void DefineMemory();
  void DefineStreams();
  void DefineWork();
  CUresult Copy(Range from, uint64_t to, CUstream stream);
  int current_device() { return streams_.thread().contexts.back(); }

  const SimulatorOptions options_;
  CudaDriver table_;
  std::mutex mutex_;
  simulator::Violations violations_;
  simulator::Memory memory_;
  simulator::Scheduler scheduler_;
  simulator::Streams streams_;
  std::map<std::string, Kernel, std::less<>> kernels_;
  FaultPlan faults_;
  std::map<std::string_view, uint64_t> calls_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_ARENA_CUDA_SIMULATOR_SIMULATED_DRIVER_H_
