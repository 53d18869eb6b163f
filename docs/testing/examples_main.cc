// Usage: PAGE=docs/NAME.md examples
// Runs the C++ statements of a page of the manual, with the simulated driver in
// place of the machine's.

#include <cuda_runtime_api.h>

#include <cstdlib>
#include <iostream>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensorstow/arena/cuda/device.h"
#include "tensorstow/arena/cuda/driver.h"
#include "tensorstow/arena/cuda/simulator/simulated_driver.h"

// extract.py makes this from the pages.
absl::Status RunExamples(std::string_view page);

namespace {

using tensorstow::CudaDriver;

const auto kSimulator = tensorstow::SimulatedDriver::Create();

// The examples ignore CUDA's results, so a failure here ends the program.
template <typename Function, typename... Arguments>
cudaError_t Call(Function CudaDriver::* function, Arguments... arguments) {
  static const auto device = tensorstow::CudaDevice::Open(0).value();
  const absl::Status status =
      device->Run([&] { return (device->driver().*function)(arguments...); });
  if (!status.ok()) throw absl::BadStatusOrAccess(status);
  return cudaSuccess;
}

}  // namespace

// The linker sends calls of LoadCudaDriver here.
#define QUOTE(symbol) #symbol
#define WRAPPER(symbol) "__wrap_" QUOTE(symbol)
absl::StatusOr<std::shared_ptr<const CudaDriver>> LoadSimulator(
    const std::string&) asm(WRAPPER(LOAD_CUDA_DRIVER));
absl::StatusOr<std::shared_ptr<const CudaDriver>> LoadSimulator(
    const std::string&) {
  return kSimulator->driver();
}

// As much of CUDA's runtime as the examples call.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return Call(&CudaDriver::stream_create, stream, 0U);
}
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size,
                            cudaMemcpyKind, cudaStream_t stream) {
  return Call(&CudaDriver::memcpy_async, reinterpret_cast<CUdeviceptr>(to),
              reinterpret_cast<CUdeviceptr>(from), size, stream);
}
cudaError_t cudaStreamBeginCapture(cudaStream_t stream,
                                   cudaStreamCaptureMode mode) {
  return Call(&CudaDriver::stream_begin_capture, stream,
              static_cast<CUstreamCaptureMode>(mode));
}
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return Call(&CudaDriver::stream_end_capture, stream, graph);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

int main() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread.
  const char* page = std::getenv("PAGE");
  absl::Status status = RunExamples(page != nullptr ? page : "");
  for (const std::string& violation : kSimulator->TakeViolations()) {
    status.Update(absl::InternalError(violation));
  }
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
