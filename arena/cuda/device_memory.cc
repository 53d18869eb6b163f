#include "tensorstow/arena/cuda/device_memory.h"

#include <algorithm>
#include <bit>
#include <new>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/base/size.h"

namespace tensorstow {

DeviceMemory::DeviceMemory(const std::shared_ptr<CudaDevice>& device,
                           uint64_t min_page_bytes)
    : CudaBacking(device, {.page_bytes = std::bit_ceil(std::max(
                               device->info().page_bytes, min_page_bytes)),
                           .host_accessible = false}) {}

DeviceMemory::~DeviceMemory() {
  Insist([&] { return Sweep(); });
}

absl::StatusOr<uint64_t> DeviceMemory::Reserve(uint64_t bytes) {
  CUdeviceptr start = 0;
  ABSL_RETURN_IF_ERROR(device().Run([&] {
    return device().driver().mem_address_reserve(&start, bytes, page(), 0, 0);
  }));
  reservations_[start] = bytes;
  return start;
}

void DeviceMemory::Unreserve(Range reservation) {
  if (!Runs(/*mapped=*/true, reservation).empty()) {
    Insist([&] { return Quiesce(reservation); });
  }
  Vacate(reservation);
  Forget(reservation);
  reservations_.erase(reservation.start);
  Insist([&] { return Sweep(); });
  Insist([&] {
    return device().Run([&] {
      return device().driver().mem_address_free(reservation.start,
                                                reservation.size);
    });
  });
}

absl::Status DeviceMemory::Commit(Range pages) {
  // Finding this out page by page would take the whole device for seconds.
  if (const uint64_t total = device().info().total_bytes;
      pages.size > total - std::min(total, pages_.size() * page())) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the device has only ", FormatSize(total)));
  }
  return Map(pages, {});
}

absl::Status DeviceMemory::Release(Range pages) {
  ABSL_RETURN_IF_ERROR(Quiesce(pages));
  Vacate(pages);
  Forget(pages);
  return absl::OkStatus();
}

// A handle may be mapped twice, so the old mapping stays until the new one is
// complete, and a failure has nothing to restore.
absl::Status DeviceMemory::Move(Range from, uint64_t to) {
  ABSL_RETURN_IF_ERROR(Quiesce(from));
  std::vector<Handle> handles;
  for (uint64_t at = from.start; at < from.end(); at += page()) {
    handles.push_back(*pages_.at(at).handle);
  }
  ABSL_RETURN_IF_ERROR(Map({to, from.size}, handles));
  Announce(from, /*mapped=*/false);
  for (uint64_t at = from.start; at < from.end(); at += page()) {
    leftovers_.push_back({.address = at});
  }
  Forget(from);
  Sweep().IgnoreError();
  return absl::OkStatus();
}

absl::Status DeviceMemory::Map(Range pages, std::span<const Handle> handles) {
  // A leftover may be mapped here, and its memory counts against the budget.
  ABSL_RETURN_IF_ERROR(Sweep());
  const CUmemAllocationProp properties = PageProperties(device().info());
  std::vector<Handle> mapped;
  std::vector<Leftover> undo;
  absl::Status status = device().Run([&]() -> absl::Status {
    for (uint64_t at = pages.start; at < pages.end(); at += page()) {
      Leftover& made = undo.emplace_back();
      Handle handle = handles.empty() ? 0 : handles[mapped.size()];
      if (handles.empty()) {
        ABSL_RETURN_IF_ERROR(
            Counted().mem_create(&handle, page(), &properties, 0));
        made.handle = handle;
      }
      ABSL_RETURN_IF_ERROR(Counted().mem_map(at, page(), 0, handle, 0));
      made.address = at;
      mapped.push_back(handle);
    }
    return SetAccess(pages);
  });
  if (!status.ok()) {
    leftovers_ = std::move(undo);
    Sweep().IgnoreError();
    return status;
  }
  for (size_t i = 0; i < mapped.size(); ++i) {
    pages_[pages.start + i * page()].handle = mapped[i];
  }
  Announce(pages, /*mapped=*/true);
  return absl::OkStatus();
}

