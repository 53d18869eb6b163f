#include "tensorstow/runtime/c/base.h"

#include <pthread.h>

#include <cstdlib>
#include <cstring>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/status/status_macros.h"
#include "tensorstow/arena/cuda/simulator/simulated_driver.h"
#include "tensorstow/base/size.h"
#include "tensorstow/runtime/c/handles.h"
#include "tensorstow/runtime/version.h"

namespace tensorstow::c_api {
namespace {

constexpr int kMaxSimulatedDevices = 64;

// Not a thread_local: a thread may fail a call from its own destructors, and a
// library that is loaded late has little room for those.
pthread_key_t ErrorKey() {
  static const pthread_key_t key = [] {
    pthread_key_t made = 0;
    pthread_key_create(&made, std::free);
    return made;
  }();
  return key;
}

ts_status Remember(ts_status code, std::string_view message) {
  char* copy = strndup(message.empty() ? "" : message.data(), message.size());
  std::free(pthread_getspecific(ErrorKey()));
  pthread_setspecific(ErrorKey(), copy);
  return code;
}

}  // namespace

ts_status Fail(const absl::Status& status) noexcept {
  switch (status.code()) {
    case absl::StatusCode::kUnknown:
    case absl::StatusCode::kDeadlineExceeded:
    case absl::StatusCode::kAborted:
    case absl::StatusCode::kUnauthenticated:
      return Remember(TS_INTERNAL, status.message());
    default:
      return Remember(static_cast<ts_status>(status.code()), status.message());
  }
}

ts_status Fail(ts_status code, const char* message) noexcept {
  return Remember(code, message);
}

extern "C" {

const char* ts_last_error() {
  const void* message = pthread_getspecific(ErrorKey());
  return message != nullptr ? static_cast<const char*>(message) : "";
}

const char* ts_version() { return kProductVersion; }

ts_status ts_parse_size(const char* text, uint64_t* bytes) {
  return Call([&] { return Give(ParseSize(text), bytes); }, text, bytes);
}

ts_status ts_runtime_create(const ts_runtime_options* options,
                            ts_runtime** runtime) {
  const auto create = [&] {
    const ts_runtime_options given = options ? *options : ts_runtime_options{};
    RuntimeOptions wanted = {LimitOf(given.host_budget),
                             LimitOf(given.device_budget)};
    const int simulated = given.simulated_devices;
    if (simulated < 0 || simulated > kMaxSimulatedDevices) {
      return absl::InvalidArgumentError("0 to 64 devices can be simulated");
    }
    if (simulated != 0) {
      wanted.driver = SimulatedDriver::Create({.devices = simulated})->driver();
    }
    *runtime = new ts_runtime{std::make_shared<Runtime>(std::move(wanted))};
    return absl::OkStatus();
  };
  return Call(create, runtime);
}

ts_runtime* ts_runtime_default() {
  static auto* const runtime = new ts_runtime{std::make_shared<Runtime>()};
  return runtime;
}

void ts_runtime_destroy(ts_runtime* runtime) {
  if (runtime != ts_runtime_default()) delete runtime;
}

ts_status ts_runtime_device_count(ts_runtime* runtime, int* count) {
  return Call([&] { return Give(runtime->runtime->GpuCount(), count); },
              runtime, count);
}

ts_status ts_runtime_budget(ts_runtime* runtime, int device,
                            ts_budget* budget) {
  const auto read = [&]() -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(auto opened, runtime->runtime->GetDevice(device));
    *budget = Describe(opened->budget());
    return absl::OkStatus();
  };
  return Call(read, runtime, budget);
}

ts_status ts_runtime_set_budget(ts_runtime* runtime, int device,
                                uint64_t limit) {
  const auto set = [&]() -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(auto opened, runtime->runtime->GetDevice(device));
    return opened->SetBudget(limit);
  };
  return Call(set, runtime);
}

ts_status ts_runtime_trim(ts_runtime* runtime, uint64_t* bytes) {
  const auto trim = [&] {
    const uint64_t trimmed = runtime->runtime->Trim();
    if (bytes != nullptr) *bytes = trimmed;
    return absl::OkStatus();
  };
  return Call(trim, runtime);
}

}  // extern "C"
}  // namespace tensorstow::c_api
