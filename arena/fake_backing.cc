#include "tensorstow/arena/fake_backing.h"

#include <algorithm>

#include "absl/log/absl_check.h"
#include "absl/status/status_macros.h"

namespace tensorstow {

namespace {

absl::Status Full() {
  return absl::ResourceExhaustedError("the device is full");
}

bool Within(Range range, const auto& spans) {
  return std::ranges::any_of(spans, [&](const auto& span) {
    return span.first <= range.start && range.end() <= span.first + span.second;
  });
}

}  // namespace

FakeBacking::FakeBacking(uint64_t page_bytes, uint64_t region_granule,
                         uint64_t capacity)
    : Backing({.page_bytes = page_bytes,
               .region_granule = region_granule,
               .host_accessible = false}),
      capacity_(capacity) {}

FakeBacking::~FakeBacking() {
  ABSL_CHECK(reservations_.empty() && regions_.empty() && committed_ == 0);
}

bool FakeBacking::Backs(Range range) const {
  if (Within(range, regions_)) return true;
  const uint64_t page = traits().page_bytes;
  if (page == 0) return false;
  for (uint64_t at = AlignDown(range.start, page); at < range.end();
       at += page) {
    if (!mapped_.contains(at)) return false;
  }
  return true;
}

absl::StatusOr<uint64_t> FakeBacking::NewSpan(uint64_t bytes, Spans& spans) {
  if (bytes > uint64_t{1} << 46) return Full();
  const uint64_t start = next_address_;
  next_address_ +=
      AlignUp(bytes, std::max(traits().page_bytes, traits().region_granule));
  spans[start] = bytes;
  return start;
}

absl::StatusOr<uint64_t> FakeBacking::Reserve(uint64_t bytes) {
  ABSL_CHECK(bytes > 0 && bytes % traits().page_bytes == 0);
  return NewSpan(bytes, reservations_);
}

void FakeBacking::Unreserve(Range reservation) {
  ABSL_CHECK_EQ(reservations_[reservation.start], reservation.size);
  reservations_.erase(reservation.start);
  committed_ -= traits().page_bytes * absl::erase_if(mapped_, [&](uint64_t at) {
                  return at - reservation.start < reservation.size;
                });
}

absl::Status FakeBacking::Commit(Range pages) {
  const uint64_t page = traits().page_bytes;
  ABSL_CHECK((pages.start | pages.size) % page == 0 && pages.size > 0);
  ABSL_CHECK(Within(pages, reservations_));
  if (pages.size > capacity_ - committed_) return Full();
  for (uint64_t at = pages.start; at < pages.end(); at += page) {
    ABSL_CHECK(mapped_.insert(at).second);
    ever_mapped_.insert(at);
  }
  committed_ += pages.size;
  return absl::OkStatus();
}

absl::Status FakeBacking::Release(Range pages) {
  ABSL_CHECK(pages.size % traits().page_bytes == 0 && pages.size > 0);
  for (uint64_t at = pages.start; at < pages.end(); at += traits().page_bytes) {
    ABSL_CHECK_EQ(mapped_.erase(at), 1);
  }
  committed_ -= pages.size;
  return absl::OkStatus();
}

absl::Status FakeBacking::Move(Range from, uint64_t to) {
  ABSL_RETURN_IF_ERROR(Release(from));
  return Commit({to, from.size});
}

absl::StatusOr<uint64_t> FakeBacking::AcquireRegion(uint64_t bytes) {
  ABSL_CHECK(bytes > 0 && bytes % traits().region_granule == 0);
  if (bytes > capacity_ - committed_) return Full();
  ABSL_ASSIGN_OR_RETURN(const uint64_t start, NewSpan(bytes, regions_));
  committed_ += bytes;
  return start;
}

absl::Status FakeBacking::ReleaseRegion(Range region) {
  ABSL_CHECK_EQ(regions_[region.start], region.size);
  regions_.erase(region.start);
  committed_ -= region.size;
  return absl::OkStatus();
}

absl::Status FakeBacking::Copy(Range from, uint64_t to) {
  ABSL_CHECK(from.end() <= to || to + from.size <= from.start);
  return absl::OkStatus();
}

}  // namespace tensorstow