absl::Status DeviceMemory::SetAccess(Range pages, const CudaDevice* new_peer) {
  std::vector<CUmemAccessDesc> rights;
  const auto add = [&](const CudaDevice& user) {
    rights.push_back({{CU_MEM_LOCATION_TYPE_DEVICE, user.info().ordinal},
                      CU_MEM_ACCESS_FLAGS_PROT_READWRITE});
  };
  add(device());
  for (const auto& peer : peers()) add(*peer);
  if (new_peer != nullptr) add(*new_peer);
  return Counted().mem_set_access(pages.start, pages.size, rights.data(),
                                  rights.size());
}

absl::Status DeviceMemory::GrantAccess(const CudaDevice& peer) {
  return device().Run([&]() -> absl::Status {
    for (const Range run : Runs(/*mapped=*/true)) {
      ABSL_RETURN_IF_ERROR(SetAccess(run, &peer));
    }
    return absl::OkStatus();
  });
}

void DeviceMemory::Vacate(Range pages) {
  for (const Range run : Runs(/*mapped=*/true, pages)) {
    Announce(run, /*mapped=*/false);
    for (uint64_t at = run.start; at < run.end(); at += page()) {
      leftovers_.push_back({at, std::exchange(pages_.at(at).handle, {})});
    }
  }
  Sweep().IgnoreError();
}

void DeviceMemory::Forget(Range pages) {
  pages_.erase(pages_.lower_bound(pages.start),
               pages_.lower_bound(pages.end()));
}

absl::Status DeviceMemory::Sweep() {
  if (leftovers_.empty()) return absl::OkStatus();
  return device().Run([&] {
    absl::Status status;
    for (auto& [address, handle] : leftovers_) {
      // The driver documents unmapping only for one whole mapping.
      if (address) {
        const absl::Status unmapped = Counted().mem_unmap(*address, page());
        if (unmapped.ok()) address.reset();
        status.Update(unmapped);
      }
      if (handle) {
        const absl::Status released = Counted().mem_release(*handle);
        if (released.ok()) handle.reset();
        status.Update(released);
      }
    }
    std::erase_if(leftovers_, [](const Leftover& leftover) {
      return !leftover.address && !leftover.handle;
    });
    return status;
  });
}

std::vector<Range> DeviceMemory::Runs(bool mapped, Range within) const {
  std::vector<Range> runs;
  for (auto it = pages_.lower_bound(within.start);
       it != pages_.end() && it->first < within.end(); ++it) {
    if (it->second.handle.has_value() != mapped) continue;
    if (runs.empty() || runs.back().end() != it->first ||
        reservations_.contains(it->first)) {
      runs.push_back({it->first, 0});
    }
    runs.back().size += page();
  }
  return runs;
}

absl::Status DeviceMemory::SaveContents() {
  for (auto& [address, entry] : pages_) {
    entry.contents.reset(new (std::nothrow) char[page()]);
    const absl::Status status =
        entry.contents == nullptr
            ? absl::ResourceExhaustedError("the host has no room for a copy")
            : Copy({address, page()}, ToAddress(entry.contents.get()));
    if (!status.ok()) {
      DropContents();
      return status;
    }
  }
  return absl::OkStatus();
}

void DeviceMemory::Suspend() { Vacate({0, UINT64_MAX}); }

absl::Status DeviceMemory::Resume() {
  const absl::Status status = [&]() -> absl::Status {
    for (const Range run : Runs(/*mapped=*/false)) {
      ABSL_RETURN_IF_ERROR(Map(run, {}));
    }
    for (const auto& [address, entry] : pages_) {
      if (entry.contents == nullptr) continue;
      ABSL_RETURN_IF_ERROR(
          Copy({ToAddress(entry.contents.get()), page()}, address));
    }
    return absl::OkStatus();
  }();
  if (!status.ok()) Suspend();
  return status;
}

void DeviceMemory::DropContents() {
  for (auto& [address, entry] : pages_) entry.contents.reset();
}

}  // namespace tensorstow
