#include "tensorstow/reuse/placement/conflict_graph.h"

#include <algorithm>

namespace tensorstow::placement {
namespace {

constexpr int kMaxPieces = 8192;
constexpr int64_t kMaxMemberships = 1 << 20;

bool Swappable(const Model& model, int a, int b) {
  const auto unpadded = [&](int i) {
    return model.IsPlain(i) &&
           model.PiecesOf(i)[0].top == model.items[i].height;
  };
  return unpadded(a) && unpadded(b) && model.HullOf(a) == model.HullOf(b) &&
         model.items[a].alignment == model.items[b].alignment;
}

}  // namespace

bool ConflictGraph::IsSmall(const Model& model) {
  if (model.size() > kMaxItems || model.pieces.size() > kMaxPieces)
    return false;
  int64_t memberships = 0;
  for (const Piece& piece : model.pieces) {
    memberships += piece.upper - piece.lower;
  }
  return memberships <= kMaxMemberships;
}

ConflictGraph::ConflictGraph(const Model& source, Effort& effort)
    : model(source),
      edges(model.size()),
      fixed_edges(model.size()),
      members(model.cells),
      hull(model.size()),
      loads(CellLoads(model)),
      granule(Granule(model)),
      padding(model.size()) {
  for (int a = 0; a < model.size(); ++a) {
    hull[a] = model.HullOf(a);
    for (const Piece& piece : model.PiecesOf(a)) {
      padding[a] = std::max(padding[a], piece.top - model.items[a].height);
      padded |= padding[a] > 0;
      overhangs |= piece.bottom > 0;
      for (int cell = piece.lower; cell < piece.upper && !piece.shared;
           ++cell) {
        members[cell].push_back(a);
      }
    }
    for (int b = 0; b < a; ++b) {
      if (hull[b].second <= hull[a].first || hull[a].second <= hull[b].first ||
          (model.items[a].is_fixed() && model.items[b].is_fixed())) {
        continue;
      }
      int64_t b_on_a = -kUnreachable;
      int64_t a_on_b = -kUnreachable;
      ForMeetingPieces(model, a, b, [&](const Piece& of_a, const Piece& of_b) {
        b_on_a = std::max(b_on_a, of_a.top - of_b.bottom);
        a_on_b = std::max(a_on_b, of_b.top - of_a.bottom);
      });
      if (b_on_a == -kUnreachable) continue;
      const bool swappable = Swappable(model, a, b);
      edges[a].push_back({b, swappable, b_on_a, a_on_b});
      edges[b].push_back({a, swappable, a_on_b, b_on_a});
    }
  }
  for (int a = 0; a < model.size(); ++a) {
    effort.Spend(500 + model.size() + 20 * std::ssize(edges[a]));
    if (model.items[a].is_fixed()) continue;
    const auto fixed = [&](const Edge& e) { return model.items[e.item].fixed; };
    for (const Edge& edge : edges[a]) {
      if (fixed(edge) != kNoOffset) fixed_edges[a].push_back(edge);
    }
    std::ranges::stable_sort(fixed_edges[a], {}, fixed);
  }
}

}  // namespace tensorstow::placement
