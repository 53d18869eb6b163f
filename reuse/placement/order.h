// Orders of items.

#ifndef TENSORSTOW_REUSE_PLACEMENT_ORDER_H_
#define TENSORSTOW_REUSE_PLACEMENT_ORDER_H_

#include <algorithm>
#include <utility>
#include <vector>

namespace tensorstow::placement {

// 0 to count - 1 by ascending `key(index)`, which is called once for each, in
// turn. Equal keys keep their order.
std::vector<int> OrderBy(int count, auto key) {
  std::vector<std::pair<decltype(key(0)), int>> keyed;
  keyed.reserve(count);
  for (int i = 0; i < count; ++i) keyed.emplace_back(key(i), i);
  std::ranges::stable_sort(
      keyed, [](const auto& a, const auto& b) { return a.first < b.first; });
  std::vector<int> order;
  order.reserve(count);
  for (const auto& entry : keyed) order.push_back(entry.second);
  return order;
}

}  // namespace tensorstow::placement

#endif  // TENSORSTOW_REUSE_PLACEMENT_ORDER_H_
