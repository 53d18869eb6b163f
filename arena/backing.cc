#include "tensorstow/arena/backing.h"

#include <cstring>

namespace tensorstow {

namespace {

absl::Status NoPages() {
  return absl::UnimplementedError("this memory has no pages");
}
absl::Status NoRegions() {
  return absl::UnimplementedError("this memory has no regions");
}

}  // namespace

absl::StatusOr<uint64_t> Backing::Reserve(uint64_t) { return NoPages(); }
void Backing::Unreserve(Range) {}
absl::Status Backing::Commit(Range) { return NoPages(); }
absl::Status Backing::Release(Range) { return NoPages(); }
absl::Status Backing::Move(Range, uint64_t) { return NoPages(); }
absl::StatusOr<uint64_t> Backing::AcquireRegion(uint64_t) {
  return NoRegions();
}
absl::Status Backing::ReleaseRegion(Range) { return NoRegions(); }

absl::Status Backing::Copy(Range from, uint64_t to) {
  std::memcpy(ToPointer(to), ToPointer(from.start), from.size);
  return absl::OkStatus();
}

}  // namespace tensorstow
