// Where an arena's bytes come from: the one seam to the system or a driver.

#ifndef TENSORSTOW_ARENA_BACKING_H_
#define TENSORSTOW_ARENA_BACKING_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensorstow/arena/range_index.h"

namespace tensorstow {

// A backing offers pages, regions or both, and overrides the calls for what it
// offers. Pages are committed into reserved addresses, and can be moved.
// A region comes whole, at an address of the backing's choice, and goes whole.
//
// One arena owns a backing, and makes one call at a time, but for Copy. A call
// that fails changes nothing. Lack of memory is kResourceExhausted.
class Backing {
 public:
  struct Traits {
    // A power of two, or zero if there are no pages.
    uint64_t page_bytes = 0;
    // What regions are rounded to: a power of two, or zero if there are none.
    uint64_t region_granule = 0;
    // Requests smaller than this share a region of this size.
    uint64_t region_bytes = uint64_t{2} << 20;
    // Whether the CPU can read and write the addresses.
    bool host_accessible = true;
    // Whether moving a page usually costs little beside using it once.
    bool cheap_moves = false;
  };

  explicit Backing(Traits traits) : traits_(traits) {}
  Backing(const Backing&) = delete;
  Backing& operator=(const Backing&) = delete;
  virtual ~Backing() = default;

  const Traits& traits() const { return traits_; }

  // Addresses and sizes in these five are multiples of the page. A call may
  // cover any run of pages, whichever calls committed them.
  virtual absl::StatusOr<uint64_t> Reserve(uint64_t bytes);
  // Ends a whole reservation, and releases the pages left in it.
  virtual void Unreserve(Range reservation);
  virtual absl::Status Commit(Range pages);
  virtual absl::Status Release(Range pages);
  // Has the effect of Release(from) and Commit at `to`, which may be in another
  // reservation, without needing more memory. Contents need not survive.
  virtual absl::Status Move(Range from, uint64_t to);

  // The address is a multiple of the region granule.
  virtual absl::StatusOr<uint64_t> AcquireRegion(uint64_t bytes);
  virtual absl::Status ReleaseRegion(Range region);

  // Copies between live blocks, on any thread. The default is memcpy.
  virtual absl::Status Copy(Range from, uint64_t to);

 private:
  const Traits traits_;
};

inline void* ToPointer(uint64_t address) {
  return reinterpret_cast<void*>(address);
}
inline uint64_t ToAddress(const void* pointer) {
  return reinterpret_cast<uint64_t>(pointer);
}

}  // namespace tensorstow

#endif  // TENSORSTOW_ARENA_BACKING_H_
