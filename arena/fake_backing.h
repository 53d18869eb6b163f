// Backings for tests: one with no memory behind it, and one that fails.

#ifndef TENSORSTOW_ARENA_FAKE_BACKING_H_
#define TENSORSTOW_ARENA_FAKE_BACKING_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensorstow/arena/backing.h"

namespace tensorstow {

// Hands out addresses that cannot be touched, as a device does, and aborts on
// any call that breaks Backing's contract, and on a leak.
class FakeBacking : public Backing {
 public:
  // Past `capacity` bytes, it refuses as a full device would.
  explicit FakeBacking(uint64_t page_bytes, uint64_t region_granule = 0,
                       uint64_t capacity = UINT64_MAX);
  ~FakeBacking() override;

  // Whether memory is behind every byte of `range`.
  bool Backs(Range range) const;
  uint64_t committed_bytes() const { return committed_; }
  // The length of the addresses that have ever held a page.
  uint64_t touched_address_bytes() const {
    return ever_mapped_.size() * traits().page_bytes;
  }

  absl::StatusOr<uint64_t> Reserve(uint64_t bytes) override;
  void Unreserve(Range reservation) override;
  absl::Status Commit(Range pages) override;
  absl::Status Release(Range pages) override;
  absl::Status Move(Range from, uint64_t to) override;
  absl::StatusOr<uint64_t> AcquireRegion(uint64_t bytes) override;
  absl::Status ReleaseRegion(Range region) override;
  absl::Status Copy(Range from, uint64_t to) override;

 private:
  using Spans = absl::flat_hash_map<uint64_t, uint64_t>;
  absl::StatusOr<uint64_t> NewSpan(uint64_t bytes, Spans& spans);

  const uint64_t capacity_;
  uint64_t committed_ = 0;
  uint64_t next_address_ = uint64_t{1} << 40;
  Spans reservations_;
  Spans regions_;
  absl::flat_hash_set<uint64_t> mapped_;
  absl::flat_hash_set<uint64_t> ever_mapped_;
};

// Passes calls on to another backing, but fails those for which `fail` says so.
class FailingBacking : public Backing {
 public:
  FailingBacking(std::unique_ptr<Backing> inner, std::function<bool()> fail)
      : Backing(inner->traits()),
        inner_(std::move(inner)),
        fail_(std::move(fail)) {}

  absl::StatusOr<uint64_t> Reserve(uint64_t bytes) override {
    return fail_() ? Injected() : inner_->Reserve(bytes);
  }
  void Unreserve(Range reservation) override { inner_->Unreserve(reservation); }
  absl::Status Commit(Range pages) override {
    return fail_() ? Injected() : inner_->Commit(pages);
  }
  absl::Status Release(Range pages) override {
    return fail_() ? Injected() : inner_->Release(pages);
  }
  absl::Status Move(Range from, uint64_t to) override {
    return fail_() ? Injected() : inner_->Move(from, to);
  }
  absl::StatusOr<uint64_t> AcquireRegion(uint64_t bytes) override {
    return fail_() ? Injected() : inner_->AcquireRegion(bytes);
  }
  absl::Status ReleaseRegion(Range region) override {
    return fail_() ? Injected() : inner_->ReleaseRegion(region);
  }
  absl::Status Copy(Range from, uint64_t to) override {
    return fail_() ? Injected() : inner_->Copy(from, to);
  }

 private:
  static absl::Status Injected() {
    return absl::ResourceExhaustedError("injected failure");
  }

  std::unique_ptr<Backing> inner_;
  std::function<bool()> fail_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_ARENA_FAKE_BACKING_H_
