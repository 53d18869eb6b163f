// Preloaded, this gives an unchanged CUDA build of PyTorch two simulated GPUs.
// Streams, events, copies and graphs work, and kernels do nothing. It also
// stands in for libtensorstow.so, whose default runtime gets the same driver.

#include <cuda_runtime_api.h>

#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "tensorstow/arena/cuda/device.h"
#include "tensorstow/arena/cuda/simulator/simulated_driver.h"
#include "tensorstow/runtime/c/handles.h"
#include "tensorstow/runtime/c/pool.h"
#include "tensorstow/runtime/runtime.h"

namespace tensorstow {
namespace {

constexpr int kDevices = 2;
constexpr uint64_t kCapacity = uint64_t{1} << 30;

struct Machine {
  Machine() {
    for (int i = 0; i < kDevices; ++i) {
      devices.push_back(CudaDevice::Open(i, simulator->driver()).value());
    }
    ts_runtime_default()->runtime = std::make_shared<Runtime>(
        RuntimeOptions{.driver = simulator->driver()});
  }

  std::shared_ptr<SimulatedDriver> simulator =
      SimulatedDriver::Create({.devices = kDevices, .capacity = kCapacity});
  std::vector<std::shared_ptr<CudaDevice>> devices;
};

Machine* const kMachine = new Machine;
thread_local int current = 0;

template <typename Function, typename... Arguments>
cudaError_t Call(Function CudaDriver::* function, Arguments... arguments) {
  const CudaDevice& device = *kMachine->devices[current];
  const absl::Status status =
      device.Run([&] { return (device.driver().*function)(arguments...); });
  if (absl::IsUnavailable(status)) return cudaErrorNotReady;
  return status.ok() ? cudaSuccess : cudaErrorUnknown;
}

template <typename T, typename Value>
cudaError_t Give(T* out, Value value) {
  *out = value;
  return cudaSuccess;
}

}  // namespace

// The names and signatures are NVIDIA's.
// NOLINTBEGIN(readability-*,bugprone-reserved-identifier,google-runtime-int)
extern "C" {

// The rules that were broken since the last call, a line each.
const char* simulated_violations() {
  static std::string text;
  text = absl::StrJoin(kMachine->simulator->TakeViolations(), "\n");
  return text.c_str();
}

cudaError_t cudaGetLastError() { return cudaSuccess; }
cudaError_t cudaPeekAtLastError() { return cudaSuccess; }
cudaError_t cudaDriverGetVersion(int* version) {
  return Give(version, CUDART_VERSION);
}
cudaError_t cudaGetDeviceCount(int* count) { return Give(count, kDevices); }
cudaError_t cudaGetDevice(int* device) { return Give(device, current); }
cudaError_t cudaSetDevice(int device) { return Give(&current, device); }
CUresult cuDevicePrimaryCtxGetState(CUdevice, unsigned*, int* active) {
  *active = 1;
  return CUDA_SUCCESS;
}
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  return Give(properties, cudaDeviceProp{.name = "Simulated",
                                         .totalGlobalMem = kCapacity,
                                         .warpSize = 32,
                                         .maxThreadsPerBlock = 1024,
                                         .major = 9,
                                         .multiProcessorCount = 1});
}
cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return Call(&CudaDriver::mem_get_info, free, total);
}
cudaError_t cudaDeviceSynchronize() {
  return Call(&CudaDriver::ctx_synchronize);
}
cudaError_t cudaDeviceCanAccessPeer(int* can, int, int) { return Give(can, 1); }
cudaError_t cudaDeviceEnablePeerAccess(int, unsigned) { return cudaSuccess; }

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  *least = 0;
  return Give(greatest, -1);
}
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags,
                                         int) {
  return Call(&CudaDriver::stream_create, stream, flags);
}
cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return Call(&CudaDriver::stream_create, stream, 0u);
}
cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return Call(&CudaDriver::stream_destroy, stream);
}
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return Call(&CudaDriver::stream_synchronize, stream);
}
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event,
                                unsigned flags) {
  return Call(&CudaDriver::stream_wait_event, stream, event, flags);
}
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return Call(&CudaDriver::event_create, event, flags);
}
cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return Call(&CudaDriver::event_destroy, event);
}
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return Call(&CudaDriver::event_record, event, stream);
}
cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream,
                                     unsigned) {
  return cudaEventRecord(event, stream);
}

cudaError_t cudaMalloc(void** data, size_t size) {
  return Call(&CudaDriver::mem_alloc, reinterpret_cast<CUdeviceptr*>(data),
              size);
}
cudaError_t cudaFree(void* data) {
  return Call(&CudaDriver::mem_free, ToAddress(data));
}
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes,
                                     const void* data) {
  ts_pool* pool = nullptr;
  ts_runtime_pool(ts_runtime_default(), 0, TS_MEMORY_PINNED, &pool);
  const bool pinned = pool->cuda->BlockSize(data) != 0;
  ts_pool_release(pool);
  return Give(&attributes->type,
              pinned ? cudaMemoryTypeHost : cudaMemoryTypeUnregistered);
}
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size,
                            cudaMemcpyKind, cudaStream_t stream) {
  return Call(&CudaDriver::memcpy_async, ToAddress(to), ToAddress(from), size,
              stream);
}
cudaError_t __cudaGetKernel(cudaKernel_t* kernel, const void*) {
  return Give(kernel, nullptr);
}
cudaError_t __cudaLaunchKernel() { return cudaSuccess; }
unsigned __cudaPushCallConfiguration() { return 0; }
cudaError_t __cudaPopCallConfiguration() { return cudaSuccess; }

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode*) {
  return cudaSuccess;
}
cudaError_t cudaStreamBeginCapture(cudaStream_t stream,
                                   cudaStreamCaptureMode mode) {
  return Call(&CudaDriver::stream_begin_capture, stream,
              static_cast<CUstreamCaptureMode>(mode));
}
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return Call(&CudaDriver::stream_end_capture, stream, graph);
}
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream,
                                     cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t*,
                                     const cudaGraphNode_t**,
                                     const cudaGraphEdgeData**, size_t*) {
  CUstreamCaptureStatus state = CU_STREAM_CAPTURE_STATUS_NONE;
  cuuint64_t number = 0;
  const cudaError_t error = Call(&CudaDriver::stream_get_capture_info, stream,
                                 &state, &number, nullptr, nullptr, nullptr);
  *status = static_cast<cudaStreamCaptureStatus>(state);
  if (id != nullptr) *id = number;
  return error;
}
cudaError_t cudaStreamIsCapturing(cudaStream_t stream,
                                  cudaStreamCaptureStatus* status) {
  return cudaStreamGetCaptureInfo(stream, status, nullptr, nullptr, nullptr,
                                  nullptr, nullptr);
}
cudaError_t cudaGraphGetNodes(cudaGraph_t, cudaGraphNode_t*, size_t* count) {
  return Give(count, 1);
}
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* exec,
                                          cudaGraph_t graph,
                                          unsigned long long flags) {
  return Call(&CudaDriver::graph_instantiate, exec, graph, flags);
}
cudaError_t cudaGraphLaunch(cudaGraphExec_t exec, cudaStream_t stream) {
  return Call(&CudaDriver::graph_launch, exec, stream);
}
cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return Call(&CudaDriver::graph_destroy, graph);
}
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t exec) {
  return Call(&CudaDriver::graph_exec_destroy, exec);
}

}  // extern "C"
// NOLINTEND(readability-*,bugprone-reserved-identifier,google-runtime-int)

}  // namespace tensorstow
