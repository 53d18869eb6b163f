// The table of CUDA driver functions: the one seam to the GPU. It is filled
// from libcuda at run time, or by the simulated driver.
//
//   ABSL_ASSIGN_OR_RETURN(auto driver, LoadCudaDriver());
//   int count = 0;
//   ABSL_RETURN_IF_ERROR(driver->device_get_count(&count));

#ifndef TENSORSTOW_ARENA_CUDA_DRIVER_H_
#define TENSORSTOW_ARENA_CUDA_DRIVER_H_

#include <cuda.h>
#include <cudaTypedefs.h>

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

// Each row is a member of CudaDriver, its symbol, and the version of the
// symbol's signature. The version picks both the type and the entry point.
// clang-format off
#define TS_CUDA_FUNCTIONS(X)                                            \
  X(init, cuInit, 2000)                                                 \
  X(driver_get_version, cuDriverGetVersion, 2020)                       \
  X(device_get_count, cuDeviceGetCount, 2000)                           \
  X(device_get, cuDeviceGet, 2000)                                      \
  X(device_get_name, cuDeviceGetName, 2000)                             \
  X(device_total_mem, cuDeviceTotalMem, 3020)                           \
  X(device_get_attribute, cuDeviceGetAttribute, 2000)                   \
  X(device_can_access_peer, cuDeviceCanAccessPeer, 4000)                \
  X(primary_ctx_retain, cuDevicePrimaryCtxRetain, 7000)                 \
  X(primary_ctx_release, cuDevicePrimaryCtxRelease, 11000)              \
  X(ctx_push_current, cuCtxPushCurrent, 4000)                           \
  X(ctx_pop_current, cuCtxPopCurrent, 4000)                             \
  X(ctx_synchronize, cuCtxSynchronize, 2000)                            \
  X(ctx_enable_peer_access, cuCtxEnablePeerAccess, 4000)                \
  X(mem_get_info, cuMemGetInfo, 3020)                                   \
  X(mem_alloc, cuMemAlloc, 3020)                                        \
  X(mem_free, cuMemFree, 3020)                                          \
  X(mem_host_alloc, cuMemHostAlloc, 2020)                               \
  X(mem_free_host, cuMemFreeHost, 2000)                                 \
  X(mem_get_granularity, cuMemGetAllocationGranularity, 10020)          \
  X(mem_address_reserve, cuMemAddressReserve, 10020)                    \
  X(mem_address_free, cuMemAddressFree, 10020)                          \
  X(mem_create, cuMemCreate, 10020)                                     \
  X(mem_release, cuMemRelease, 10020)                                   \
  X(mem_map, cuMemMap, 10020)                                           \
  X(mem_unmap, cuMemUnmap, 10020)                                       \
  X(mem_set_access, cuMemSetAccess, 10020)                              \
  X(memcpy_async, cuMemcpyAsync, 4000)                                  \
  X(stream_create, cuStreamCreate, 2000)                                \
  X(stream_destroy, cuStreamDestroy, 4000)                              \
  X(stream_get_id, cuStreamGetId, 12000)                                \
  X(stream_synchronize, cuStreamSynchronize, 2000)                      \
  X(stream_wait_event, cuStreamWaitEvent, 3020)                         \
  X(stream_begin_capture, cuStreamBeginCapture, 10010)                  \
  X(stream_end_capture, cuStreamEndCapture, 10000)                      \
  X(stream_get_capture_info, cuStreamGetCaptureInfo, 11030)             \
  X(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, 10010)    \
  X(event_create, cuEventCreate, 2000)                                  \
  X(event_destroy, cuEventDestroy, 4000)                                \
  X(event_record, cuEventRecord, 2000)                                  \
  X(event_query, cuEventQuery, 2000)                                    \
  X(event_synchronize, cuEventSynchronize, 2000)                        \
  X(graph_instantiate, cuGraphInstantiateWithFlags, 11040)              \
  X(graph_launch, cuGraphLaunch, 10000)                                 \
  X(graph_destroy, cuGraphDestroy, 10000)                               \
  X(graph_exec_destroy, cuGraphExecDestroy, 10000)                      \
  X(module_load_data, cuModuleLoadData, 2000)                           \
  X(module_get_function, cuModuleGetFunction, 2000)                     \
  X(module_unload, cuModuleUnload, 2000)                                \
  X(launch_kernel, cuLaunchKernel, 4000)
// clang-format on

namespace tensorstow {

struct CudaDriver;

// What the entries of the table have in common.
class DriverEntry {
 public:
  DriverEntry(const CudaDriver& driver, const char* symbol)
      : driver_(driver), symbol_(symbol) {}

  const char* symbol() const { return symbol_; }

 protected:
  // Fails in a process that was forked after the table was made.
  absl::Status CheckProcess() const;
  absl::Status ToStatus(CUresult result) const;

 private:
  const CudaDriver& driver_;
  const char* symbol_;
};

template <typename Pointer>
class DriverFunction;

// A failure names the function and the driver's error. Lack of memory is
// kResourceExhausted, CUDA_ERROR_NOT_READY is kUnavailable, a peer that is
// enabled already is kAlreadyExists, and CUDA_ERROR_STREAM_CAPTURE_IMPLICIT is
// kAborted.
template <typename... Arguments>
class DriverFunction<CUresult (*)(Arguments...)> : public DriverEntry {
 public:
  using DriverEntry::DriverEntry;

  void Bind(std::function<CUresult(Arguments...)> function) {
    function_ = std::move(function);
  }
  absl::Status operator()(Arguments... arguments) const {
    if (absl::Status status = CheckProcess(); !status.ok()) return status;
    return ToStatus(function_(arguments...));
  }

 private:
  std::function<CUresult(Arguments...)> function_;
};

// Thread-safe once filled. A null stream means the legacy default stream,
// however the caller was compiled. A forked child never reaches the driver.
struct CudaDriver {
  static constexpr int kMinVersion = 12000;

  CudaDriver();
  CudaDriver(const CudaDriver&) = delete;
  CudaDriver& operator=(const CudaDriver&) = delete;

  // Whether this process was forked after the table was made.
  bool forked() const;

// NOLINTBEGIN(bugprone-macro-parentheses): `member` is being declared.
#define TS_DECLARE(member, symbol, version) \
  DriverFunction<PFN_##symbol##_v##version> member{*this, #symbol};
  TS_CUDA_FUNCTIONS(TS_DECLARE)
#undef TS_DECLARE
  // NOLINTEND(bugprone-macro-parentheses)

  // Gives a result's name, or null. May be empty.
  std::function<const char*(CUresult)> error_name;

 private:
  const int generation_;
};

// Loads and initialises the driver, which then stays loaded. Without a driver
// or a device the error is kUnavailable, and says which is missing.
absl::StatusOr<std::shared_ptr<const CudaDriver>> LoadCudaDriver(
    const std::string& library = "libcuda.so.1");

// "12.4" for 12040.
std::string FormatCudaVersion(int version);

}  // namespace tensorstow

#endif  // TENSORSTOW_ARENA_CUDA_DRIVER_H_
