// CUDA memory that comes and goes in whole regions, and never moves.
//
//   Arena buffers(RegionMemory::Device(device));
//   Arena staging(RegionMemory::Pinned(device));

#ifndef TENSORSTOW_ARENA_CUDA_REGION_MEMORY_H_
#define TENSORSTOW_ARENA_CUDA_REGION_MEMORY_H_

#include <cstdint>
#include <memory>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensorstow/arena/cuda/cuda_backing.h"

namespace tensorstow {

// A region costs one driver call to get, and one to give back.
class RegionMemory final : public CudaBacking {
 public:
  // From cuMemAlloc, in multiples of 2 MiB: what communication libraries can
  // register, and all that a device without virtual memory has.
  static std::unique_ptr<RegionMemory> Device(
      std::shared_ptr<CudaDevice> device);
  // Page-locked host memory that every device reaches, in multiples of 4 KiB.
  static std::unique_ptr<RegionMemory> Pinned(
      std::shared_ptr<CudaDevice> device);

  absl::StatusOr<uint64_t> AcquireRegion(uint64_t bytes) override;
  absl::Status ReleaseRegion(Range region) override;
  ~RegionMemory() override;

 private:
  using CudaBacking::CudaBacking;

  absl::Status GrantAccess(const CudaDevice& peer) override;
  absl::StatusOr<uint64_t> Get(uint64_t bytes);
  absl::Status Put(uint64_t base);

  // The driver's allocation behind each region, by the region's start.
  absl::flat_hash_map<uint64_t, Range> allocations_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_ARENA_CUDA_REGION_MEMORY_H_
