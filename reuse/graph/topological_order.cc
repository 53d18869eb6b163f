#include "tensorstow/reuse/graph/topological_order.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace tensorstow {
namespace {

struct Visit {
  int item = 0;
  int next = 0;  // The next in its list to follow.
};

// `path` ends with an item that waits for `first`, which is on it too.
absl::Status CycleError(const std::vector<Visit>& path, int first,
                        absl::FunctionRef<std::string(int)> name) {
  constexpr int kMostNamed = 12;
  std::string text = "there is a cycle: ";
  int count = 0;
  for (auto it = std::ranges::find(path, first, &Visit::item); it != path.end();
       ++it) {
    if (++count > kMostNamed) continue;
    absl::StrAppend(&text, "'", name(it->item), "' waits for ");
  }
  if (count > kMostNamed) {
    absl::StrAppend(&text, count - kMostNamed, " more, and the last for ");
  }
  return absl::InvalidArgumentError(absl::StrCat(text, "'", name(first), "'"));
}

}  // namespace

absl::StatusOr<std::vector<int>> TopologicalOrder(
    const WaitLists& waits_for, absl::FunctionRef<std::string(int)> name) {
  enum class State : char { kNew, kOnPath, kDone };
  std::vector<State> state(waits_for.size(), State::kNew);
  std::vector<Visit> path;
  std::vector<int> order;
  const auto enter = [&](int item) {
    if (state[item] != State::kNew) return;
    state[item] = State::kOnPath;
    path.push_back({.item = item});
  };
  for (int item = 0; item < waits_for.size(); ++item) {
    for (enter(item); !path.empty();) {
      Visit& visit = path.back();
      if (visit.next == waits_for[visit.item].size()) {
        state[visit.item] = State::kDone;
        order.push_back(visit.item);
        path.pop_back();
        continue;
      }
      const int other = waits_for[visit.item][visit.next++];
      if (state[other] == State::kOnPath) return CycleError(path, other, name);
      enter(other);
    }
  }
  return order;
}

}  // namespace tensorstow
