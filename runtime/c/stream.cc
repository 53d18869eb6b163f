#include "tensorstow/runtime/c/stream.h"

#include <memory>
#include <utility>

#include "absl/status/status_macros.h"
#include "tensorstow/runtime/c/handles.h"

// NOLINTNEXTLINE(readability-identifier-naming): the C API's name.
struct ts_capture_memory {
  std::shared_ptr<tensorstow::CaptureMemory> memory;
};

namespace tensorstow::c_api {
namespace {

// As Call, for a body that takes the pool of CUDA memory.
template <typename Body, typename... Pointers>
ts_status CallCuda(ts_pool* pool, const Body& body,
                   const Pointers*... required) {
  const auto checked = [&]() -> absl::Status {
    if (pool->cuda != nullptr) return body(*pool->cuda);
    return absl::FailedPreconditionError("this is not a pool of CUDA memory");
  };
  return Call(checked, pool, required...);
}

CudaStream& Unwrap(ts_stream* stream) {
  return *reinterpret_cast<CudaStream*>(stream);
}

absl::StatusOr<std::shared_ptr<CudaDevice>> CudaOf(ts_pool* pool, int ordinal) {
  ABSL_ASSIGN_OR_RETURN(const auto device, pool->runtime->GetDevice(ordinal));
  if (device->cuda() != nullptr) return device->cuda();
  return absl::InvalidArgumentError("the host is not a CUDA device");
}

absl::Status Register(CudaPool& cuda, ts_cuda_stream handle,
                      std::shared_ptr<CudaDevice> device, ts_stream** stream) {
  ABSL_ASSIGN_OR_RETURN(CudaStream* const added,
                        cuda.RegisterStream(handle, std::move(device)));
  *stream = reinterpret_cast<ts_stream*>(added);
  return absl::OkStatus();
}

}  // namespace

extern "C" {

ts_status ts_stream_register(ts_pool* pool, ts_cuda_stream handle,
                             ts_stream** stream) {
  return CallCuda(
      pool,
      [&](CudaPool& cuda) { return Register(cuda, handle, nullptr, stream); },
      stream);
}

ts_status ts_stream_register_on(ts_pool* pool, int device,
                                ts_cuda_stream handle, ts_stream** stream) {
  const auto add = [&](CudaPool& cuda) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(auto owner, CudaOf(pool, device));
    return Register(cuda, handle, std::move(owner), stream);
  };
  return CallCuda(pool, add, stream);
}

ts_status ts_stream_retire(ts_pool* pool, ts_stream* stream) {
  return CallCuda(
      pool, [&](CudaPool& cuda) { return cuda.RetireStream(Unwrap(stream)); },
      stream);
}

ts_status ts_stream_allocate(ts_pool* pool, ts_stream* stream, size_t size,
                             void** block) {
  const auto allocate = [&](CudaPool& cuda) {
    return Give(cuda.Allocate(size, Unwrap(stream)), block);
  };
  return CallCuda(pool, allocate, stream, block);
}

ts_status ts_stream_record(ts_pool* pool, ts_stream* stream, void* block) {
  const auto record = [&](CudaPool& cuda) {
    return cuda.RecordStream(block, Unwrap(stream));
  };
  return CallCuda(pool, record, stream);
}

ts_status ts_allocate_async(ts_pool* pool, ts_cuda_stream stream, size_t size,
                            void** block) {
  const auto allocate = [&](CudaPool& cuda) {
    return Give(cuda.AllocateAsync(size, stream), block);
  };
  return CallCuda(pool, allocate, block);
}

ts_status ts_free_async(ts_pool* pool, ts_cuda_stream stream, void* block) {
  return CallCuda(
      pool, [&](CudaPool& cuda) { return cuda.FreeAsync(block, stream); });
}

ts_status ts_record_async(ts_pool* pool, ts_cuda_stream stream, void* block) {
  return CallCuda(
      pool, [&](CudaPool& cuda) { return cuda.RecordWork(block, stream); });
}

ts_status ts_pool_synchronize(ts_pool* pool) {
  return CallCuda(pool, [](CudaPool& cuda) { return cuda.Synchronize(); });
}

ts_status ts_capture_memory_create(ts_capture_memory** memory) {
  const auto create = [&] {
    *memory = new ts_capture_memory{std::make_shared<CaptureMemory>()};
    return absl::OkStatus();
  };
  return Call(create, memory);
}

void ts_capture_memory_release(ts_capture_memory* memory) { delete memory; }

ts_status ts_capture_begin(ts_pool* pool, ts_capture_memory* memory,
                           ts_cuda_stream origin) {
  const auto begin = [&](CudaPool& cuda) {
    return cuda.BeginCapture(memory->memory, origin);
  };
  return CallCuda(pool, begin, memory);
}

ts_status ts_capture_end(ts_pool* pool, ts_capture_memory* memory) {
  return CallCuda(
      pool, [&](CudaPool& cuda) { return cuda.EndCapture(memory->memory); },
      memory);
}

ts_status ts_is_capturing(ts_pool* pool, ts_cuda_stream stream,
                          bool* capturing) {
  const auto ask = [&](CudaPool& cuda) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const CaptureState state,
                          CaptureStateOf(*cuda.device(), stream));
    *capturing = !state.takes_eager_work;
    return absl::OkStatus();
  };
  return CallCuda(pool, ask, capturing);
}

ts_status ts_allocate_in(ts_pool* pool, ts_capture_memory* memory,
                         ts_cuda_stream stream, size_t size, void* at,
                         void** block) {
  const auto allocate = [&](CudaPool& cuda) {
    return Give(cuda.AllocateIn(memory->memory, size, stream, at), block);
  };
  return CallCuda(pool, allocate, memory, block);
}

ts_status ts_pool_visit(ts_pool* pool, ts_capture_memory* memory,
                        ts_range_function visit, void* context) {
  return CallCuda(pool, [&](CudaPool& cuda) {
    if (visit == nullptr) return absl::InvalidArgumentError("no visitor");
    for (const CudaRange& range :
         cuda.Ranges(memory != nullptr ? memory->memory.get() : nullptr)) {
      visit(context, ToPointer(range.start), range.size, range.live);
    }
    return absl::OkStatus();
  });
}

ts_status ts_pool_watch(ts_pool* pool, ts_range_function watch, void* context) {
  return CallCuda(pool, [&](CudaPool& cuda) {
    if (watch == nullptr) return cuda.Watch(nullptr);
    return cuda.Watch([watch, context](Range range, bool mapped) {
      watch(context, ToPointer(range.start), range.size, mapped);
    });
  });
}

ts_status ts_pool_sleep(ts_pool* pool, bool keep_contents) {
  return CallCuda(pool, [&](CudaPool& cuda) {
    return cuda.Sleep(keep_contents ? CudaPool::Contents::kKeep
                                    : CudaPool::Contents::kDiscard);
  });
}

ts_status ts_pool_wake(ts_pool* pool) {
  return CallCuda(pool, [](CudaPool& cuda) { return cuda.Wake(); });
}

ts_status ts_pool_add_peer(ts_pool* pool, int peer) {
  return CallCuda(pool, [&](CudaPool& cuda) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const auto device, CudaOf(pool, peer));
    return cuda.AddPeer(device);
  });
}

}  // extern "C"
}  // namespace tensorstow::c_api
