// Anonymous memory from Linux, on transparent huge pages.

#ifndef TENSORSTOW_ARENA_HOST_MEMORY_H_
#define TENSORSTOW_ARENA_HOST_MEMORY_H_

#include <cstdint>

#include "absl/container/btree_set.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensorstow/arena/backing.h"

namespace tensorstow {

// Pages become resident when they are first touched. A move carries resident
// pages along, so it costs no page faults.
class HostMemory : public Backing {
 public:
  static constexpr uint64_t kHugePageBytes = uint64_t{2} << 20;
  // Each moved page may be a mapping of its own, and may split another. Linux
  // allows a process 65,530, so past this many a move releases and commits.
  static constexpr int64_t kMaxMovedPages = 12'000;

  // Huge pages, unless a budget of `limit` bytes would hold too few of them.
  static uint64_t PageBytesFor(uint64_t limit);

  static uint64_t SystemPageBytes();
  // Makes whole system pages of this class's memory read as zeros. Those that
  // are not resident stay so. Thread-safe.
  static void Zero(Range pages);

  // `page_bytes` is a power of two, from the system's page up, or zero to offer
  // regions alone.
  explicit HostMemory(uint64_t page_bytes = kHugePageBytes);

  absl::StatusOr<uint64_t> Reserve(uint64_t bytes) override;
  void Unreserve(Range reservation) override;
  absl::Status Commit(Range pages) override;
  absl::Status Release(Range pages) override;
  absl::Status Move(Range from, uint64_t to) override;
  absl::StatusOr<uint64_t> AcquireRegion(uint64_t bytes) override;
  absl::Status ReleaseRegion(Range region) override;

 private:
  absl::Status CheckPlausible(uint64_t bytes) const;
  void AdviseHugePages(Range range) const;
  bool Remap(Range from, uint64_t to);
  bool HasMovedPages(Range range) const;
  void ForgetMovedPages(Range range);

  uint64_t machine_bytes_;
  absl::btree_set<uint64_t> moved_pages_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_ARENA_HOST_MEMORY_H_
