// An OrtAllocator over a Tensorstow pool, for ONNX Runtime 1.15 and later.
//
//   tensorstow::OnnxRuntimeAllocator allocator(Ort::GetApi());
//   Ort::Env env;
//   allocator.Register(env);
//   Ort::SessionOptions options;
//   allocator.Configure(options);
//   Ort::Session session(env, "model.onnx", options);
//
// It needs libtensorstow.so and ONNX Runtime's headers.

#ifndef TENSORSTOW_PYTHON_ONNXRUNTIME_ONNXRUNTIME_ALLOCATOR_H_
#define TENSORSTOW_PYTHON_ONNXRUNTIME_ONNXRUNTIME_ALLOCATOR_H_

#include <onnxruntime_c_api.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <string>

#include "tensorstow.h"

namespace tensorstow {

struct OnnxRuntimeAllocatorOptions {
  ts_runtime* runtime = ts_runtime_default();  // Must outlive the allocator.
  int device = TS_HOST;
  // For a CUDA device: the provider's `user_compute_stream`, which must outlive
  // the allocator. ONNX Runtime frees a block while kernels still use it, and
  // names no stream then, so every block follows this one.
  ts_cuda_stream compute_stream = nullptr;
};

// Thread-safe. It must outlive the environment, and every session and value
// that drew on it. Failures throw std::runtime_error, because ONNX Runtime
// checks for no null block but turns an exception into the call's status.
class OnnxRuntimeAllocator : public OrtAllocator {
 public:
  explicit OnnxRuntimeAllocator(const OrtApi& api,
                                const OnnxRuntimeAllocatorOptions& options = {})
      : OrtAllocator{},
        api_(api),
        options_(options),
        info_(nullptr, api.ReleaseMemoryInfo) {
    const bool on_host = options.device == TS_HOST;
    ts_pool* pool = nullptr;
    Check(ts_runtime_pool(options.runtime, options.device, TS_MEMORY_DEVICE,
                          &pool));
    pool_.reset(pool);
    OrtMemoryInfo* info = nullptr;
    Check(api.CreateMemoryInfo(on_host ? "Cpu" : "Cuda", OrtDeviceAllocator,
                               on_host ? 0 : options.device, OrtMemTypeDefault,
                               &info));
    info_.reset(info);
    if (!on_host) {
      Check(ts_stream_register(pool, options.compute_stream, &stream_));
    }
    FillTable();
  }

  OnnxRuntimeAllocator(const OnnxRuntimeAllocator&) = delete;
  OnnxRuntimeAllocator& operator=(const OnnxRuntimeAllocator&) = delete;

  ~OnnxRuntimeAllocator() {
    if (stream_ != nullptr) Report(ts_stream_retire(pool(), stream_));
  }

  // Makes this the environment's allocator for its device.
  void Register(OrtEnv* env) { Check(api_.RegisterAllocator(env, this)); }

  // Makes a session use the environment's allocators. Memory patterns are
  // turned off: one block for all tensors is larger than their live peak.
  void Configure(OrtSessionOptions* session) const {
    Check(
        api_.AddSessionConfigEntry(session, "session.use_env_allocators", "1"));
    Check(api_.DisableMemPattern(session));
  }

  // The device's own pool, for statistics, traces and ts_pool_trim.
  ts_pool* pool() const { return pool_.get(); }

 private:
  static OnnxRuntimeAllocator& Self(OrtAllocator* base) {
    return *static_cast<OnnxRuntimeAllocator*>(base);
  }
  static const OnnxRuntimeAllocator& Self(const OrtAllocator* base) {
    return *static_cast<const OnnxRuntimeAllocator*>(base);
  }

