#include "tensorstow/arena/cuda/region_memory.h"

#include <utility>

#include "absl/status/status_macros.h"

namespace tensorstow {

std::unique_ptr<RegionMemory> RegionMemory::Device(
    std::shared_ptr<CudaDevice> device) {
  return std::unique_ptr<RegionMemory>(
      new RegionMemory(std::move(device),
                       {.region_granule = 2 << 20, .host_accessible = false}));
}

std::unique_ptr<RegionMemory> RegionMemory::Pinned(
    std::shared_ptr<CudaDevice> device) {
  return std::unique_ptr<RegionMemory>(
      new RegionMemory(std::move(device),
                       {.region_granule = 4 << 10, .region_bytes = 64 << 10}));
}

// Regions are left only if the driver refused them when their arena ended.
RegionMemory::~RegionMemory() {
  for (const auto& entry : allocations_) {
    Insist([&] { return Quiesce(entry.second); });
    Insist([&] { return Put(entry.second.start); });
  }
}

absl::StatusOr<uint64_t> RegionMemory::AcquireRegion(uint64_t bytes) {
  const uint64_t granule = traits().region_granule;
  Range allocation = {.size = bytes};
  ABSL_ASSIGN_OR_RETURN(allocation.start, Get(allocation.size));
  // The driver promises no alignment as large as the granule.
  if (allocation.start % granule != 0) {
    Insist([&] { return Put(allocation.start); });
    allocation.size += granule;
    ABSL_ASSIGN_OR_RETURN(allocation.start, Get(allocation.size));
  }
  const uint64_t start = AlignUp(allocation.start, granule);
  allocations_[start] = allocation;
  Announce({start, bytes}, /*mapped=*/true);
  return start;
}

absl::Status RegionMemory::ReleaseRegion(Range region) {
  ABSL_RETURN_IF_ERROR(Quiesce(region));
  Announce(region, /*mapped=*/false);
  const absl::Status status = Put(allocations_.at(region.start).start);
  if (status.ok()) {
    allocations_.erase(region.start);
  } else {
    Announce(region, /*mapped=*/true);
  }
  return status;
}

absl::Status RegionMemory::GrantAccess(const CudaDevice& peer) {
  const absl::Status status = peer.Run([&] {
    return peer.driver().ctx_enable_peer_access(device().context(), 0);
  });
  return absl::IsAlreadyExists(status) ? absl::OkStatus() : status;
}

absl::StatusOr<uint64_t> RegionMemory::Get(uint64_t bytes) {
  CUdeviceptr on_device = 0;
  void* on_host = nullptr;
  ABSL_RETURN_IF_ERROR(device().Run([&] {
    return traits().host_accessible
               ? Counted().mem_host_alloc(&on_host, bytes,
                                          CU_MEMHOSTALLOC_PORTABLE)
               : Counted().mem_alloc(&on_device, bytes);
  }));
  return traits().host_accessible ? ToAddress(on_host) : on_device;
}

absl::Status RegionMemory::Put(uint64_t base) {
  return device().Run([&] {
    return traits().host_accessible ? Counted().mem_free_host(ToPointer(base))
                                    : Counted().mem_free(base);
  });
}

}  // namespace tensorstow
