#include "tensorstow/reuse/placement/reduction.h"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

#include "absl/status/status_macros.h"
#include "tensorstow/base/rounding.h"
#include "tensorstow/reuse/placement/piece_union.h"
#include "tensorstow/reuse/placement/ties.h"

namespace tensorstow::placement {
namespace {

// Gathers pieces with their times, and then numbers the cells.
class PieceList {
 public:
  explicit PieceList(int64_t unit) : unit_(unit) {}

  void Add(int item, int track, int64_t lower, int64_t upper, Piece piece) {
    if (lower == upper || piece.size() == 0) return;
    piece.top = RoundUp(piece.top, unit_);
    piece.track = track;
    const int index = static_cast<int>(pieces_.size());
    events_.push_back({lower, track, 2 * index});
    events_.push_back({upper, track, 2 * index + 1});
    pieces_.push_back(piece);
    owners_.push_back(item);
  }

  // Returns the number of cells.
  int NumberCells(std::vector<int64_t>& cell_times) {
    const auto key = [](const Event& e) { return std::pair(e.track, e.time); };
    std::ranges::stable_sort(events_, {}, key);
    int cell = -1;
    for (size_t i = 0; i < events_.size(); ++i) {
      const Event& event = events_[i];
      if (i == 0 || key(event) != key(events_[i - 1])) {
        ++cell;
        if (event.track == kTimeline) cell_times.push_back(event.time);
      }
      Piece& piece = pieces_[event.end / 2];
      (event.end % 2 == 0 ? piece.lower : piece.upper) = cell;
    }
    events_ = {};
    return cell + 1;
  }

  // Calls `visit(item, pieces)` for each item in turn.
  void ForEachItem(int items, auto visit) const {
    std::vector<int> begin(items + 1);
    for (const int owner : owners_) ++begin[owner];
    std::partial_sum(begin.begin(), begin.end(), begin.begin());
    std::vector<Piece> sorted(pieces_.size());
    for (auto i = std::ssize(pieces_) - 1; i >= 0; --i) {
      sorted[--begin[owners_[i]]] = pieces_[i];
    }
    for (int item = 0; item < items; ++item) {
      visit(item, std::span(sorted).subspan(begin[item],
                                            begin[item + 1] - begin[item]));
    }
  }

 private:
  struct Event {
    int64_t time;
    int track;
    int end;  // Twice the piece's index, plus one for its upper end.
  };

  int64_t unit_;
  std::vector<Event> events_;
  std::vector<Piece> pieces_;
  std::vector<int> owners_;
};

PieceList CollectPieces(const Problem& problem,
                        const std::vector<Member>& members, int64_t unit) {
  PieceList list(unit);
  for (size_t i = 0; i < members.size(); ++i) {
    const Buffer& buffer = problem.buffers[i];
    const auto [item, at] = members[i];
    const Piece whole = {.bottom = at, .top = at + buffer.size};
    int64_t time = buffer.lower;
    for (const Gap& gap : buffer.gaps) {
      list.Add(item, kTimeline, time, gap.lower, whole);
      list.Add(item, kTimeline, gap.lower, gap.upper,
               {.bottom = at + gap.window_lower, .top = at + gap.window_upper});
      time = gap.upper;
    }
    list.Add(item, kTimeline, time, buffer.upper, whole);
  }
  for (const Claim& claim : problem.claims) {
    const auto [item, at] = members[claim.buffer];
    list.Add(item, claim.track, claim.lower, claim.upper,
             {.bottom = at,
              .top = at + problem.buffers[claim.buffer].size,
              .shared = claim.shared});
  }
  return list;
}

}  // namespace

int64_t CommonAlignment(const Problem& problem) {
  int64_t unit = 0;
  for (const Buffer& buffer : problem.buffers) {
    if (buffer.size == 0) continue;
    unit = std::gcd(unit, buffer.alignment);
    for (const Gap& gap : buffer.gaps) unit = std::gcd(unit, gap.window_lower);
    if (unit == 1) break;
  }
  return std::max<int64_t>(unit, 1);
}

absl::StatusOr<Reduction> Reduce(const Problem& problem, int64_t unit) {
  ABSL_ASSIGN_OR_RETURN(Bodies bodies, ResolveTies(problem));
  Reduction reduction = {.members = std::move(bodies.members)};
  PieceList list = CollectPieces(problem, reduction.members, unit);
  reduction.model.cells = list.NumberCells(reduction.cell_times);
  reduction.model.timeline_cells = std::ssize(reduction.cell_times);
  reduction.model.items.reserve(bodies.items.size());
  std::vector<Piece> disjoint;
  list.ForEachItem(std::ssize(bodies.items), [&](int item, auto pieces) {
    const auto shared = std::ranges::partition(
        pieces, [](const Piece& piece) { return !piece.shared; });
    disjoint.clear();
    AppendUnion({pieces.begin(), shared.begin()}, disjoint);
    AppendUnion(shared, disjoint);
    // A total order keeps the model the same under every standard library.
    std::ranges::sort(disjoint, {}, [](const Piece& piece) {
      return std::tuple(piece.shared, piece.lower, piece.bottom);
    });
    reduction.model.Add(bodies.items[item], disjoint);
  });
  return reduction;
}

}  // namespace tensorstow::placement
