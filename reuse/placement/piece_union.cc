#include "tensorstow/reuse/placement/piece_union.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <iterator>
#include <map>

namespace tensorstow::placement {
namespace {

// Succeeds if no two of the pieces meet in a cell, as for any untied buffer.
bool AppendIfApart(std::span<Piece> pieces, std::vector<Piece>& out) {
  std::ranges::sort(pieces, {}, &Piece::lower);
  const auto meet = [](const Piece& a, const Piece& b) {
    return b.lower < a.upper;
  };
  if (std::ranges::adjacent_find(pieces, meet) != pieces.end()) return false;
  for (size_t i = 0; i < pieces.size(); ++i) {
    const Piece& piece = pieces[i];
    if (i > 0 && out.back().upper == piece.lower &&
        out.back().bottom == piece.bottom && out.back().top == piece.top) {
      out.back().upper = piece.upper;
    } else {
      out.push_back(piece);
    }
  }
  return true;
}

// How many pieces lie on each cell: a segment tree whose leaves are the
// stretches between the pieces' ends.
class Coverage {
 public:
  explicit Coverage(std::span<const Piece> pieces) {
    for (const Piece& piece : pieces)
      ends_.insert(ends_.end(), {piece.lower, piece.upper});
    std::ranges::sort(ends_);
    ends_.erase(std::ranges::unique(ends_).begin(), ends_.end());
    nodes_.resize(2 * std::bit_ceil(ends_.size()));
  }

  void Add(const Piece& piece) { Change(Root(), piece, 1); }
  void Remove(const Piece& piece) { Change(Root(), piece, -1); }

  // Calls `visit(lower, upper)` for the cells of `piece` that nothing covers.
  // One gap may come in O(log n) parts.
  void ForEachGap(const Piece& piece, const auto& visit) const {
    VisitGaps(Root(), piece, visit);
  }

 private:
  struct Node {
    int pieces = 0;   // Those that span it, and not its parent.
    int covered = 0;  // The cells under those, or under its descendants'.
  };

  // A node, which has the cells from ends_[first] to ends_[last].
  struct Span {
    size_t node, first, last;

    Span left() const { return {2 * node, first, (first + last) / 2}; }
    Span right() const { return {2 * node + 1, (first + last) / 2, last}; }
  };

  Span Root() const { return {1, 0, ends_.size() - 1}; }
  int Width(Span span) const { return ends_[span.last] - ends_[span.first]; }
  bool Meets(Span span, const Piece& piece) const {
    return piece.lower < ends_[span.last] && ends_[span.first] < piece.upper;
  }

  void Change(Span span, const Piece& piece, int step) {
    if (!Meets(span, piece)) return;
    Node& node = nodes_[span.node];
    if (piece.lower <= ends_[span.first] && ends_[span.last] <= piece.upper) {
      node.pieces += step;
    } else {
      Change(span.left(), piece, step);
      Change(span.right(), piece, step);
    }
    if (node.pieces > 0) {
      node.covered = Width(span);
    } else if (span.last - span.first == 1) {
      node.covered = 0;
    } else {
      node.covered =
          nodes_[span.left().node].covered + nodes_[span.right().node].covered;
    }
  }

  void VisitGaps(Span span, const Piece& piece, const auto& visit) const {
    const int covered = nodes_[span.node].covered;
    if (!Meets(span, piece) || covered == Width(span)) return;
    if (covered == 0) {
      visit(std::max(piece.lower, ends_[span.first]),
            std::min(piece.upper, ends_[span.last]));
      return;
    }
    VisitGaps(span.left(), piece, visit);
    VisitGaps(span.right(), piece, visit);
  }

  std::vector<int> ends_;
  std::vector<Node> nodes_;
};

// The longest runs of covered cells, at a byte that only climbs. A run becomes
// a piece of the result once it changes.
class Runs {
 public:
  explicit Runs(std::vector<Piece>& out) : out_(out) {}

  // Covers the piece's cells from its bottom on.
  void Cover(Piece piece) {
    auto run = runs_.lower_bound(piece.lower);
    if (run != runs_.end() && run->second.lower <= piece.lower &&
        piece.upper <= run->second.upper) {
      return;
    }
    while (run != runs_.end() && run->second.lower <= piece.upper) {
      piece.lower = std::min(piece.lower, run->second.lower);
      piece.upper = std::max(piece.upper, run->second.upper);
      Close(run++, piece.bottom);
    }
    runs_.emplace(piece.upper, piece);
  }

  // Uncovers cells that are all covered, from `byte` on.
  void Uncover(int lower, int upper, int64_t byte) {
    const auto run = runs_.lower_bound(upper);
    Piece before = run->second;
    Close(run, byte);
    before.bottom = byte;
    Piece after = before;
    before.upper = lower;
    after.lower = upper;
    for (const Piece& rest : {before, after}) {
      if (rest.lower < rest.upper) runs_.emplace(rest.upper, rest);
    }
  }

 private:
  using ByUpper = std::map<int, Piece>;

  void Close(ByUpper::iterator run, int64_t top) {
    run->second.top = top;
    if (run->second.size() > 0) out_.push_back(run->second);
    runs_.erase(run);
  }

  std::vector<Piece>& out_;
  ByUpper runs_;
};

}  // namespace

void AppendUnion(std::span<Piece> pieces, std::vector<Piece>& out) {
  if (AppendIfApart(pieces, out)) return;
  std::vector<Piece> by_top(pieces.begin(), pieces.end());
  std::ranges::sort(by_top, {}, &Piece::top);
  std::ranges::sort(pieces, {}, &Piece::bottom);
  Coverage coverage(pieces);
  Runs runs(out);
  auto next = pieces.begin();
  for (const Piece& ending : by_top) {
    // Pieces that begin at a byte come before those that end there, so that a
    // run which one hands over to another is not cut.
    for (; next != pieces.end() && next->bottom <= ending.top; ++next) {
      coverage.Add(*next);
      runs.Cover(*next);
    }
    coverage.Remove(ending);
    coverage.ForEachGap(ending, [&](int lower, int upper) {
      runs.Uncover(lower, upper, ending.top);
    });
  }
}

}  // namespace tensorstow::placement
