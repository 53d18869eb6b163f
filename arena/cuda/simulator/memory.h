// The simulated driver's memory: addresses, physical handles and mappings.

#ifndef TENSORSTOW_ARENA_CUDA_SIMULATOR_MEMORY_H_
#define TENSORSTOW_ARENA_CUDA_SIMULATOR_MEMORY_H_

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tensorstow/arena/cuda/simulator/violations.h"
#include "tensorstow/arena/range_index.h"

namespace tensorstow::simulator {

// Device addresses are ones that no host pointer has. Bytes exist only once
// they are touched, so a device may be far larger than the machine.
// Thread-compatible.
class Memory {
 public:
  static constexpr uint64_t kGranularity = 2 << 20;
  static constexpr int kHost = -1;

  // `in_use` says whether work that the host has not seen finish touches a
  // range.
  Memory(int devices, uint64_t capacity, Violations& violations,
         std::function<bool(Range)> in_use);

  CUresult Reserve(CUdeviceptr* start, size_t size, size_t alignment);
  CUresult Unreserve(CUdeviceptr start, size_t size);
  CUresult Create(CUmemGenericAllocationHandle* handle, size_t size,
                  int device);
  CUresult Release(CUmemGenericAllocationHandle handle);
  CUresult Map(Range range, size_t offset, CUmemGenericAllocationHandle handle);
  CUresult Unmap(Range range);
  CUresult SetAccess(Range range, std::span<const CUmemAccessDesc> rights);
  // cuMemAlloc, or with kHost cuMemHostAlloc.
  CUresult Allocate(CUdeviceptr* start, size_t size, int device);
  CUresult Free(CUdeviceptr start, bool host);
  CUresult EnablePeer(int user, int owner);

  // Whether `device` may touch all of the range.
  bool Accessible(Range range, int device) const;
  // Whether the address is one of the driver's, and not pageable host memory.
  bool Known(uint64_t address) const;
  std::span<std::byte> BytesAt(uint64_t address);

  uint64_t used(int device) const { return used_[device + 1]; }
  // Reservations, handles and mappings.
  size_t objects() const {
    return reservations_.size() + handles_.size() + mappings_.size();
  }
  // From each reservation's start to the end of the highest page ever mapped.
  uint64_t touched_address_bytes() const { return touched_address_bytes_; }

 private:
  class Physical;
  struct Mapping {
    std::shared_ptr<Physical> memory;
    uint64_t devices = 0;  // A bit for each one that has access.
    bool whole_allocation = false;
  };
  struct Reservation {
    uint64_t size = 0;
    uint64_t touched = 0;
  };
  using Mappings = std::map<uint64_t, Mapping>;

  std::shared_ptr<Physical> NewPhysical(size_t size, int device);
  Mappings::const_iterator Containing(uint64_t address) const;
  bool AnyMapped(Range range) const;

  const uint64_t capacity_;
  Violations& violations_;
  const std::function<bool(Range)> in_use_;
  std::vector<uint64_t> used_;   // The host's, and then each device's.
  std::vector<uint64_t> peers_;  // Who reaches each device's cuMemAlloc memory.
  RangeIndex addresses_;
  std::map<uint64_t, Reservation> reservations_;
  absl::flat_hash_map<uint64_t, std::shared_ptr<Physical>> handles_;
  uint64_t next_handle_ = 1;
  Mappings mappings_;
  uint64_t touched_address_bytes_ = 0;
};

}  // namespace tensorstow::simulator

#endif  // TENSORSTOW_ARENA_CUDA_SIMULATOR_MEMORY_H_
