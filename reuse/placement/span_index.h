// Finds and removes the best-ranked span that lies within a range of cells.

#ifndef TENSORSTOW_REUSE_PLACEMENT_SPAN_INDEX_H_
#define TENSORSTOW_REUSE_PLACEMENT_SPAN_INDEX_H_

#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "tensorstow/reuse/placement/effort.h"

namespace tensorstow::placement {

// A k-d tree over the spans' two ends. A call usually takes O(log n) time.
class SpanIndex {
 public:
  struct Span {
    int lower = 0;  // The cells [lower, upper).
    int upper = 0;
    int rank = 0;  // Unique; the least is the best.
  };

  // `spans` is not empty. `effort` must outlive this.
  SpanIndex(std::vector<Span> spans, Effort& effort);

  // With `covering`, only spans that include that cell are considered.
  std::optional<Span> Take(int lower, int upper, std::optional<int> covering);

 private:
  static constexpr int kNone = std::numeric_limits<int>::max();

  // Extremes of the spans below a node, which decide whether to look there.
  struct Node {
    int last_lower = -1;
    int first_upper = kNone;
    int first_lower = kNone;
    int last_upper = -1;
    int rank = kNone;
  };

  void Build(size_t node, std::span<Span> spans, bool by_lower);
  void Refresh(size_t node);
  void Search(size_t node);

  size_t leaves_;
  std::vector<Node> nodes_;  // Laid out as a heap.
  Effort& effort_;
  Node query_;  // What a node must match or beat, in every field.
  size_t found_ = 0;
};

}  // namespace tensorstow::placement

#endif  // TENSORSTOW_REUSE_PLACEMENT_SPAN_INDEX_H_