  void FillTable() {
    version = ORT_API_VERSION;
    Alloc = [](OrtAllocator* base, size_t size) {
      return Self(base).AllocateReady(size);
    };
    Free = [](OrtAllocator* base, void* block) {
      Report(ts_free(Self(base).pool(), block, 0));
    };
    Info = [](const OrtAllocator* base) -> const OrtMemoryInfo* {
      return Self(base).info_.get();
    };
#if ORT_API_VERSION >= 18
    // Weights need no arena of their own, since they strand no free page.
    Reserve = [](OrtAllocator* base, size_t size) {
      void* block = Self(base).AllocateReady(size);
      Self(base).reserves_.fetch_add(1, std::memory_order_relaxed);
      return block;
    };
#endif
#if ORT_API_VERSION >= 23
    GetStats = [](const OrtAllocator* base, OrtKeyValuePairs** pairs) noexcept {
      return Self(base).WriteStats(pairs);
    };
    if (stream_ == nullptr) return;
    AllocOnStream = [](OrtAllocator* base, size_t size, OrtSyncStream* stream) {
      return Self(base).AllocateOn(stream, size);
    };
#endif
  }

  void* AllocateReady(size_t size) {
    void* block = nullptr;
    Check(ts_allocate(pool(), size, 0, &block));
    if (stream_ != nullptr && block != nullptr &&
        ts_stream_record(pool(), stream_, block) != TS_OK) {
      const std::string why = ts_last_error();
      Report(ts_free(pool(), block, size));
      throw std::runtime_error("Tensorstow: " + why);
    }
    return block;
  }

#if ORT_API_VERSION >= 23
  void* AllocateOn(OrtSyncStream* stream, size_t size) {
    if (stream == nullptr) return AllocateReady(size);
    if (api_.SyncStream_GetHandle(stream) != options_.compute_stream) {
      throw std::runtime_error(
          "Tensorstow: the session runs on a stream that the allocator does "
          "not follow; give its compute_stream to the CUDA provider as "
          "user_compute_stream");
    }
    void* block = nullptr;
    Check(ts_stream_allocate(pool(), stream_, size, &block));
    return block;
  }

  OrtStatus* WriteStats(OrtKeyValuePairs** pairs) const {
    ts_pool_stats stats;
    ts_budget budget;
    if (ts_pool_get_stats(pool(), &stats) != TS_OK ||
        ts_runtime_budget(options_.runtime, options_.device, &budget) !=
            TS_OK) {
      return api_.CreateStatus(ORT_FAIL, ts_last_error());
    }
    api_.CreateKeyValuePairs(pairs);
    const auto add = [&](const char* key, uint64_t value) {
      // TS_UNLIMITED becomes -1, which is ONNX Runtime's word for it.
      api_.AddKeyValuePair(*pairs, key,
                           std::to_string(static_cast<int64_t>(value)).c_str());
    };
    add("Limit", budget.limit);
    add("InUse", stats.live_bytes);
    add("MaxInUse", stats.peak_live_bytes);
    add("TotalAllocated", stats.reserved_bytes);
    add("NumAllocs", stats.allocations);
    add("NumReserves", reserves_.load(std::memory_order_relaxed));
    return nullptr;
  }
#endif

  static void Check(ts_status status) {
    if (status == TS_OK) return;
    throw std::runtime_error(std::string("Tensorstow: ") + ts_last_error());
  }

  void Check(OrtStatus* status) const {
    if (status == nullptr) return;
    const std::string why = api_.GetErrorMessage(status);
    api_.ReleaseStatus(status);
    throw std::runtime_error(why);
  }

  // For calls made from destructors, which have no way to fail.
  static void Report(ts_status status) {
    if (status == TS_OK) return;
    std::fprintf(stderr, "Tensorstow: %s\n", ts_last_error());
  }

  const OrtApi& api_;
  const OnnxRuntimeAllocatorOptions options_;
  std::unique_ptr<ts_pool, void (*)(ts_pool*)> pool_{nullptr, ts_pool_release};
  std::unique_ptr<OrtMemoryInfo, void (*)(OrtMemoryInfo*)> info_;
  ts_stream* stream_ = nullptr;  // Null on the host.
  std::atomic<uint64_t> reserves_{0};
};

}  // namespace tensorstow

#endif  // TENSORSTOW_PYTHON_ONNXRUNTIME_ONNXRUNTIME_ALLOCATOR_H_
