#include "tensorstow/reuse/placement/ties.h"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

#include "absl/numeric/int128.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"

namespace tensorstow::placement {
namespace {

// A union-find in which each buffer knows its distance from its parent.
class Forest {
 public:
  explicit Forest(int size) : parent_(size), distance_(size) {
    std::ranges::iota(parent_, 0);
  }

  // The buffer's root, and its distance from that.
  std::pair<int, int64_t> Find(int buffer) {
    int64_t distance = 0;
    for (; parent_[buffer] != buffer; buffer = parent_[buffer]) {
      distance_[buffer] += distance_[parent_[buffer]];
      parent_[buffer] = parent_[parent_[buffer]];
      distance += distance_[buffer];
    }
    return {buffer, distance};
  }

  // False if earlier ties put the two at another distance.
  bool Join(const Tie& tie) {
    const auto [root, distance] = Find(tie.buffer);
    const auto [base_root, base_distance] = Find(tie.base);
    const int64_t between_roots = base_distance + tie.distance - distance;
    if (root == base_root) return between_roots == 0;
    parent_[root] = base_root;
    distance_[root] = between_roots;
    return true;
  }

 private:
  std::vector<int> parent_;
  std::vector<int64_t> distance_;
};

// The x with a * x == 1 (mod m), for coprime a and m.
int64_t Inverse(int64_t a, int64_t m) {
  int64_t x = 1;
  int64_t next_x = 0;
  for (int64_t b = m; b != 0;) {
    std::tie(x, next_x) = std::pair(next_x, x - a / b * next_x);
    std::tie(a, b) = std::pair(b, a % b);
  }
  return (x + m) % m;
}

absl::Status Contradiction(const Buffer& buffer, std::string_view what) {
  return absl::InvalidArgumentError(absl::StrFormat(
      "the %s of '%s' contradicts the buffers tied to it", what, buffer.id));
}

// Narrows the item's offsets to those that also align `buffer`, by the Chinese
// remainder theorem.
absl::Status AddAlignment(const Buffer& buffer, int64_t distance, Item& item) {
  if (buffer.alignment == 1) return absl::OkStatus();
  const int64_t common = std::gcd(item.alignment, buffer.alignment);
  const int64_t short_by =
      buffer.alignment - (item.residue + distance) % buffer.alignment;
  const int64_t factor = buffer.alignment / common;
  if (short_by % common != 0 || factor > kMaxProblemBytes / item.alignment) {
    return Contradiction(buffer, "alignment");
  }
  const absl::int128 steps = absl::int128(short_by / common) *
                             Inverse(item.alignment / common, factor) % factor;
  item.residue += item.alignment * static_cast<int64_t>(steps);
  item.alignment *= factor;
  return absl::OkStatus();
}

absl::Status AddMember(const Buffer& buffer, int64_t distance, Item& item) {
  item.height = std::max(item.height, distance + buffer.size);
  if (buffer.hint >= distance && buffer.hint <= kMaxProblemBytes) {
    item.hint = *buffer.hint - distance;
  }
  if (buffer.offset) {
    const int64_t fixed = *buffer.offset - distance;
    if (fixed < 0 || (item.is_fixed() && item.fixed != fixed)) {
      return Contradiction(buffer, "fixed offset");
    }
    item.fixed = fixed;
  }
  ABSL_RETURN_IF_ERROR(AddAlignment(buffer, distance, item));
  if (item.is_fixed() && item.Align(item.fixed) != item.fixed) {
    return Contradiction(buffer, buffer.offset ? "fixed offset" : "alignment");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Bodies> ResolveTies(const Problem& problem) {
  const int count = static_cast<int>(problem.buffers.size());
  Forest forest(count);
  for (const Tie& tie : problem.ties) {
    if (forest.Join(tie)) continue;
    return absl::InvalidArgumentError(absl::StrFormat(
        "the tie of '%s' to '%s' contradicts other ties",
        problem.buffers[tie.buffer].id, problem.buffers[tie.base].id));
  }

  Bodies bodies;
  std::vector<int> item_of_root(count, -1);
  std::vector<int64_t> lowest;  // Each item's least distance from its root.
  for (int i = 0; i < count; ++i) {
    const auto [root, distance] = forest.Find(i);
    int& item = item_of_root[root];
    if (item < 0) {
      item = static_cast<int>(lowest.size());
      lowest.push_back(0);
    }
    lowest[item] = std::min(lowest[item], distance);
    bodies.members.push_back({item, distance});
  }
  bodies.items.resize(lowest.size());
  for (int i = 0; i < count; ++i) {
    auto& [item, distance] = bodies.members[i];
    distance -= lowest[item];
    ABSL_RETURN_IF_ERROR(
        AddMember(problem.buffers[i], distance, bodies.items[item]));
  }
  int64_t padding = 0;
  for (const Item& item : bodies.items) {
    padding += item.alignment - 1;
    if (padding <= kMaxProblemBytes) continue;
    return absl::InvalidArgumentError(
        "the alignments of tied buffers combine to over 2^60 bytes");
  }
  return bodies;
}

}  // namespace tensorstow::placement
