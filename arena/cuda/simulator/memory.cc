#include "tensorstow/arena/cuda/simulator/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/log/absl_check.h"

namespace tensorstow::simulator {

namespace {

// As large as a GPU's address space, and above every host pointer.
constexpr Range kDeviceAddresses = {uint64_t{1} << 58, uint64_t{1} << 49};

uint64_t Bit(int device) { return uint64_t{1} << device; }

}  // namespace

class Memory::Physical {
 public:
  Physical(uint64_t size, int device, uint64_t& used)
      : size_(size), device_(device), used_(used) {
    used_ += size_;
  }
  Physical(const Physical&) = delete;
  Physical& operator=(const Physical&) = delete;
  ~Physical() {
    if (bytes_ != nullptr) munmap(bytes_, size_);
    if (host_view_ != nullptr) munmap(host_view_, size_);
    used_ -= size_;
  }

  uint64_t size() const { return size_; }
  int device() const { return device_; }
  // Empty if the host has no room.
  std::span<std::byte> bytes() {
    if (bytes_ == nullptr) bytes_ = Map(MAP_PRIVATE | MAP_ANONYMOUS, -1);
    return {bytes_, bytes_ == nullptr ? 0 : size_};
  }
  // Gives the host an address of its own for the bytes, or null. Sanitizers
  // then see the device's accesses as little as they see a real one's.
  std::byte* ShareWithHost() {
    const int file = memfd_create("pinned", MFD_CLOEXEC);
    if (file < 0) return nullptr;
    if (ftruncate(file, size_) == 0) bytes_ = Map(MAP_SHARED, file);
    if (bytes_ != nullptr) host_view_ = Map(MAP_SHARED, file);
    close(file);
    return host_view_;
  }

 private:
  std::byte* Map(int flags, int file) const {
    void* mapped = mmap(nullptr, size_, PROT_READ | PROT_WRITE,
                        flags | MAP_NORESERVE, file, 0);
    return mapped == MAP_FAILED ? nullptr : static_cast<std::byte*>(mapped);
  }

