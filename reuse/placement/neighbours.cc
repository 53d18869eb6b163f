#include "tensorstow/reuse/placement/neighbours.h"

#include <algorithm>
#include <numeric>

namespace tensorstow::placement {

Neighbours::Neighbours(const Model& model) : model_(model), longest_(model) {
  std::vector<int> slab_of_piece(model.pieces.size());
  std::vector<int> by_bytes;
  const auto bytes = [&](int i) {
    return std::pair(model.pieces[i].bottom, model.pieces[i].top);
  };
  for (int item = 0; item < model.size(); ++item) {
    first_slab_.push_back(std::ssize(slabs_));
    by_bytes.resize(model.items[item].piece_count);
    std::ranges::iota(by_bytes, model.items[item].first_piece);
    std::ranges::sort(by_bytes, {}, bytes);
    for (size_t i = 0; i < by_bytes.size(); ++i) {
      const auto [bottom, top] = bytes(by_bytes[i]);
      if (i == 0 || bytes(by_bytes[i - 1]) != std::pair(bottom, top)) {
        slabs_.push_back({item, bottom, top});
        pieces_.begin.push_back(std::ssize(pieces_.entries));
      }
      pieces_.entries.push_back(by_bytes[i]);
      slab_of_piece[by_bytes[i]] = std::ssize(slabs_) - 1;
    }
  }
  first_slab_.push_back(std::ssize(slabs_));
  pieces_.begin.push_back(std::ssize(pieces_.entries));
  exclusive_ = BuildIndex(/*shared=*/false, slab_of_piece);
  shared_ = BuildIndex(/*shared=*/true, slab_of_piece);
}

bool Neighbours::IsSparse() const {
  constexpr int64_t kSamples = 64;
  constexpr int64_t kMostVisits = 3000;
  int64_t visits = 0;
  for (int64_t i = 0; i < kSamples && !slabs_.empty(); ++i) {
    ForEach(i * std::ssize(slabs_) / kSamples,
            [&](std::span<const int> others) { visits += std::ssize(others); });
  }
  return visits <= kSamples * kMostVisits;
}

Neighbours::Index Neighbours::BuildIndex(
    bool shared, const std::vector<int>& slab_of_piece) const {
  // Counts each list, and then fills each from its end.
  const auto gather = [&](size_t keys, auto for_keys) {
    const auto for_entries = [&](auto visit) {
      for (size_t i = 0; i < model_.pieces.size(); ++i) {
        if (model_.pieces[i].shared != shared) continue;
        for_keys(model_.pieces[i],
                 [&](size_t key) { visit(key, slab_of_piece[i]); });
      }
    };
    Lists lists = {.begin = std::vector<int64_t>(keys + 1)};
    for_entries([&](size_t key, int /*slab*/) { ++lists.begin[key]; });
    std::partial_sum(lists.begin.begin(), lists.begin.end(),
                     lists.begin.begin());
    lists.entries.resize(lists.begin.back());
    for_entries([&](size_t key, int slab) {
      lists.entries[--lists.begin[key]] = slab;
    });
    return lists;
  };
  const size_t cells = model_.cells;
  return {gather(cells, [](const Piece& piece, auto add) { add(piece.lower); }),
          gather(2 * cells, [&](const Piece& piece, auto add) {
            ForCover(cells, piece.lower + 1, piece.upper, add);
          })};
}

}  // namespace tensorstow::placement
