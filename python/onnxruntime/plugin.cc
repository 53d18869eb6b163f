// libtensorstow_onnxruntime.so, for bindings that cannot name an OrtAllocator.
// It poses as a library of custom operators, because that is the one way in
// which ONNX Runtime's Python module hands out its C API.

#include <onnxruntime_c_api.h>

#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "tensorstow.h"
#include "tensorstow/onnxruntime_allocator.h"

namespace {

using ::tensorstow::OnnxRuntimeAllocator;

// Before this, the Python module's environment is not the C API's.
constexpr int kOldestApi = 23;

OrtStatus* Configure(const OrtApi& api, OrtSessionOptions* options) {
  static std::mutex mutex;
  // One for each copy of ONNX Runtime. Values may be freed after main returns.
  static auto* const allocators =
      new std::map<const OrtApi*, std::unique_ptr<OnnxRuntimeAllocator>>;
  const std::lock_guard lock(mutex);
  std::unique_ptr<OnnxRuntimeAllocator>& registered = (*allocators)[&api];
  if (registered == nullptr) {
    auto allocator = std::make_unique<OnnxRuntimeAllocator>(api);
    // There is one environment, which this reference keeps for good.
    OrtEnv* env = nullptr;
    OrtStatus* status =
        api.CreateEnv(ORT_LOGGING_LEVEL_WARNING, "tensorstow", &env);
    if (status != nullptr) return status;
    allocator->Register(env);
    registered = std::move(allocator);
  }
  registered->Configure(options);
  return nullptr;
}

}  // namespace

extern "C" TS_API OrtStatus* RegisterCustomOps(OrtSessionOptions* options,
                                               const OrtApiBase* base) {
  const OrtApi* api = base->GetApi(kOldestApi);
  if (api == nullptr) {
    return base->GetApi(1)->CreateStatus(
        ORT_FAIL, "Tensorstow needs ONNX Runtime 1.23 or later");
  }
  try {
    return Configure(*api, options);
  } catch (const std::exception& error) {
    return api->CreateStatus(ORT_FAIL, error.what());
  }
}
