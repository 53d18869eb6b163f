#include "tensorstow/arena/cuda/simulator/simulated_driver.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <utility>

#include "absl/strings/str_format.h"

namespace tensorstow {

namespace {

using simulator::Bytes;
using simulator::Memory;
using simulator::Work;

CUresult Give(auto* out, auto value) {
  *out = value;
  return CUDA_SUCCESS;
}

CUcontext ContextOf(int device) {
  return reinterpret_cast<CUcontext>(uintptr_t{1} + device);
}
int DeviceOf(CUcontext context) {
  return static_cast<int>(reinterpret_cast<uintptr_t>(context)) - 1;
}

}  // namespace

std::shared_ptr<SimulatedDriver> SimulatedDriver::Create(
    SimulatorOptions options) {
  options.devices = std::clamp(options.devices, 0, 64);
  options.pace = std::clamp(options.pace, 0.0, 1.0);
  return std::shared_ptr<SimulatedDriver>(new SimulatedDriver(options));
}

SimulatedDriver::SimulatedDriver(SimulatorOptions options)
    : options_(options),
      memory_(options.devices, options.capacity, violations_,
              [this](Range range) { return scheduler_.InUse(range); }),
      scheduler_(
          options.seed, violations_,
          [this](const Work& work) {
            if (!work.effect) return;
            work.effect([&](uint64_t at) { return memory_.BytesAt(at); });
          }),
      streams_(scheduler_, violations_, [this](const Work& work, int device) {
        for (const auto* ranges : {&work.reads, &work.writes}) {
          for (const Range range : *ranges) {
            if (memory_.Accessible(range, device)) continue;
            violations_.Add(absl::StrFormat("device %d has no access at %#x",
                                            device, range.start));
          }
        }
      }) {
  table_.error_name = [](CUresult result) {
    return result == CUDA_ERROR_OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY"
                                              : nullptr;
  };
  DefineDevices();
  DefineMemory();
  DefineStreams();
  DefineWork();
}

template <typename Function, typename Body>
void SimulatedDriver::Define(Function& function, Needs needs, Body body) {
  function.Bind([this, symbol = function.symbol(), needs,
                 body](auto... arguments) -> CUresult {
    const std::lock_guard lock(mutex_);
    const CUresult result = Enter(symbol, needs);
    return result == CUDA_SUCCESS ? body(arguments...) : result;
  });
}

CUresult SimulatedDriver::Enter(std::string_view symbol, Needs needs) {
  ++calls_[symbol];
  scheduler_.Advance(options_.pace);
  if (faults_ && faults_(symbol)) return CUDA_ERROR_OUT_OF_MEMORY;
  if (needs == Needs::kNothing) return CUDA_SUCCESS;
  if (streams_.thread().contexts.empty()) {
    return violations_.Add(absl::StrFormat("%s has no context", symbol),
                           CUDA_ERROR_INVALID_CONTEXT);
  }
  return needs == Needs::kContext ? CUDA_SUCCESS : streams_.CheckUnsafeCall();
}

void SimulatedDriver::DefineDevices() {
  const auto define = [&](auto& function, auto body) {
    Define(function, Needs::kNothing, body);
  };
  define(table_.init, [](unsigned) { return CUDA_SUCCESS; });
  define(table_.driver_get_version,
         [](int* version) { return Give(version, CUDA_VERSION); });
  define(table_.device_get_count,
         [this](int* count) { return Give(count, options_.devices); });
  define(table_.device_get, [this](CUdevice* device, int ordinal) {
    return ordinal >= 0 && ordinal < options_.devices
               ? Give(device, ordinal)
               : CUDA_ERROR_INVALID_DEVICE;
  });
  define(table_.device_get_name, [](char* name, int size, CUdevice) {
    std::snprintf(name, size, "Simulated GPU");
    return CUDA_SUCCESS;
  });
  define(table_.device_total_mem, [this](size_t* bytes, CUdevice) {
    return Give(bytes, options_.capacity);
  });
  define(table_.device_get_attribute,
         [this](int* value, CUdevice_attribute attribute, CUdevice) {
           constexpr auto kPaged =
               CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED;
           return Give(value, attribute == kPaged && options_.virtual_memory);
         });
  define(table_.device_can_access_peer,
         [](int* can, CUdevice a, CUdevice b) { return Give(can, a != b); });
  define(table_.primary_ctx_retain, [](CUcontext* context, CUdevice device) {
    return Give(context, ContextOf(device));
  });
  define(table_.primary_ctx_release, [](CUdevice) { return CUDA_SUCCESS; });
  define(table_.ctx_push_current, [this](CUcontext context) {
    streams_.thread().contexts.push_back(DeviceOf(context));
    return CUDA_SUCCESS;
  });
  define(table_.exchange_capture_mode, [this](CUstreamCaptureMode* mode) {
    return Give(mode, std::exchange(streams_.thread().mode, *mode));
  });
  Define(table_.ctx_pop_current, Needs::kContext, [this](CUcontext* context) {
    *context = ContextOf(current_device());
    streams_.thread().contexts.pop_back();
    return CUDA_SUCCESS;
  });
  Define(table_.ctx_enable_peer_access, Needs::kContext,
         [this](CUcontext owner, unsigned) {
           return memory_.EnablePeer(current_device(), DeviceOf(owner));
         });
  define(table_.mem_get_granularity, [](size_t* bytes, auto...) {
    return Give(bytes, Memory::kGranularity);
  });
}

// The driver does not list the calls that a capture forbids, so all of these
// are taken to be among them.
void SimulatedDriver::DefineMemory() {
  using Handle = CUmemGenericAllocationHandle;
  const auto define = [&](auto& function, auto body) {
    Define(function, Needs::kContextAndNoCapture, body);
  };
  define(table_.mem_get_info, [this](size_t* free, size_t* total) {
    *total = options_.capacity;
    return Give(free, *total - memory_.used(current_device()));
  });
  define(table_.mem_alloc, [this](CUdeviceptr* start, size_t size) {
    return memory_.Allocate(start, size, current_device());
  });
  define(table_.mem_free, [this](CUdeviceptr start) {
    return memory_.Free(start, /*host=*/false);
  });
  define(table_.mem_host_alloc, [this](void** start, size_t size, unsigned) {
    CUdeviceptr address = 0;
    const CUresult result = memory_.Allocate(&address, size, Memory::kHost);
    *start = reinterpret_cast<void*>(address);
    return result;
  });
  define(table_.mem_free_host, [this](void* start) {
    return memory_.Free(reinterpret_cast<CUdeviceptr>(start), /*host=*/true);
  });
  define(table_.mem_address_reserve,
         [this](CUdeviceptr* start, size_t size, size_t alignment, auto...) {
           return memory_.Reserve(start, size, alignment);
         });
  define(table_.mem_address_free, [this](CUdeviceptr start, size_t size) {
    return memory_.Unreserve(start, size);
  });
  define(table_.mem_create, [this](Handle* handle, size_t size,
                                   const CUmemAllocationProp* kind, auto) {
    if (!options_.virtual_memory) return CUDA_ERROR_NOT_SUPPORTED;
    if (kind->type != CU_MEM_ALLOCATION_TYPE_PINNED ||
        kind->location.type != CU_MEM_LOCATION_TYPE_DEVICE ||
        kind->location.id < 0 || kind->location.id >= options_.devices) {
      return violations_.Add("a handle names no device");
    }
    return memory_.Create(handle, size, kind->location.id);
  });
  define(table_.mem_release,
         [this](Handle handle) { return memory_.Release(handle); });
  define(table_.mem_map,
         [this](CUdeviceptr start, size_t size, size_t offset, Handle handle,
                auto) { return memory_.Map({start, size}, offset, handle); });
  define(table_.mem_unmap, [this](CUdeviceptr start, size_t size) {
    return memory_.Unmap({start, size});
  });
  define(table_.mem_set_access,
         [this](CUdeviceptr start, size_t size, const CUmemAccessDesc* rights,
                size_t count) {
           return memory_.SetAccess({start, size}, {rights, count});
         });
}

void SimulatedDriver::DefineStreams() {
  const auto define = [&](auto& function, auto body) {
    Define(function, Needs::kContext, body);
  };
  const auto unsafe = [&](auto& function, auto body) {
    Define(function, Needs::kContextAndNoCapture, body);
  };
  define(table_.stream_create,
         [this](auto... arguments) { return streams_.Create(arguments...); });
  define(table_.stream_destroy,
         [this](CUstream stream) { return streams_.Destroy(stream); });
  define(table_.stream_get_id, [this](CUstream stream, auto* out) {
    uint64_t id = 0;
    const CUresult result = streams_.GetId(stream, &id);
    *out = id;
    return result;
  });
  define(table_.stream_wait_event,
         [this](CUstream stream, CUevent event, auto) {
           return streams_.Wait(stream, event);
         });
  define(table_.stream_begin_capture, [this](auto... arguments) {
    return streams_.BeginCapture(arguments...);
  });
  define(table_.stream_end_capture, [this](auto... arguments) {
    return streams_.EndCapture(arguments...);
  });
  define(table_.stream_get_capture_info,
         [this](CUstream stream, auto* status, cuuint64_t* id, auto...) {
           return streams_.CaptureInfo(stream, status, id);
         });
  define(table_.event_create,
         [this](CUevent* event, auto) { return streams_.CreateEvent(event); });
  define(table_.event_destroy,
         [this](CUevent event) { return streams_.DestroyEvent(event); });
  define(table_.event_record,
         [this](auto... arguments) { return streams_.Record(arguments...); });
  unsafe(table_.event_query, [this](CUevent event) {
    return streams_.Query(event, /*block=*/false);
  });
  unsafe(table_.event_synchronize, [this](CUevent event) {
    return streams_.Query(event, /*block=*/true);
  });
  unsafe(table_.stream_synchronize,
         [this](CUstream stream) { return streams_.Synchronize(stream); });
  unsafe(table_.ctx_synchronize, [this] { return streams_.SynchronizeAll(); });
}

void SimulatedDriver::DefineWork() {
  const auto define = [&](auto& function, auto body) {
    Define(function, Needs::kContext, body);
  };
  define(table_.graph_instantiate,
         [this](CUgraphExec* exec, CUgraph graph, auto) {
           return streams_.Instantiate(exec, graph);
         });
  define(table_.graph_launch, [this](auto... arguments) {
    return streams_.LaunchGraph(arguments...);
  });
  define(table_.graph_destroy,
         [this](CUgraph graph) { return streams_.DestroyGraph(graph); });
  define(table_.graph_exec_destroy,
         [this](CUgraphExec graph) { return streams_.DestroyGraph(graph); });
  define(table_.module_load_data, [this](CUmodule* module, const void*) {
    return Give(module, reinterpret_cast<CUmodule>(&kernels_));
  });
  define(table_.module_unload, [](CUmodule) { return CUDA_SUCCESS; });
  define(table_.module_get_function,
         [this](CUfunction* function, CUmodule, const char* name) {
           const auto it = kernels_.find(name);
           if (it == kernels_.end()) return CUDA_ERROR_NOT_FOUND;
           return Give(function, reinterpret_cast<CUfunction>(&it->second));
         });
  define(table_.launch_kernel,
         [this](CUfunction function, auto, auto, auto, auto, auto, auto, auto,
                CUstream stream, void** arguments, void**) {
           return streams_.Launch(
               stream, (*reinterpret_cast<Kernel*>(function))(arguments));
         });
  define(table_.memcpy_async,
         [this](CUdeviceptr to, CUdeviceptr from, size_t size,
                CUstream stream) { return Copy({from, size}, to, stream); });
}

CUresult SimulatedDriver::Copy(Range from, uint64_t to, CUstream stream) {
  const bool known_from = memory_.Known(from.start);
  const bool known_to = memory_.Known(to);
  Work work;
  if (known_from) work.reads.push_back(from);
  if (known_to) work.writes.push_back({to, from.size});
  work.effect = [=](Bytes bytes) {
    const auto at = [&](bool known, uint64_t address) {
      return known
                 ? bytes(address)
                 : std::span(reinterpret_cast<std::byte*>(address), from.size);
    };
    for (uint64_t done = 0; done < from.size;) {
      const auto source = at(known_from, from.start + done);
      const auto target = at(known_to, to + done);
      const size_t size =
          std::min({source.size(), target.size(), from.size - done});
      if (size == 0) return;
      std::memmove(target.data(), source.data(), size);
      done += size;
    }
  };
  return streams_.Launch(stream, std::move(work));
}

void SimulatedDriver::DefineKernel(const std::string& name, Kernel kernel) {
  const std::lock_guard lock(mutex_);
  kernels_[name] = std::move(kernel);
}

void SimulatedDriver::SetFaults(FaultPlan plan) {
  const std::lock_guard lock(mutex_);
  faults_ = std::move(plan);
}

void SimulatedDriver::FailCall(uint64_t nth) {
  SetFaults([nth](std::string_view) mutable { return --nth == 0; });
}

void SimulatedDriver::SetStalled(CUstream stream, bool stalled) {
  const std::lock_guard lock(mutex_);
  if (const auto queue = streams_.QueueOf(stream)) {
    scheduler_.SetStalled(*queue, stalled);
  }
}

std::vector<std::string> SimulatedDriver::TakeViolations() {
  const std::lock_guard lock(mutex_);
  return violations_.Take();
}

bool SimulatedDriver::HasWaitedFor(CUstream later, CUstream earlier) {
  const std::lock_guard lock(mutex_);
  const auto first = streams_.QueueOf(earlier);
  const auto second = streams_.QueueOf(later);
  return first && second && scheduler_.Ordered(*first, *second);
}

bool SimulatedDriver::InUse(Range range) {
  const std::lock_guard lock(mutex_);
  return scheduler_.InUse(range);
}

uint64_t SimulatedDriver::Calls(std::string_view symbol) {
  const std::lock_guard lock(mutex_);
  uint64_t total = 0;
  for (const auto& [name, count] : calls_) {
    if (symbol.empty() || name == symbol) total += count;
  }
  return total;
}

uint64_t SimulatedDriver::UsedBytes(int device) {
  const std::lock_guard lock(mutex_);
  return memory_.used(device);
}

uint64_t SimulatedDriver::TouchedAddressBytes() {
  const std::lock_guard lock(mutex_);
  return memory_.touched_address_bytes();
}

size_t SimulatedDriver::LiveObjects() {
  const std::lock_guard lock(mutex_);
  return memory_.objects() + streams_.objects();
}

}  // namespace tensorstow
