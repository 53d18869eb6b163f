// A GPU's virtual memory: pages that can be moved, and put to sleep.
//
//   Arena arena(std::make_unique<DeviceMemory>(device));

#ifndef TENSORSTOW_ARENA_CUDA_DEVICE_MEMORY_H_
#define TENSORSTOW_ARENA_CUDA_DEVICE_MEMORY_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensorstow/arena/cuda/cuda_backing.h"

namespace tensorstow {

// The driver maps a physical handle whole or not at all, so each page is a
// handle. A page costs two driver calls to commit, move or release, and a run
// of pages one more for its access rights.
class DeviceMemory final : public CudaBacking {
 public:
  // The device must have virtual memory. The page is the device's, or
  // `min_page_bytes` rounded up to a power of two if that is larger.
  explicit DeviceMemory(const std::shared_ptr<CudaDevice>& device,
                        uint64_t min_page_bytes = 0);
  ~DeviceMemory() override;

  absl::StatusOr<uint64_t> Reserve(uint64_t bytes) override;
  void Unreserve(Range reservation) override;
  absl::Status Commit(Range pages) override;
  absl::Status Release(Range pages) override;
  absl::Status Move(Range from, uint64_t to) override;

  // Sleep has four steps, so that several backings can take them together.
  // Between Suspend and Resume, only Release and Unreserve may be called.
  //
  // Copies every page to the host. The device must be idle.
  absl::Status SaveContents();
  // Gives every page's memory back, and keeps its address.
  void Suspend();
  // Puts memory and any saved contents behind every page, or behind none.
  absl::Status Resume();
  void DropContents();

  // Retries what the driver refused to take back. Every call does this too.
  absl::Status Sweep();

 private:
  using Handle = CUmemGenericAllocationHandle;
  struct Page {
    std::optional<Handle> handle;  // Empty while suspended.
    std::unique_ptr<char[]> contents;
  };
  // A mapping, a handle or both, which no page needs any more.
  struct Leftover {
    std::optional<uint64_t> address;
    std::optional<Handle> handle;
  };

  uint64_t page() const { return traits().page_bytes; }
  absl::Status GrantAccess(const CudaDevice& peer) override;
  absl::Status SetAccess(Range pages, const CudaDevice* new_peer = nullptr);
  // Maps `handles` at `pages`, or new handles if there are none.
  absl::Status Map(Range pages, std::span<const Handle> handles);
  // Gives the memory back. The pages stay in the table.
  void Vacate(Range pages);
  void Forget(Range pages);
  // The longest runs of pages that have memory, or that lack it.
  std::vector<Range> Runs(bool mapped, Range within = {0, UINT64_MAX}) const;

  absl::btree_map<uint64_t, Page> pages_;
  absl::btree_map<uint64_t, uint64_t> reservations_;
  std::vector<Leftover> leftovers_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_ARENA_CUDA_DEVICE_MEMORY_H_
