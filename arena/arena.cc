#include "tensorstow/arena/arena.h"

#include <bit>
#include <functional>
#include <utility>

#include "absl/log/absl_check.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"

namespace tensorstow {

namespace {

// Growing costs a system call, so a longer search for a fit pays first.
constexpr int kProbesBeforeGrowth = 256;

}  // namespace

absl::Status CheckRequest(size_t size, size_t alignment) {
  if (!std::has_single_bit(alignment)) {
    return absl::InvalidArgumentError(
        absl::StrFormat("alignment %d is not a power of two", alignment));
  }
  if (size > Arena::kMaxRequest || alignment > Arena::kMaxRequest) {
    return absl::ResourceExhaustedError(absl::StrFormat(
        "out of memory: %d bytes aligned to %d is past the limit of 2^56", size,
        alignment));
  }
  return absl::OkStatus();
}

Arena::Arena(std::unique_ptr<Backing> backing, std::shared_ptr<Budget> budget)
    : backing_(backing ? std::move(backing)
                       : std::make_unique<Backing>(Backing::Traits{})),
      budget_(budget ? std::move(budget) : std::make_shared<Budget>()),
      traits_(backing_->traits()),
      page_(traits_.page_bytes),
      max_small_(growable() ? kMaxSmall : 0),
      index_(kGranule, kLanes),
      policy_(traits_.cheap_moves) {}

Arena::~Arena() {
  if (kPoisoning) {
    for (const Range range : FreeRanges()) Expose(range);
    for (const Range range : LargestBlocks(block_count())) Expose(range);
  }
  for (const Range reservation : reservations_)
    backing_->Unreserve(reservation);
  for (const auto& [start, region] : regions_) {
    if (region.from_backing) {
      backing_->ReleaseRegion({start, region.size}).IgnoreError();
    }
  }
  budget_->Refund(stats_.committed_bytes);
}

absl::Status Arena::AddRegion(void* start, size_t size) {
  const uint64_t first = AlignUp(ToAddress(start), kGranule);
  const uint64_t lead = first - ToAddress(start);
  if (start == nullptr || size < lead + kGranule) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the region of %d bytes at %p holds no aligned block of %d bytes", size,
        start, kGranule));
  }
  const Range span = {first, AlignDown(size - lead, kGranule)};
  ABSL_RETURN_IF_ERROR(
      index_.AddSpan(span, page_ != 0 ? kRegionsBesidePages : kLarge.backed));
  if (!budget_->TryCharge(span.size)) {
    index_.RemoveSpan(span.start);
    return OverBudget();
  }
  regions_[span.start] = {.size = span.size, .from_backing = false};
  AddCommitted(span);
  return absl::OkStatus();
}

absl::StatusOr<void*> Arena::Allocate(size_t size, size_t alignment) {
  ABSL_RETURN_IF_ERROR(CheckRequest(size, alignment));
  if (size == 0) return nullptr;
  if (void* block = TryAllocate(size, alignment)) return block;
  size = AlignUp(size, kGranule);
  // The caller's regions are paid for already, so they too go before growth.
  for (const Lane lane : {LanesFor(size).backed,
                          page_ != 0 ? kRegionsBesidePages : kLarge.backed}) {
    const auto id = index_.Find(size, alignment, lane, kProbesBeforeGrowth);
    if (void* block = Claim(id, size, alignment)) return block;
  }
  absl::Status grown = Grow(size, alignment);
  if (void* block = ClaimAnywhere(size, alignment)) return block;
  ABSL_CHECK(!grown.ok());
  return grown;
}

void* Arena::ClaimAnywhere(uint64_t size, uint64_t alignment) {
  if (void* block = TryAllocate(size, alignment)) return block;
  for (const Lane lane : {LanesFor(size).backed, kRegionsBesidePages,
                          kSmall.backed, kLarge.backed}) {
    const auto id = index_.Find(size, alignment, lane, RangeIndex::kAllProbes);
    if (void* block = Claim(id, size, alignment)) return block;
  }
  return nullptr;
}

absl::Status Arena::Free(void* block) {
  return block == nullptr || TryFree(block) ? absl::OkStatus()
                                            : NotABlock(block);
}

absl::Status Arena::Resize(void* block, size_t size) {
  const uint64_t start = ToAddress(block);
  const RangeIndex::Node old = index_.node(index_.FindUsed(start));
  if (old.size == 0) return NotABlock(block);
  if (size == 0) return absl::InvalidArgumentError("a block cannot be empty");
  ABSL_RETURN_IF_ERROR(CheckRequest(size, kGranule));
  size = AlignUp(size, kGranule);
  if (!index_.Resize(start, size)) {
    const PagedLanes lanes = {old.lane, HolesOf(old.lane)};
    const std::optional<Window> window =
        page_ == 0
            ? std::nullopt
            : planner().At(lanes, old.above, {old.end(), size - old.size});
    if (!window) return absl::ResourceExhaustedError("no room after the block");
    ABSL_RETURN_IF_ERROR(Fill(lanes, *window));
    ABSL_CHECK(index_.Resize(start, size));
  }
  stats_.used_bytes -= old.size;
  AddUsed(size);
  if (size < old.size) Hide({start + size, old.size - size});
  if (size > old.size) Expose({old.end(), size - old.size});
  return absl::OkStatus();
}

