#include "tensorstow/arena/page_plan.h"

#include <algorithm>

namespace tensorstow {

namespace {

using Id = RangeIndex::Id;

Range Between(uint64_t start, uint64_t end) {
  return {start, end > start ? end - start : 0};
}

Range Overlap(Range a, Range b) {
  return Between(std::max(a.start, b.start), std::min(a.end(), b.end()));
}

}  // namespace

Range PagePlanner::Inner(Range range) const {
  return Between(AlignUp(range.start, page_), AlignDown(range.end(), page_));
}

Range PagePlanner::Outer(Range range) const {
  return Between(AlignDown(range.start, page_), AlignUp(range.end(), page_));
}

bool PagePlanner::Open(PagedLanes lanes, Id id) const {
  const RangeIndex::Node& node = index_.node(id);
  return node.free() && (node.lane == lanes.backed || node.lane == lanes.holes);
}

std::optional<Window> PagePlanner::At(PagedLanes lanes, Id first, Range place,
                                      uint64_t max_missing) const {
  Window window = {place, first};
  const Range pages = Outer(place);
  for (Id id = first; Open(lanes, id); id = index_.node(id).above) {
    const RangeIndex::Node& node = index_.node(id);
    const uint64_t bytes = Overlap(Inner(node), pages).size;
    if (node.lane == lanes.holes) {
      window.missing += bytes;
    } else if (!held_) {
      window.spare += bytes;
    }
    if (window.missing > max_missing) break;
    if (node.end() >= place.end()) return window;
  }
  return std::nullopt;
}

std::optional<Window> PagePlanner::Best(PagedLanes lanes, uint64_t size,
                                        uint64_t alignment,
                                        uint64_t supply) const {
  std::optional<Window> best;
  const auto consider = [&](Id first, uint64_t start) {
    const auto window =
        At(lanes, first, {start, size}, best ? best->missing - 1 : supply);
    if (window && window->missing > 0 &&
        window->missing + window->spare <= supply) {
      best = window;
    }
  };
  // Small holes come first and win ties, so vacated addresses are reused.
  index_.VisitFree(lanes.holes, page_, [&](Id id) {
    const RangeIndex::Node& hole = index_.node(id);
    Id first = Open(lanes, hole.below) ? hole.below : id;
    consider(first, AlignUp(index_.node(first).start, alignment));
    if (first != id) consider(id, AlignUp(hole.start, alignment));

    // The window that ends where the backed range above the hole ends.
    const uint64_t end = index_.node(hole.above).end();
    if (!Open(lanes, hole.above) || end < size) return;
    const uint64_t start = AlignDown(end - size, alignment);
    first = id;
    while (Open(lanes, first) && index_.node(first).start > start) {
      first = index_.node(first).below;
    }
    consider(first, start);
  });
  return best;
}

std::vector<Piece> PagePlanner::Missing(PagedLanes lanes,
                                        const Window& window) const {
  std::vector<Piece> pieces;
  for (Id id = window.first;; id = index_.node(id).above) {
    const RangeIndex::Node& node = index_.node(id);
    const Range part = Overlap(node, Outer(window));
    if (node.lane == lanes.holes && part.size > 0) pieces.push_back({part, id});
    if (node.end() >= window.end()) return pieces;
  }
}

void PagePlanner::AppendSpare(RangeIndex::Lane lane, Range keep,
                              std::vector<Piece>& out) const {
  if (held_) return;
  const Range kept = Outer(keep);
  index_.VisitFree(lane, page_, [&](Id id) {
    const Range pages = Inner(index_.node(id));
    for (const Range part :
         {Between(pages.start, std::min(pages.end(), kept.start)),
          Between(std::max(pages.start, kept.end()), pages.end())}) {
      if (part.size > 0) out.push_back({part, id});
    }
  });
}

}  // namespace tensorstow
