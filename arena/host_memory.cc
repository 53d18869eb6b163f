#include "tensorstow/arena/host_memory.h"

#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cerrno>
#include <cstring>
#include <iterator>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/base/size.h"

namespace tensorstow {

namespace {

// MREMAP_DONTUNMAP, from Linux 5.7, is newer than the headers we build with.
constexpr int kMoveAndKeepSource = MREMAP_MAYMOVE | MREMAP_FIXED | 4;
constexpr int kReadWrite = PROT_READ | PROT_WRITE;
// Without MAP_NORESERVE, fork() fails once a mapping outgrows the machine,
// however little of it is resident.
constexpr int kAnonymous = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
constexpr uint64_t kMinPagesInBudget = 64;
// From this size on, calloc always maps fresh pages, so programs count on a
// sparse array of zeros costing only what they touch.
constexpr uint64_t kMinBytesToDrop = uint64_t{32} << 20;

// The limit on mappings is the process's, so this count is too.
std::atomic<int64_t> moved_pages_in_process = 0;

uint64_t MachineBytes() {
  struct sysinfo info = {};
  if (sysinfo(&info) != 0) return UINT64_MAX;
  return (uint64_t{info.totalram} + info.totalswap) * info.mem_unit;
}

absl::Status Failed(const char* call) {
  return absl::ErrnoToStatus(errno, call);
}

// Locked pages cannot be dropped.
void DropOrClear(Range pages, bool drop) {
  void* start = ToPointer(pages.start);
  if (!drop || madvise(start, pages.size, MADV_DONTNEED) != 0) {
    std::memset(start, 0, pages.size);
  }
}

// Clearing a resident page is cheaper than a fault. The others are dropped,
// because they may be in swap. `pages` is smaller than kMinBytesToDrop.
void ClearResident(Range pages) {
  const uint64_t page = HostMemory::SystemPageBytes();
  const size_t count = pages.size / page;
  std::array<unsigned char, kMinBytesToDrop / 4096> resident;
  if (mincore(ToPointer(pages.start), pages.size, resident.data()) != 0) {
    DropOrClear(pages, /*drop=*/false);
    return;
  }
  for (size_t first = 0, last = 0; first < count; first = last) {
    while (last < count && ((resident[last] ^ resident[first]) & 1) == 0)
      ++last;
    DropOrClear({pages.start + first * page, (last - first) * page},
                /*drop=*/(resident[first] & 1) == 0);
  }
}

}  // namespace

uint64_t HostMemory::SystemPageBytes() { return sysconf(_SC_PAGESIZE); }

void HostMemory::Zero(Range pages) {
  if (pages.size < kMinBytesToDrop) {
    ClearResident(pages);
    return;
  }
  // Dropping part of a huge page would split it.
  const uint64_t start = AlignUp(pages.start, kHugePageBytes);
  const uint64_t end = AlignDown(pages.end(), kHugePageBytes);
  ClearResident({pages.start, start - pages.start});
  DropOrClear({start, end - start}, /*drop=*/true);
  ClearResident({end, pages.end() - end});
}

uint64_t HostMemory::PageBytesFor(uint64_t limit) {
  return std::clamp(std::bit_floor(limit / kMinPagesInBudget),
                    SystemPageBytes(), kHugePageBytes);
}

HostMemory::HostMemory(uint64_t page_bytes)
    : Backing({.page_bytes = page_bytes,
               .region_granule = SystemPageBytes(),
               .cheap_moves = true}),
      machine_bytes_(MachineBytes()) {}

absl::StatusOr<uint64_t> HostMemory::Reserve(uint64_t bytes) {
  const uint64_t page = traits().page_bytes;
  void* mapping = mmap(nullptr, bytes + page, PROT_NONE, kAnonymous, -1, 0);
  if (mapping == MAP_FAILED) return Failed("mmap");
  const uint64_t start = AlignUp(ToAddress(mapping), page);
  const uint64_t lead = start - ToAddress(mapping);
  if (lead != 0) munmap(mapping, lead);
  munmap(ToPointer(start + bytes), page - lead);
  AdviseHugePages({start, bytes});
  return start;
}

void HostMemory::Unreserve(Range reservation) {
  munmap(ToPointer(reservation.start), reservation.size);
  ForgetMovedPages(reservation);
}

absl::Status HostMemory::Commit(Range pages) {
  ABSL_RETURN_IF_ERROR(CheckPlausible(pages.size));
  if (mprotect(ToPointer(pages.start), pages.size, kReadWrite) != 0) {
    return Failed("mprotect");
  }
  return absl::OkStatus();
}

// Released pages stay writable, so that holes add no mappings.
absl::Status HostMemory::Release(Range pages) {
  void* start = ToPointer(pages.start);
  if (!HasMovedPages(pages) && madvise(start, pages.size, MADV_DONTNEED) == 0) {
    return absl::OkStatus();
  }
  // A fresh mapping merges with its neighbours, as a moved one cannot. It also
  // drops locked pages, which madvise refuses to.
  if (mmap(start, pages.size, kReadWrite, kAnonymous | MAP_FIXED, -1, 0) ==
      MAP_FAILED) {
    return Failed("mmap");
  }
  AdviseHugePages(pages);
  ForgetMovedPages(pages);
  return absl::OkStatus();
}

absl::Status HostMemory::Move(Range from, uint64_t to) {
  const uint64_t page = traits().page_bytes;
  uint64_t done = 0;
  if (Remap(from, to)) {
    done = from.size;
  } else {
    // One call cannot span mappings, but a page is always within one.
    while (done < from.size && Remap({from.start + done, page}, to + done)) {
      done += page;
    }
  }
  if (done < from.size) {
    // An mremap that fails may already have unmapped its target.
    const Range rest = {to + done, from.size - done};
    if (mmap(ToPointer(rest.start), rest.size, kReadWrite,
             kAnonymous | MAP_FIXED, -1, 0) == MAP_FAILED) {
      return Failed("mmap");
    }
    AdviseHugePages(rest);
  } else if (!HasMovedPages(from)) {
    return absl::OkStatus();
  }
  return Release(from);
}

absl::StatusOr<uint64_t> HostMemory::AcquireRegion(uint64_t bytes) {
  ABSL_RETURN_IF_ERROR(CheckPlausible(bytes));
  void* mapping = mmap(nullptr, bytes, kReadWrite, kAnonymous, -1, 0);
  if (mapping == MAP_FAILED) return Failed("mmap");
  madvise(mapping, bytes, MADV_HUGEPAGE);
  return ToAddress(mapping);
}

absl::Status HostMemory::ReleaseRegion(Range region) {
  if (munmap(ToPointer(region.start), region.size) != 0)
    return Failed("munmap");
  return absl::OkStatus();
}

// The test that the kernel applies to mappings without MAP_NORESERVE.
absl::Status HostMemory::CheckPlausible(uint64_t bytes) const {
  if (bytes <= machine_bytes_) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      "the machine has only ", FormatSize(machine_bytes_), " with swap"));
}

// A huge page under smaller pages would make more resident than is committed.
void HostMemory::AdviseHugePages(Range range) const {
  madvise(
      ToPointer(range.start), range.size,
      traits().page_bytes >= kHugePageBytes ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

bool HostMemory::Remap(Range from, uint64_t to) {
  const uint64_t page = traits().page_bytes;
  const int64_t count = from.size / page;
  if (moved_pages_in_process + count > kMaxMovedPages ||
      mremap(ToPointer(from.start), from.size, from.size, kMoveAndKeepSource,
             ToPointer(to)) == MAP_FAILED) {
    return false;
  }
  for (uint64_t at = to; at < to + from.size; at += page) {
    moved_pages_in_process += moved_pages_.insert(at).second;
  }
  return true;
}

bool HostMemory::HasMovedPages(Range range) const {
  const auto first = moved_pages_.lower_bound(range.start);
  return first != moved_pages_.end() && *first < range.end();
}

void HostMemory::ForgetMovedPages(Range range) {
  const auto first = moved_pages_.lower_bound(range.start);
  const auto last = moved_pages_.lower_bound(range.end());
  moved_pages_in_process -= last - first;
  moved_pages_.erase(first, last);
}

}  // namespace tensorstow
