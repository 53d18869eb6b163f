#include "tensorstow/reuse/placement/glue.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "absl/container/flat_hash_map.h"

namespace tensorstow::placement {
namespace {

constexpr int kPasses = 4;

class Gluer {
 public:
  Gluer(const Model& model, Random& random) : model_(model), random_(random) {
    for (int i = 0; i < model.size(); ++i) {
      members_.push_back({i, 0});
      if (model.IsPlain(i)) loose_.push_back(i);
    }
  }

  void ChainEqualSizes(double chance) {
    Shuffle();
    absl::flat_hash_map<std::tuple<int, int64_t, int64_t>, int> starting;
    const auto key = [&](int cell, int i) {
      return std::tuple(cell, PieceOf(i).top, model_.items[i].alignment);
    };
    for (const int i : loose_) starting[key(PieceOf(i).lower, i)] = i;
    for (const int i : loose_) {
      while (members_[i].item == i) {
        const auto next = starting.find(key(PieceOf(i).upper, i));
        if (next == starting.end() || random_.Fraction() >= chance) break;
        PieceOf(i).upper = PieceOf(next->second).upper;
        Join(next->second, i, 0);
        starting.erase(next);
      }
    }
  }

  void StackEqualLifetimes(double chance) {
    Shuffle();
    absl::flat_hash_map<std::tuple<int, int, int64_t>, int> stacks;
    for (const int i : loose_) {
      const Piece& piece = PieceOf(i);
      int& base =
          stacks
              .try_emplace(
                  {piece.lower, piece.upper, model_.items[i].alignment}, i)
              .first->second;
      if (base == i || random_.Fraction() >= chance) {
        base = i;
        continue;
      }
      Join(i, base, PieceOf(base).top);
      PieceOf(base).top += piece.top;
    }
  }

  Glued Finish() const {
    Glued glued = {.model = {.timeline_cells = model_.timeline_cells}};
    std::vector<int> index(model_.size());
    for (int i = 0; i < model_.size(); ++i) {
      if (members_[i].item != i) continue;
      index[i] = glued.model.size();
      glued.model.Add(model_.items[i], model_.PiecesOf(i));
    }
    CompressCells(glued.model);
    for (Member member : members_) {
      while (members_[member.item].item != member.item) {
        const Member& parent = members_[member.item];
        member = {parent.item, member.distance + parent.distance};
      }
      glued.members.push_back({index[member.item], member.distance});
    }
    return glued;
  }

 private:
  Piece& PieceOf(int item) {
    return model_.pieces[model_.items[item].first_piece];
  }

  void Join(int item, int base, int64_t distance) {
    members_[item] = {base, distance};
    int64_t& height = model_.items[base].height;
    height = std::max(height, distance + model_.items[item].height);
  }

  void Shuffle() {
    std::erase_if(loose_, [&](int i) { return members_[i].item != i; });
    for (int i = 1; i < loose_.size(); ++i) {
      std::swap(loose_[i], loose_[random_.Below(i + 1)]);
    }
  }

  Model model_;  // An item that others were glued to has grown to hold them.
  Random& random_;
  std::vector<Member> members_;  // A forest; a root is its own item.
  std::vector<int> loose_;       // The plain roots.
};

}  // namespace

Glued Glue(const Model& model, Random& random) {
  // Equal sizes are seldom chance, but short lifetimes are often equal.
  const double chain = 1 - 0.3 * random.Fraction();
  const double stack = random.Fraction() * random.Fraction();
  Gluer gluer(model, random);
  for (int pass = 0; pass < kPasses; ++pass) {
    gluer.ChainEqualSizes(chain);
    gluer.StackEqualLifetimes(stack);
  }
  return gluer.Finish();
}

}  // namespace tensorstow::placement
