// Arena under the stress harness, on one thread.

#ifndef TENSORSTOW_ARENA_ARENA_SUBJECT_H_
#define TENSORSTOW_ARENA_ARENA_SUBJECT_H_

#include <algorithm>
#include <memory>
#include <set>

#include "absl/status/status_macros.h"
#include "tensorstow/arena/arena.h"
#include "tensorstow/arena/fake_backing.h"
#include "tensorstow/fuzz/stress.h"

namespace tensorstow {

// On a fake backing, which checks every call. Each refusal is checked against
// the pages that live blocks occupy.
class ArenaSubject : public StressSubject {
 public:
  static constexpr uint64_t kLimit = 12 << 20;

  ArenaSubject(Faults& faults, uint64_t page, uint64_t region_granule)
      : page_(page),
        fake_(new FakeBacking(page, region_granule)),
        arena_(std::make_unique<FailingBacking>(std::unique_ptr<Backing>(fake_),
                                                [this, &faults] {
                                                  const bool fail =
                                                      faults.Next();
                                                  faulted_ |= fail;
                                                  return fail;
                                                }),
               std::make_shared<Budget>(kLimit)) {}

  absl::StatusOr<void*> Allocate(size_t size, size_t alignment) override {
    faulted_ = false;
    const size_t largest = arena_.LargestAllocation();
    absl::StatusOr<void*> block = arena_.Allocate(size, alignment);
    if (block.ok()) return Checked(*block, size);
    if (faulted_) return block;
    if ((alignment <= Arena::kGranule && size <= largest) ||
        FreePagesHold(size)) {
      return absl::InternalError("a false refusal");
    }
    return block;
  }
  absl::Status Free(void* block, size_t size) override {
    ABSL_RETURN_IF_ERROR(Checked(block, size).status());
    const Range range = {ToAddress(block), arena_.BlockSize(block)};
    ABSL_RETURN_IF_ERROR(arena_.Free(block));
    if (size % 8 != 0) return absl::OkStatus();
    if (arena_.Free(block).ok() || !arena_.TryAllocateAt(range) ||
        arena_.TryAllocateAt(range) ||
        arena_.Free(ToPointer(range.start + 8)).ok()) {
      return absl::InternalError("a free block and a live one are confused");
    }
    return arena_.Free(block);
  }
  absl::StatusOr<void*> Resize(void* block, size_t, size_t size,
                               size_t alignment) override {
    if (ToAddress(block) % alignment == 0 && arena_.Resize(block, size).ok()) {
      return Checked(block, size);
    }
    if (void* widened = arena_.Widen(block, size, alignment))
      return Checked(widened, size);
    return absl::ResourceExhaustedError("no room");
  }
  absl::Status Disturb(Program& program) override {
    program.Below(2) == 0 ? arena_.Trim(program.Below(kLimit))
                          : arena_.EndPeriod();
    arena_.CheckInvariants();
    return absl::OkStatus();
  }
  absl::Status CheckEmpty() override {
    ABSL_ASSIGN_OR_RETURN(void* everything, arena_.Allocate(kLimit));
    ABSL_RETURN_IF_ERROR(arena_.Free(everything));
    arena_.Trim();
    return arena_.budget().used() == 0 ? absl::OkStatus()
                                       : absl::InternalError("a leak");
  }
  bool touchable() const override { return false; }

 private:
  absl::StatusOr<void*> Checked(void* block, size_t size) const {
    if (!fake_->Backs({ToAddress(block), size}))
      return absl::InternalError("not backed");
    if (fake_->committed_bytes() != arena_.budget().used()) {
      return absl::InternalError("the budget is not exact");
    }
    return block;
  }
  bool FreePagesHold(uint64_t size) const {
    if (fake_->traits().region_granule != 0) return false;
    std::set<uint64_t> pages;
    for (const Range block : arena_.LargestBlocks(SIZE_MAX)) {
      for (uint64_t page = block.start / page_; page * page_ < block.end();
           ++page)
        pages.insert(page);
    }
    return pages.size() * page_ + size <= kLimit;
  }

  const uint64_t page_;
  bool faulted_ = false;
  FakeBacking* fake_;  // Owned by the arena.
  Arena arena_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_ARENA_ARENA_SUBJECT_H_
