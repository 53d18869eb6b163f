// What stands behind the C API's handles, and the guard around each call.

#ifndef TENSORSTOW_RUNTIME_C_HANDLES_H_
#define TENSORSTOW_RUNTIME_C_HANDLES_H_

#include <atomic>
#include <exception>
#include <memory>
#include <new>

#include "absl/status/status.h"
#include "tensorstow/pool/cuda/cuda_pool.h"
#include "tensorstow/pool/pool.h"
#include "tensorstow/pool/resource.h"
#include "tensorstow/runtime/c/base.h"
#include "tensorstow/runtime/runtime.h"

// NOLINTBEGIN(readability-identifier-naming): these are the C API's names.
struct ts_runtime {
  std::shared_ptr<tensorstow::Runtime> runtime;
};

struct ts_pool {
  tensorstow::Pool* host;      // `resource`, if it is one of these,
  tensorstow::CudaPool* cuda;  // or null.
  std::shared_ptr<tensorstow::Resource> resource;
  std::shared_ptr<tensorstow::Runtime> runtime;
};

struct ts_interrupt {
  std::atomic<bool> raised = false;
};
// NOLINTEND(readability-identifier-naming)

namespace tensorstow::c_api {

// These set ts_last_error.
ts_status Fail(const absl::Status& status) noexcept;
ts_status Fail(ts_status code, const char* message) noexcept;

// Runs `body`, which returns an absl::Status, unless one of the `required`
// arguments is null. No exception leaves it.
template <typename Body, typename... Pointers>
[[gnu::always_inline]] inline ts_status Call(
    const Body& body, const Pointers*... required) noexcept {
  if ((... || (required == nullptr))) [[unlikely]] {
    return Fail(TS_INVALID_ARGUMENT, "a required argument is null");
  }
  try {
    const absl::Status status = body();
    return status.ok() ? TS_OK : Fail(status);
  } catch (const std::bad_alloc&) {
    return Fail(TS_OUT_OF_MEMORY, "the process's heap is exhausted");
  } catch (const std::exception& error) {
    return Fail(TS_INTERNAL, error.what());
  }
}

// Stores a result, if there is one.
template <typename T, typename Out>
absl::Status Give(absl::StatusOr<T>&& result, Out* out) {
  if (!result.ok()) [[unlikely]]
    return std::move(result).status();
  *out = *std::move(result);
  return absl::OkStatus();
}

// In options, zero means no limit.
inline uint64_t LimitOf(uint64_t budget) {
  return budget == 0 ? Budget::kUnlimited : budget;
}

inline ts_budget Describe(const Budget& budget) {
  return {budget.limit(), budget.used(), budget.peak()};
}

inline const std::atomic<bool>* FlagOf(const ts_interrupt* interrupt) {
  return interrupt != nullptr ? &interrupt->raised : nullptr;
}

}  // namespace tensorstow::c_api

#endif  // TENSORSTOW_RUNTIME_C_HANDLES_H_
