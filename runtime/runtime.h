// The assembled library: devices with their budgets and pools, sessions with
// their variables, and planned graphs.
//
//   Runtime runtime({.host_budget = 8ull << 30});
//   ABSL_ASSIGN_OR_RETURN(auto session, runtime.CreateSession(0));
//   ABSL_RETURN_IF_ERROR(LoadCheckpoint(*session, "model").status());
//   ABSL_ASSIGN_OR_RETURN(auto graph, runtime.LoadGraph(session, {&kernels}));

#ifndef TENSORSTOW_RUNTIME_RUNTIME_H_
#define TENSORSTOW_RUNTIME_RUNTIME_H_

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensorstow/arena/budget.h"
#include "tensorstow/arena/cuda/driver.h"
#include "tensorstow/lazy_array/lazy_array.h"
#include "tensorstow/runtime/device.h"
#include "tensorstow/runtime/loaded_graph.h"
#include "tensorstow/runtime/run_gate.h"
#include "tensorstow/varmgr/session.h"
#include "tensorstow/varmgr/session_options.h"
#include "tensorstow/varmgr/session_registry.h"

namespace tensorstow {

struct RuntimeOptions {
  uint64_t host_budget = Budget::kUnlimited;    // Pinned memory counts too.
  uint64_t device_budget = Budget::kUnlimited;  // Of each GPU.
  // Null means the machine's, which is loaded when a GPU is first asked for.
  std::shared_ptr<const CudaDriver> driver;
};

// Thread-safe. What it hands out keeps its own memory alive, so the runtime may
// end first, with work in flight. Its end removes the sessions.
class Runtime {
 public:
  explicit Runtime(RuntimeOptions options = {});

  // Zero on a machine with no CUDA driver.
  absl::StatusOr<int> GpuCount() const;
  // Opens the device on first use. After that it takes no lock.
  absl::StatusOr<std::shared_ptr<Device>> GetDevice(int id);

  // Returns every device's free memory, and reports how many bytes went.
  uint64_t Trim();

  // The session is on the host unless it names a device, and takes its memory
  // from that device's pools unless it brings its own.
  absl::StatusOr<std::shared_ptr<Session>> CreateSession(
      int64_t id, SessionOptions options = {});
  // Null if there is none.
  std::shared_ptr<Session> FindSession(int64_t id) const {
    return sessions_.Find(id);
  }
  // Its variable handles and its loaded graphs stay valid.
  absl::Status RemoveSession(int64_t id) { return sessions_.Remove(id); }

  // Plans the graph, takes its memory on the session's device, and binds its
  // variables. The graph need not outlive the call.
  absl::StatusOr<std::shared_ptr<LoadedGraph>> LoadGraph(
      const std::shared_ptr<Session>& session, const GraphSource& source,
      const GraphLoadOptions& options = {});
  // The same for graphs that never run together: they share the memory that the
  // largest needs, so a run overwrites the others' intermediate tensors.
  absl::StatusOr<std::vector<std::shared_ptr<LoadedGraph>>> LoadGraphs(
      const std::shared_ptr<Session>& session,
      std::span<const GraphSource> sources,
      const GraphLoadOptions& options = {});

  // Refuses new sessions, graphs and runs; waits for the runs in progress, so
  // the caller holds none, and for the devices; then removes the sessions and
  // trims. Pools stay usable. After a failure, call it again.
  absl::Status Shutdown();

 private:
  const RuntimeOptions options_;
  LazyArray<Device> devices_;  // The host first.
  SessionRegistry sessions_;
  const std::shared_ptr<RunGate> gate_ = std::make_shared<RunGate>();
};

}  // namespace tensorstow

#endif  // TENSORSTOW_RUNTIME_RUNTIME_H_