  const uint64_t size_;
  const int device_;
  uint64_t& used_;
  std::byte* bytes_ = nullptr;
  std::byte* host_view_ = nullptr;
};

Memory::Memory(int devices, uint64_t capacity, Violations& violations,
               std::function<bool(Range)> in_use)
    : capacity_(capacity),
      violations_(violations),
      in_use_(std::move(in_use)),
      used_(devices + 1),
      peers_(devices),
      addresses_(kGranularity) {
  ABSL_CHECK_OK(addresses_.AddSpan(kDeviceAddresses));
}

CUresult Memory::Reserve(CUdeviceptr* start, size_t size, size_t alignment) {
  if (size == 0 || size % kGranularity != 0 ||
      (alignment & (alignment - 1)) != 0) {
    return violations_.Add("a reservation is off the granularity");
  }
  const auto found =
      addresses_.Allocate(size, std::max(alignment, kGranularity));
  if (!found) return CUDA_ERROR_OUT_OF_MEMORY;
  reservations_[*start = *found] = {size};
  return CUDA_SUCCESS;
}

CUresult Memory::Unreserve(CUdeviceptr start, size_t size) {
  const auto it = reservations_.find(start);
  if (it == reservations_.end() || it->second.size != size) {
    return violations_.Add("addresses are freed that are not one reservation");
  }
  if (AnyMapped({start, size})) {
    return violations_.Add("addresses are freed while they are mapped");
  }
  reservations_.erase(it);
  addresses_.Free(start);
  return CUDA_SUCCESS;
}

std::shared_ptr<Memory::Physical> Memory::NewPhysical(size_t size, int device) {
  if (size > capacity_ - used(device)) return nullptr;
  return std::make_shared<Physical>(size, device, used_[device + 1]);
}

CUresult Memory::Create(CUmemGenericAllocationHandle* handle, size_t size,
                        int device) {
  if (size == 0 || size % kGranularity != 0) {
    return violations_.Add("a handle's size is off the granularity");
  }
  std::shared_ptr<Physical> memory = NewPhysical(size, device);
  if (memory == nullptr) return CUDA_ERROR_OUT_OF_MEMORY;
  *handle = next_handle_++;
  handles_[*handle] = std::move(memory);
  return CUDA_SUCCESS;
}

CUresult Memory::Release(CUmemGenericAllocationHandle handle) {
  return handles_.erase(handle) != 0
             ? CUDA_SUCCESS
             : violations_.Add("a handle is released that does not exist");
}

CUresult Memory::Map(Range range, size_t offset,
                     CUmemGenericAllocationHandle handle) {
  const auto memory = handles_.find(handle);
  if (memory == handles_.end() || offset != 0 ||
      range.size != memory->second->size()) {
    return violations_.Add("a mapping is not one whole handle");
  }
  if (range.start % kGranularity != 0) {
    return violations_.Add("a mapping is off the granularity");
  }
  auto it = reservations_.upper_bound(range.start);
  if (it != reservations_.begin()) --it;
  if (it == reservations_.end() || range.start < it->first ||
      range.end() > it->first + it->second.size) {
    return violations_.Add("a mapping is not within one reservation");
  }
  if (AnyMapped(range)) return violations_.Add("an address is mapped twice");
  mappings_[range.start] = {memory->second};
  const uint64_t touched =
      std::max(it->second.touched, range.end() - it->first);
  touched_address_bytes_ +=
      touched - std::exchange(it->second.touched, touched);
  return CUDA_SUCCESS;
}

CUresult Memory::Unmap(Range range) {
  const auto it = mappings_.find(range.start);
  if (it == mappings_.end() || it->second.whole_allocation ||
      it->second.memory->size() != range.size) {
    return violations_.Add("what is unmapped is not one whole mapping");
  }
  if (in_use_(range)) violations_.Add("memory is unmapped under running work");
  mappings_.erase(it);
  return CUDA_SUCCESS;
}

CUresult Memory::SetAccess(Range range,
                           std::span<const CUmemAccessDesc> rights) {
  std::vector<Mapping*> targets;
  for (uint64_t at = range.start; at != range.end();) {
    const auto it = mappings_.find(at);
    if (it == mappings_.end() || it->second.whole_allocation) {
      return violations_.Add("access is set on what is not whole mappings");
    }
    targets.push_back(&it->second);
    at += it->second.memory->size();
  }
  for (const CUmemAccessDesc& right : rights) {
    if (right.location.id < 0 || right.location.id >= peers_.size()) {
      return violations_.Add("access is set for a device that does not exist");
    }
    for (Mapping* mapping : targets) {
      mapping->devices &= ~Bit(right.location.id);
      if (right.flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE) {
        mapping->devices |= Bit(right.location.id);
      }
    }
  }
  return CUDA_SUCCESS;
}

CUresult Memory::Allocate(CUdeviceptr* start, size_t size, int device) {
  if (size == 0) return violations_.Add("an allocation is empty");
  std::shared_ptr<Physical> memory = NewPhysical(size, device);
  if (memory == nullptr) return CUDA_ERROR_OUT_OF_MEMORY;
  const uint64_t address =
      device == kHost ? reinterpret_cast<uint64_t>(memory->ShareWithHost())
                      : addresses_.Allocate(size).value_or(0);
  if (address == 0) return CUDA_ERROR_OUT_OF_MEMORY;
  *start = address;
  mappings_[address] = {std::move(memory),
                        device == kHost ? UINT64_MAX : Bit(device),
                        /*whole_allocation=*/true};
  return CUDA_SUCCESS;
}

CUresult Memory::Free(CUdeviceptr start, bool host) {
  const auto it = mappings_.find(start);
  if (it == mappings_.end() || !it->second.whole_allocation ||
      host != (it->second.memory->device() == kHost)) {
    return violations_.Add("what is freed was not allocated that way");
  }
  if (in_use_({start, it->second.memory->size()})) {
    violations_.Add("memory is freed under running work");
  }
  mappings_.erase(it);
  if (!host) addresses_.Free(start);
  return CUDA_SUCCESS;
}

CUresult Memory::EnablePeer(int user, int owner) {
  const uint64_t before =
      std::exchange(peers_[owner], peers_[owner] | Bit(user));
  return before == peers_[owner] ? CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED
                                 : CUDA_SUCCESS;
}

Memory::Mappings::const_iterator Memory::Containing(uint64_t address) const {
  auto it = mappings_.upper_bound(address);
  if (it == mappings_.begin()) return mappings_.end();
  --it;
  return address - it->first < it->second.memory->size() ? it : mappings_.end();
}

bool Memory::AnyMapped(Range range) const {
  const auto above = mappings_.lower_bound(range.start);
  return Containing(range.start) != mappings_.end() ||
         (above != mappings_.end() && above->first < range.end());
}

bool Memory::Accessible(Range range, int device) const {
  for (uint64_t at = range.start; at < range.end();) {
    const auto it = Containing(at);
    if (it == mappings_.end()) return false;
    const Mapping& mapping = it->second;
    uint64_t devices = mapping.devices;
    // Enabling a peer for a context does not cover virtual memory.
    if (mapping.whole_allocation && mapping.memory->device() != kHost) {
      devices |= peers_[mapping.memory->device()];
    }
    if ((devices & Bit(device)) == 0) return false;
    at = it->first + mapping.memory->size();
  }
  return true;
}

bool Memory::Known(uint64_t address) const {
  return address >= kDeviceAddresses.start ||
         Containing(address) != mappings_.end();
}

std::span<std::byte> Memory::BytesAt(uint64_t address) {
  const auto it = Containing(address);
  if (it == mappings_.end()) return {};
  const std::span<std::byte> bytes = it->second.memory->bytes();
  return bytes.empty() ? bytes : bytes.subspan(address - it->first);
}

}  // namespace tensorstow::simulator