void* Arena::Widen(void* block, size_t size, size_t alignment) {
  const uint64_t old_size = BlockSize(block);
  const auto start = index_.Widen(ToAddress(block), size, alignment);
  if (!start) return nullptr;
  const uint64_t new_size = BlockSize(ToPointer(*start));
  AddUsed(new_size - old_size);
  Expose({*start, new_size});
  return ToPointer(*start);
}

absl::Status Arena::NotABlock(const void* pointer) const {
  const uint64_t address = ToAddress(pointer);
  std::string cause = "is not from this arena";
  index_.VisitAll([&](const RangeIndex::Node& node) {
    if (address - node.start >= node.size) return;
    cause = node.free() || address == node.start
                ? "is already free"
                : absl::StrFormat("is %d bytes inside the block at %#x",
                                  address - node.start, node.start);
  });
  return absl::InvalidArgumentError(absl::StrFormat("%#x %s", address, cause));
}

uint64_t Arena::Trim(uint64_t keep) {
  const uint64_t before = stats_.committed_bytes;
  ReleaseRegions(keep);
  ReleasePages(keep);
  if (keep == 0) policy_.Reset(stats_.used_bytes);
  return before - stats_.committed_bytes;
}

uint64_t Arena::EndPeriod() {
  return Trim(policy_.EndPeriod(stats_.used_bytes, stats_.committed_bytes));
}

bool Arena::Fits(uint64_t size, uint64_t supply) const {
  for (const Lane lane : kBackedLanes) {
    if (index_.Find(size, kGranule, lane, RangeIndex::kAllProbes)) return true;
  }
  if (traits_.region_granule != 0 &&
      AlignUp(size, traits_.region_granule) <= supply) {
    return true;
  }
  return page_ != 0 && (AlignUp(size, page_) <= supply ||
                        planner().Best(kLarge, size, kGranule, supply) ||
                        planner().Best(kSmall, size, kGranule, supply));
}

size_t Arena::LargestAllocation(uint64_t reclaimable) const {
  const uint64_t own = PageSupply();
  const uint64_t supply =
      own +
      std::min(reclaimable, budget_->limit() - std::min(own, budget_->limit()));
  uint64_t size = 0;
  for (uint64_t step = kMaxRequest; step >= kGranule; step /= 2) {
    if (size + step <= kMaxRequest && Fits(size + step, supply)) size += step;
  }
  return size;
}

uint64_t Arena::SpareBytes() const {
  uint64_t bytes = 0;
  for (const Piece& pages : SparePages()) bytes += pages.size;
  for (const Range region : SpareRegions()) bytes += region.size;
  return bytes;
}

bool Arena::TryAllocateAt(Range block) {
  if (block.size - 1 >= kMaxRequest || (block.start | block.size) % kGranule) {
    return false;
  }
  RangeIndex::Id around = RangeIndex::kNone;
  for (const Lane lane : kBackedLanes) {
    index_.VisitFree(lane, block.size, [&](RangeIndex::Id id) {
      const Range free = index_.node(id);
      if (free.size >= block.size &&
          block.start - free.start <= free.size - block.size) {
        around = id;
      }
    });
  }
  if (around == RangeIndex::kNone) return false;
  index_.Take(around, block);
  AddUsed(block.size);
  Expose(block);
  return true;
}

std::vector<Range> Arena::LargestBlocks(size_t count) const {
  std::vector<Range> blocks;
  index_.VisitAll([&](const RangeIndex::Node& node) {
    if (!node.free()) blocks.push_back(node);
  });
  count = std::min(count, blocks.size());
  std::ranges::partial_sort(blocks, blocks.begin() + count, std::greater(),
                            &Range::size);
  blocks.resize(count);
  return blocks;
}

std::vector<Range> Arena::FreeRanges() const {
  std::vector<Range> ranges;
  for (const Lane lane : kBackedLanes) {
    index_.VisitFree(lane, kGranule, [&](RangeIndex::Id id) {
      ranges.push_back(index_.node(id));
    });
  }
  std::ranges::sort(ranges, {}, &Range::start);
  return ranges;
}

bool Arena::MoveToBudget(std::shared_ptr<Budget> budget) {
  if (budget == budget_) return true;
  if (!budget->TryCharge(stats_.committed_bytes)) return false;
  std::exchange(budget_, std::move(budget))->Refund(stats_.committed_bytes);
  return true;
}

void Arena::ResetPeaks() {
  stats_.peak_used_bytes = stats_.used_bytes;
  stats_.peak_committed_bytes = stats_.committed_bytes;
}

void Arena::CheckInvariants() const {
  index_.CheckInvariants();
  uint64_t used = 0;
  uint64_t free = 0;
  index_.VisitAll([&](const RangeIndex::Node& node) {
    if (node.lane == kLarge.holes || node.lane == kSmall.holes) {
      ABSL_CHECK(node.free() && (node.start | node.size) % page_ == 0);
    } else {
      (node.free() ? free : used) += node.size;
    }
  });
  ABSL_CHECK_EQ(used, stats_.used_bytes);
  ABSL_CHECK_EQ(used + free, stats_.committed_bytes);
  ABSL_CHECK_LE(stats_.committed_bytes, budget_->used());
}

}  // namespace tensorstow
