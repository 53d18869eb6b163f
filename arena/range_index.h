// Hands out ranges of offsets, and merges them when they are freed. It never
// touches what the offsets stand for, so no memory need be behind them.
//
//   RangeIndex index(/*granule=*/256);
//   ABSL_RETURN_IF_ERROR(index.AddSpan({0, 1 << 30}));
//   std::optional<uint64_t> offset = index.Allocate(1000);
//   index.Free(*offset);

#ifndef TENSORSTOW_ARENA_RANGE_INDEX_H_
#define TENSORSTOW_ARENA_RANGE_INDEX_H_

#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace tensorstow {

struct Range {
  uint64_t start = 0;
  uint64_t size = 0;

  uint64_t end() const { return start + size; }
  bool operator==(const Range&) const = default;
};

// `unit` is a power of two, and the result must fit.
constexpr uint64_t AlignUp(uint64_t n, uint64_t unit) {
  return (n + unit - 1) & ~(unit - 1);
}
constexpr uint64_t AlignDown(uint64_t n, uint64_t unit) {
  return n & ~(unit - 1);
}

// A two-level segregated fit. Each range lies in a lane: a request is served
// from one lane, and free neighbours merge only if they share one. Lanes keep
// apart free space that is not interchangeable, such as mapped and unmapped.
//
// Thread-compatible. Calls take constant time (amortised over the growth of
// the tables) unless they say otherwise. A range costs about 50 bytes.
class RangeIndex {
 public:
  using Lane = uint16_t;
  // Names a range until it is merged into another or removed.
  using Id = uint32_t;
  static constexpr Id kNone = 0;
  // Offsets, sizes and alignments are at most this, so that sums cannot wrap.
  static constexpr uint64_t kMaxOffset = uint64_t{1} << 62;
  static constexpr int kQuickProbes = 4;
  static constexpr int kAllProbes = INT32_MAX;

  struct Node : Range {
    Id below = kNone;  // Neighbours in the same span.
    Id above = kNone;
    Id previous = kNone;  // A free range's bin, or a used one's hash chain.
    Id next = kNone;
    Lane lane = 0;
    uint16_t bin = 0;  // Zero unless free.

    bool free() const { return bin != 0; }
  };

  // Sizes are rounded up to `granule`, itself rounded up to a power of two.
  explicit RangeIndex(uint64_t granule = 1, int lanes = 1);

  // Adds free space. Ranges never cross from one span into another. Refuses a
  // span that is empty, off the granule or overlapping. Logarithmic in spans.
  absl::Status AddSpan(Range span, Lane lane = 0);
  // Removes the span that starts at `start`, if it is one free range.
  bool RemoveSpan(uint64_t start);

  // Empty if no free range fits, if `size` is zero or if `alignment` is not a
  // power of two. Before refusing, it reads every range that might fit.
  std::optional<uint64_t> Allocate(uint64_t size, uint64_t alignment = 1,
                                   Lane lane = 0);
  // Returns the range's size, or zero if no used range starts at `start`.
  // The range stays in its lane unless another is given.
  uint64_t Free(uint64_t start);
  uint64_t Free(uint64_t start, Lane lane);
  // Moves the end of a used range. False if what follows has no room.
  bool Resize(uint64_t start, uint64_t size);
  // Extends a used range over its free neighbours, if together they hold
  // `size` bytes from an aligned start. Returns that start.
  std::optional<uint64_t> Widen(uint64_t start, uint64_t size,
                                uint64_t alignment);

  // The parts of Allocate, for callers with a placement policy of their own.
  // Sizes and offsets are multiples of the granule. Find reads at most `probes`
  // ranges that may be too small. Take marks part of a free range as used, and
  // `id` goes on naming what is left above that part.
  Id Find(uint64_t size, uint64_t alignment, Lane lane, int probes) const;
  void Take(Id id, Range part);

  // The used range that starts at `start`, or kNone.
  Id FindUsed(uint64_t start) const;
  const Node& node(Id id) const { return nodes_[id]; }

  // Visits a lane's free ranges of `min_size` and more, roughly smallest first.
  void VisitFree(Lane lane, uint64_t min_size,
                 absl::FunctionRef<void(Id)> visit) const;
  // Visits every range, in no order. Linear in the most ranges ever held.
  void VisitAll(absl::FunctionRef<void(const Node&)> visit) const;
  uint64_t used_count() const { return used_count_; }

  // Aborts unless all links, bins and merges are right. Linear.
  void CheckInvariants() const;

 private:
  // Each power of two has 32 bins, so a bin's sizes differ by at most 3%.
  static constexpr int kSubBinBits = 5;
  static constexpr int kWords = 30;
  static constexpr int kBins = kWords * 64;

  struct Bins {
    uint64_t occupied_words = 0;
    std::array<uint64_t, kWords> occupied = {};
    std::array<Id, kBins> heads = {};

    // The first occupied bin from `bin` on, or zero.
    int FirstFrom(int bin) const;
  };

  static int BinOf(uint64_t size) {
    const int shift =
        std::bit_width(size | (1 << kSubBinBits)) - (kSubBinBits + 1);
    return (shift << kSubBinBits) + static_cast<int>(size >> shift);
  }
  uint64_t BucketOf(uint64_t start) const {
    return (start * 0x9e3779b97f4a7c15) >> bucket_shift_;
  }
  bool FreeIn(Id id, Lane lane) const {
    return nodes_[id].free() && nodes_[id].lane == lane;
  }

  Id NewNode();
  void DeleteNode(Id id);
  Id SplitFront(Id id, uint64_t size);
  void Link(Id id);
  void Unlink(Id id);
  void Rebin(Id id);
  void Merge(Id id);
  void Hash(Id id);
  Id Unhash(uint64_t start);
  void GrowBuckets();

  uint64_t granule_;
  // Node 0 is never free, and absorbs writes through kNone.
  std::vector<Node> nodes_;
  Id spare_nodes_ = kNone;
  std::vector<Bins> lanes_;
  std::vector<Id> buckets_;
  int bucket_shift_;
  uint64_t used_count_ = 0;
  absl::btree_map<uint64_t, uint64_t> span_sizes_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_ARENA_RANGE_INDEX_H_
