// The parts of Arena that call the backing.

#include <algorithm>
#include <vector>

#include "absl/log/absl_check.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/arena/arena.h"
#include "tensorstow/base/size.h"

namespace tensorstow {

namespace {

// Addresses cost nothing, and pages only join up within one reservation.
constexpr uint64_t kLargeReservation = uint64_t{64} << 30;
constexpr uint64_t kSmallReservation = uint64_t{256} << 20;
constexpr uint64_t kReservationPerBudget = 8;

uint64_t Sum(const auto& ranges) {
  uint64_t bytes = 0;
  for (const Range& range : ranges) bytes += range.size;
  return bytes;
}

uint64_t Excess(uint64_t a, uint64_t b) { return a > b ? a - b : 0; }

}  // namespace

absl::Status Arena::Grow(uint64_t size, uint64_t alignment) {
  if (!growable()) {
    return absl::ResourceExhaustedError("the fixed regions have no room");
  }
  if (page_ == 0) return GrowByRegion(size, alignment);
  const PagedLanes own = LanesFor(size);
  const PagedLanes other = own.backed == kSmall.backed ? kLarge : kSmall;
  absl::Status status = GrowByPages(own, size, alignment);
  if (!absl::IsResourceExhausted(status)) return status;
  if (index_.Find(size, alignment, other.backed, RangeIndex::kAllProbes)) {
    return absl::OkStatus();
  }
  if (const auto window = planner().Best(other, size, alignment, PageSupply());
      window && Fill(other, *window, /*frugal=*/true).ok()) {
    return absl::OkStatus();
  }
  // A region can use the end of a budget that is not a whole number of pages.
  if (traits_.region_granule != 0 && GrowByRegion(size, alignment).ok()) {
    return absl::OkStatus();
  }
  return status;
}

absl::Status Arena::GrowByPages(PagedLanes lanes, uint64_t size,
                                uint64_t alignment) {
  const uint64_t supply = PageSupply();
  std::optional<Window> window = planner().Best(lanes, size, alignment, supply);
  if (window) {
    absl::Status status = Fill(lanes, *window);
    if (!absl::IsResourceExhausted(status)) return status;
    // The system is full, so the slack that the policy allows is not to be had.
    window = planner().Best(lanes, size, alignment, SpareBytes());
    if (!window) window = planner().Best(lanes, size, alignment, PageSupply());
    return window ? Fill(lanes, *window, /*frugal=*/true) : status;
  }
  if (AlignUp(size, page_) > supply) return OverBudget();
  ABSL_RETURN_IF_ERROR(
      Reserve(lanes, AlignUp(size, page_) + Excess(alignment, page_)));
  const Range reservation = reservations_.back();
  window = planner().Best(lanes, size, alignment, supply);
  absl::Status status =
      Fill(lanes, *window, /*frugal=*/reservations_.size() > 1);
  if (!status.ok() && index_.RemoveSpan(reservation.start)) {
    ++stats_.backing_calls;
    backing_->Unreserve(reservation);
    reservations_.pop_back();
    stats_.address_space_bytes -= reservation.size;
  }
  return status;
}

absl::Status Arena::Reserve(PagedLanes lanes, uint64_t bytes) {
  uint64_t wanted = std::max(kLargeReservation, stats_.address_space_bytes);
  if (lanes.backed == kSmall.backed) wanted = kSmallReservation;
  if (budget_->limit() < wanted / kReservationPerBudget) {
    wanted = budget_->limit() * kReservationPerBudget;
  }
  // Where address space is limited, less will do.
  for (wanted = std::max(wanted, 2 * bytes);; wanted /= 4) {
    const uint64_t size = std::max(AlignUp(wanted, page_), bytes);
    ++stats_.backing_calls;
    const absl::StatusOr<uint64_t> start = backing_->Reserve(size);
    if (start.ok()) {
      ABSL_CHECK_OK(index_.AddSpan({*start, size}, lanes.holes));
      reservations_.push_back({*start, size});
      stats_.address_space_bytes += size;
      return absl::OkStatus();
    }
    if (size == bytes || !absl::IsResourceExhausted(start.status())) {
      return start.status();
    }
  }
}

absl::Status Arena::Fill(PagedLanes lanes, const Window& window, bool frugal) {
  std::vector<Piece> spare = SparePages(window);
  const uint64_t least = Excess(window.missing, Sum(spare));
  if (least > budget_->available()) ReleaseRegions(0);
  const uint64_t room =
      frugal ? 0 : std::min(Room(window.size), budget_->available());
  uint64_t fresh = std::clamp(AlignDown(room, page_), least, window.missing);
  if (!budget_->TryCharge(fresh)) {
    fresh = least;
    if (!budget_->TryCharge(fresh)) return OverBudget();
  }

  // Both ends of each transfer are marked as used, so that nothing merges, and
  // no Id goes stale, until all are planned.
  std::vector<Transfer> transfers;
  uint64_t to_move = window.missing - fresh;
  auto donor = spare.begin();
  for (Piece hole : planner().Missing(lanes, window)) {
    while (hole.size > 0) {
      Transfer transfer = {.to = hole};
      if (to_move > 0) {
        // The last donor gives its top, since blocks are carved from the
        // bottom.
        donor->start += Excess(donor->size, to_move);
        donor->size = std::min(donor->size, to_move);
        const uint64_t bytes = std::min(hole.size, donor->size);
        to_move -= bytes;
        transfer = {.to = {hole.start, bytes},
                    .from = donor->start,
                    .from_lane = index_.node(donor->id).lane};
        index_.Take(donor->id, {donor->start, bytes});
        donor->start += bytes;
        donor->size -= bytes;
        if (donor->size == 0) ++donor;
      }
      index_.Take(hole.id, transfer.to);
      hole.start += transfer.to.size;
      hole.size -= transfer.to.size;
      transfers.push_back(transfer);
    }
  }
  return Perform(lanes, transfers);
}

// New pages come last in `transfers`, and are tried first: they are the likely
// failure, and are given back after any. Pages already moved stay, as free.
absl::Status Arena::Perform(PagedLanes lanes,
                            std::span<const Transfer> transfers) {
  absl::Status status;
  size_t first_done = transfers.size();
  for (; first_done > 0; --first_done) {
    const auto& [to, from, from_lane] = transfers[first_done - 1];
    ++stats_.backing_calls;
    status = from == 0 ? backing_->Commit(to)
                       : backing_->Move({from, to.size}, to.start);
    if (!status.ok()) break;
  }
  for (size_t i = 0; i < transfers.size(); ++i) {
    const auto& [to, from, from_lane] = transfers[i];
    bool done = i >= first_done;
    if (from == 0) {
      if (done && !status.ok()) {
        ++stats_.backing_calls;
        done = !backing_->Release(to).ok();
      }
      done ? AddCommitted(to) : budget_->Refund(to.size);
    } else {
      index_.Free(from, done ? HolesOf(from_lane) : from_lane);
      if (done) {
        Expose({from, to.size});
        Hide(to);
        stats_.moved_bytes += to.size;
        policy_.NoteMoved(to.size);
      }
    }
    index_.Free(to.start, done ? lanes.backed : lanes.holes);
  }
  return status;
}

absl::Status Arena::GrowByRegion(uint64_t size, uint64_t alignment) {
  const uint64_t granule = traits_.region_granule;
  const uint64_t least = AlignUp(size, granule) + Excess(alignment, granule);
  if (least > PageSupply()) return OverBudget();
  uint64_t bytes = std::max(least, AlignUp(traits_.region_bytes, granule));

  // Swapping empty regions for a larger one is how regions "move".
  const uint64_t before = stats_.committed_bytes;
  ReleaseRegions(Excess(before, Excess(bytes, Room(size))));
  policy_.NoteMoved(before - stats_.committed_bytes);

  absl::Status status;
  for (const bool last_try : {false, true}) {
    if (last_try) {
      ReleaseRegions(0);
      ReleasePages(0);
      bytes = least;
    }
    if (!budget_->TryCharge(bytes)) {
      status = OverBudget();
      continue;
    }
    ++stats_.backing_calls;
    const absl::StatusOr<uint64_t> start = backing_->AcquireRegion(bytes);
    status = start.status();
    if (start.ok()) {
      ABSL_CHECK_OK(
          index_.AddSpan({*start, bytes}, page_ != 0 ? kRegionsBesidePages
                                                     : LanesFor(size).backed));
      regions_[*start] = {.size = bytes, .from_backing = true};
      AddCommitted({*start, bytes});
      break;
    }
    budget_->Refund(bytes);
  }
  return status;
}

std::vector<Piece> Arena::SparePages(Range keep) const {
  std::vector<Piece> pages;
  if (page_ == 0) return pages;
  planner().AppendSpare(kLarge.backed, keep, pages);
  planner().AppendSpare(kSmall.backed, keep, pages);
  return pages;
}

std::vector<Range> Arena::SpareRegions() const {
  std::vector<Range> spare;
  if (regions_.empty() || traits_.region_granule == 0 || pages_held_) {
    return spare;
  }
  for (const Lane lane : kBackedLanes) {
    index_.VisitFree(lane, traits_.region_granule, [&](RangeIndex::Id id) {
      const RangeIndex::Node& node = index_.node(id);
      if (node.below != RangeIndex::kNone || node.above != RangeIndex::kNone)
        return;
      const auto region = regions_.find(node.start);
      if (region != regions_.end() && region->second.from_backing) {
        spare.push_back(node);
      }
    });
  }
  return spare;
}

// The bytes that could be put under a request: the budget's, and the spare.
uint64_t Arena::PageSupply() const {
  if (!budget_->limited()) return Budget::kUnlimited;
  return budget_->available() + SpareBytes();
}

// The bytes that the policy lets the arena add for a request.
uint64_t Arena::Room(uint64_t request) {
  return Excess(policy_.NoteMiss(request, stats_.used_bytes),
                stats_.committed_bytes);
}

// Blocks are carved from the bottom of small ranges, so the tops of large
// ones are the likeliest to be idle.
void Arena::ReleasePages(uint64_t keep) {
  if (stats_.committed_bytes <= keep) return;
  std::vector<Piece> spare = SparePages();
  std::ranges::sort(spare, {}, &Range::size);
  for (; !spare.empty() && stats_.committed_bytes > keep; spare.pop_back()) {
    const Piece& run = spare.back();
    const uint64_t bytes =
        std::min(run.size, AlignUp(stats_.committed_bytes - keep, page_));
    const Range pages = {run.end() - bytes, bytes};
    ++stats_.backing_calls;
    if (!backing_->Release(pages).ok()) continue;
    const Lane holes = HolesOf(index_.node(run.id).lane);
    index_.Take(run.id, pages);
    index_.Free(pages.start, holes);
    RemoveCommitted(pages);
  }
}

void Arena::ReleaseRegions(uint64_t keep) {
  if (stats_.committed_bytes <= keep) return;
  for (const Range region : SpareRegions()) {
    if (stats_.committed_bytes <= keep) return;
    ++stats_.backing_calls;
    // Another thread may be given these addresses as soon as they are released.
    Expose(region);
    if (!backing_->ReleaseRegion(region).ok()) {
      Hide(region);
      continue;
    }
    index_.RemoveSpan(region.start);
    regions_.erase(region.start);
    stats_.committed_bytes -= region.size;
    budget_->Refund(region.size);
  }
}

void Arena::AddCommitted(Range range) {
  stats_.committed_bytes += range.size;
  stats_.peak_committed_bytes =
      std::max(stats_.peak_committed_bytes, stats_.committed_bytes);
  Hide(range);
}

void Arena::RemoveCommitted(Range range) {
  stats_.committed_bytes -= range.size;
  budget_->Refund(range.size);
  Expose(range);
}

absl::Status Arena::OverBudget() const {
  return absl::ResourceExhaustedError(
      absl::StrCat("the budget of ", FormatSize(budget_->limit()), " has ",
                   FormatSize(budget_->available()), " left"));
}

}  // namespace tensorstow
