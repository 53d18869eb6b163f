#include "tensorstow/runtime/runtime.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/arena/cuda/device.h"
#include "tensorstow/runtime/pool_memory.h"

namespace tensorstow {

Runtime::Runtime(RuntimeOptions options) : options_(std::move(options)) {}

absl::StatusOr<int> Runtime::GpuCount() const {
  const auto driver = options_.driver ? options_.driver : LoadCudaDriver();
  if (absl::IsUnavailable(driver.status())) return 0;
  ABSL_RETURN_IF_ERROR(driver.status());
  int count = 0;
  ABSL_RETURN_IF_ERROR((*driver)->device_get_count(&count));
  return count;
}

absl::StatusOr<std::shared_ptr<Device>> Runtime::GetDevice(int id) {
  if (id < kHostDevice) {
    return absl::InvalidArgumentError(absl::StrCat("there is no device ", id));
  }
  const auto open = [&]() -> absl::StatusOr<std::shared_ptr<Device>> {
    if (id == kHostDevice) {
      return std::make_shared<Device>(options_.host_budget);
    }
    ABSL_ASSIGN_OR_RETURN(auto host, GetDevice(kHostDevice));
    ABSL_ASSIGN_OR_RETURN(auto cuda, CudaDevice::Open(id, options_.driver));
    return std::make_shared<Device>(std::move(cuda), options_.device_budget,
                                    std::move(host));
  };
  ABSL_ASSIGN_OR_RETURN(const auto device,
                        devices_.GetOrCreate(int64_t{id} - kHostDevice, open));
  return device.Share();
}

uint64_t Runtime::Trim() {
  uint64_t bytes = 0;
  devices_.ForEach([&](int64_t, Device& device) { bytes += device.Trim(); });
  return bytes;
}

absl::StatusOr<std::shared_ptr<Session>> Runtime::CreateSession(
    int64_t id, SessionOptions options) {
  ABSL_RETURN_IF_ERROR(gate_->Enter());
  const absl::Cleanup leave = [&] { gate_->Leave(); };
  options.device_id = options.device_id.value_or(kHostDevice);
  ABSL_ASSIGN_OR_RETURN(auto device, GetDevice(*options.device_id));
  if (!options.memory) options.memory = MemoriesOf(std::move(device));
  return sessions_.Create(id, options);
}

absl::StatusOr<std::shared_ptr<LoadedGraph>> Runtime::LoadGraph(
    const std::shared_ptr<Session>& session, const GraphSource& source,
    const GraphLoadOptions& options) {
  ABSL_ASSIGN_OR_RETURN(auto graphs,
                        LoadGraphs(session, {&source, 1}, options));
  return std::move(graphs.front());
}

absl::StatusOr<std::vector<std::shared_ptr<LoadedGraph>>> Runtime::LoadGraphs(
    const std::shared_ptr<Session>& session,
    std::span<const GraphSource> sources, const GraphLoadOptions& options) {
  ABSL_RETURN_IF_ERROR(gate_->Enter());
  const absl::Cleanup leave = [&] { gate_->Leave(); };
  if (session == nullptr || FindSession(session->id()) != session) {
    return absl::FailedPreconditionError(
        "the session was removed, or is not this runtime's");
  }
  ABSL_ASSIGN_OR_RETURN(const auto device, GetDevice(session->device_id()));
  return LoadedGraph::Load(session, device->cuda(), gate_, sources, options);
}

absl::Status Runtime::Shutdown() {
  gate_->Close();
  absl::Status idle;
  devices_.ForEach(
      [&](int64_t, Device& device) { idle.Update(device.Synchronize()); });
  ABSL_RETURN_IF_ERROR(idle);
  sessions_.Clear();
  Trim();
  return absl::OkStatus();
}

}  // namespace tensorstow
