#include "tensorstow/pool/cuda/use_map.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/status/status_macros.h"

namespace tensorstow {

absl::Status UseMap::Visit(
    Range range, absl::FunctionRef<absl::Status(const Use&)> visit) const {
  for (auto it = entries_.upper_bound(range.start);
       it != entries_.end() && it->second.start < range.end(); ++it) {
    for (const Use& use : it->second.uses) ABSL_RETURN_IF_ERROR(visit(use));
  }
  return absl::OkStatus();
}

void UseMap::Assign(Range range, Uses uses) {
  auto it = entries_.upper_bound(range.start);
  if (it != entries_.end() && it->second.start < range.start) {
    Entry below = it->second;
    it->second.start = range.start;
    it = std::next(entries_.emplace_hint(it, range.start, std::move(below)));
  }
  while (it != entries_.end() && it->first <= range.end()) {
    it = entries_.erase(it);
  }
  if (it != entries_.end()) {
    it->second.start = std::max(it->second.start, range.end());
  }
  if (uses.empty()) return;

  uint64_t start = range.start;
  if (it != entries_.begin()) {
    if (const auto below = std::prev(it);
        below->first == start && below->second.uses == uses) {
      start = below->second.start;
      it = entries_.erase(below);
    }
  }
  if (it != entries_.end() && it->second.start == range.end() &&
      it->second.uses == uses) {
    it->second.start = start;
  } else {
    entries_.emplace_hint(it, range.end(), Entry{start, std::move(uses)});
  }
}

void UseMap::Forget(absl::FunctionRef<bool(const Use&)> over) {
  for (auto it = entries_.begin(); it != entries_.end();) {
    Uses& uses = it->second.uses;
    uses.erase(std::remove_if(uses.begin(), uses.end(), over), uses.end());
    it = uses.empty() ? entries_.erase(it) : std::next(it);
  }
}

}  // namespace tensorstow
