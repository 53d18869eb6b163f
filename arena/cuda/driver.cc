#include "tensorstow/arena/cuda/driver.h"

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <mutex>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace tensorstow {

namespace {

// How many forks lie between the first process and this one.
std::atomic<int> fork_generation = 0;
// The generation that initialised a real driver, which its children inherit in
// an unusable state.
std::atomic<int> initialised_in = -1;

int WatchForks() {
  static std::once_flag once;
  std::call_once(once, [] {
    pthread_atfork(nullptr, nullptr, [] { ++fork_generation; });
  });
  return fork_generation;
}

absl::Status ForkedError() {
  return absl::FailedPreconditionError(
      "CUDA cannot be used in a process that was forked after it started");
}

absl::Status Unavailable(std::string_view cause) {
  return absl::UnavailableError(absl::StrCat("CUDA is not available: ", cause));
}

template <typename Pointer>
absl::Status Resolve(PFN_cuGetProcAddress_v12000 get_proc_address,
                     const char* symbol, int version,
                     DriverFunction<Pointer>& function) {
  void* address = nullptr;
  if (get_proc_address(symbol, &address, version,
                       CU_GET_PROC_ADDRESS_LEGACY_STREAM,
                       nullptr) != CUDA_SUCCESS ||
      address == nullptr) {
    return Unavailable(absl::StrCat("the driver lacks ", symbol));
  }
  function.Bind(reinterpret_cast<Pointer>(address));
  return absl::OkStatus();
}

}  // namespace

absl::Status DriverEntry::CheckProcess() const {
  return driver_.forked() ? ForkedError() : absl::OkStatus();
}

absl::Status DriverEntry::ToStatus(CUresult result) const {
  absl::StatusCode code = absl::StatusCode::kInternal;
  switch (result) {
    case CUDA_SUCCESS:
      return absl::OkStatus();
    case CUDA_ERROR_NOT_READY:
      // Polling gets this often, and a status with no message is free.
      return absl::UnavailableError("");
    case CUDA_ERROR_OUT_OF_MEMORY:
      code = absl::StatusCode::kResourceExhausted;
      break;
    case CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED:
      code = absl::StatusCode::kAlreadyExists;
      break;
    case CUDA_ERROR_STREAM_CAPTURE_IMPLICIT:
      code = absl::StatusCode::kAborted;
      break;
    default:
      break;
  }
  const char* name = driver_.error_name ? driver_.error_name(result) : nullptr;
  return {code, absl::StrCat(symbol_, " failed with ",
                             name != nullptr ? name : "error", " (",
                             static_cast<int>(result), ")")};
}

CudaDriver::CudaDriver() : generation_(WatchForks()) {}

bool CudaDriver::forked() const {
  return generation_ != fork_generation.load(std::memory_order_relaxed);
}

absl::StatusOr<std::shared_ptr<const CudaDriver>> LoadCudaDriver(
    const std::string& library) {
  auto driver = std::make_shared<CudaDriver>();
  if (initialised_in >= 0 && initialised_in != fork_generation) {
    return ForkedError();
  }
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps one for each thread.
    const char* cause = dlerror();
    return Unavailable(
        absl::StrCat("no NVIDIA driver was found (", cause, ")"));
  }
  const auto get_proc_address = reinterpret_cast<PFN_cuGetProcAddress_v12000>(
      dlsym(handle, "cuGetProcAddress_v2"));
  const auto get_error_name = reinterpret_cast<PFN_cuGetErrorName_v6000>(
      dlsym(handle, "cuGetErrorName"));
  if (get_proc_address == nullptr || get_error_name == nullptr) {
    return Unavailable(absl::StrCat(library, " is not a driver for CUDA ",
                                    FormatCudaVersion(CudaDriver::kMinVersion),
                                    " or later"));
  }
  driver->error_name = [get_error_name](CUresult result) {
    const char* name = nullptr;
    get_error_name(result, &name);
    return name;
  };
#define TS_RESOLVE(member, symbol, version) \
  ABSL_RETURN_IF_ERROR(                     \
      Resolve(get_proc_address, #symbol, version, driver->member));
  TS_CUDA_FUNCTIONS(TS_RESOLVE)
#undef TS_RESOLVE
  if (const absl::Status status = driver->init(0); !status.ok()) {
    return Unavailable(status.message());
  }
  initialised_in = fork_generation.load();
  return driver;
}

std::string FormatCudaVersion(int version) {
  return absl::StrCat(version / 1000, ".", version % 1000 / 10);
}

}  // namespace tensorstow
