// A device to test on, real or simulated, with a kernel that writes and checks
// patterns. The same test runs on both.

#ifndef TENSORSTOW_POOL_CUDA_TESTING_RIG_H_
#define TENSORSTOW_POOL_CUDA_TESTING_RIG_H_

#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "tensorstow/arena/cuda/device.h"
#include "tensorstow/arena/cuda/simulator/simulated_driver.h"
#include "tensorstow/pool/cuda/testing/pattern.h"

namespace tensorstow {

// Thread-safe. Its own driver calls must succeed, or it aborts.
class Rig {
 public:
  static std::unique_ptr<Rig> Simulated(SimulatorOptions options = {});
  // Null if the machine has no GPU.
  static std::unique_ptr<Rig> Gpu();
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;
  ~Rig();

  const std::shared_ptr<CudaDevice>& device() const { return device_; }
  SimulatedDriver* simulator() const { return simulator_.get(); }  // Or null.

  // Runs calls that must not be made to fail, as the rig's own are.
  static absl::Status Sheltered(absl::FunctionRef<absl::Status()> calls);
  // Whether this thread is in such a call.
  static bool sheltered();

  CUstream NewStream(unsigned flags = CU_STREAM_NON_BLOCKING);
  void Destroy(CUstream stream);
  // Makes `later` wait for what is on `earlier` now.
  void Follow(CUstream later, CUstream earlier);
  void Synchronize(CUstream stream);

  // These enqueue a kernel. A `late` one dawdles first, so that on a GPU an
  // unordered kernel overtakes it.
  void Fill(CUstream stream, void* block, size_t size, uint64_t seed);
  void Check(CUstream stream, void* block, size_t size, uint64_t seed,
             bool late = false);

  // Captures, in global mode, what `enqueue` puts on the stream.
  CUgraphExec Capture(CUstream stream, absl::FunctionRef<void()> enqueue);
  void Launch(CUgraphExec graph, CUstream stream);
  void Destroy(CUgraphExec graph);

  // Waits for the device. Fails if, since the last call, a check found a wrong
  // word or the simulated driver saw a rule broken.
  absl::Status Verdict();

 private:
  Rig(std::shared_ptr<CudaDevice> device,
      std::shared_ptr<SimulatedDriver> simulator);

  void Do(absl::FunctionRef<absl::Status()> calls);
  void Enqueue(CUstream stream, PatternCall call);

  const std::shared_ptr<CudaDevice> device_;
  const std::shared_ptr<SimulatedDriver> simulator_;
  const CudaDriver& driver_;
  CUmodule module_ = nullptr;
  CUfunction kernel_ = nullptr;
  PatternWord* mismatch_ = nullptr;  // Pinned.
};

}  // namespace tensorstow

#endif  // TENSORSTOW_POOL_CUDA_TESTING_RIG_H_
