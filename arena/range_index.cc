#include "tensorstow/arena/range_index.h"

#include <algorithm>
#include <iterator>

#include "absl/log/absl_check.h"
#include "absl/strings/str_format.h"
#include "tensorstow/base/check.h"

namespace tensorstow {

namespace {

constexpr int kInitialBucketBits = 8;
// Short chains keep the branches of a look-up predictable.
constexpr uint64_t kBucketsPerRange = 4;

}  // namespace

inline int RangeIndex::Bins::FirstFrom(int bin) const {
  const int word = bin / 64;
  if (const uint64_t bits = occupied[word] >> (bin % 64); bits != 0) {
    return bin + std::countr_zero(bits);
  }
  const uint64_t words = occupied_words & (~uint64_t{1} << word);
  if (words == 0) return 0;
  const int first = std::countr_zero(words);
  return first * 64 + std::countr_zero(occupied[first]);
}

inline RangeIndex::Id RangeIndex::NewNode() {
  if (spare_nodes_ == kNone) [[unlikely]] {
    nodes_.emplace_back();
    return nodes_.size() - 1;
  }
  const Id id = spare_nodes_;
  spare_nodes_ = nodes_[id].next;
  return id;
}

// Takes a node that is in no bin or chain out of its span.
inline void RangeIndex::DeleteNode(Id id) {
  Node& node = nodes_[id];
  nodes_[node.below].above = node.above;
  nodes_[node.above].below = node.below;
  node.size = 0;
  node.next = spare_nodes_;
  spare_nodes_ = id;
}

// Returns a node, in no bin or chain, for the first `size` bytes of `id`.
inline RangeIndex::Id RangeIndex::SplitFront(Id id, uint64_t size) {
  const Id front_id = NewNode();
  Node& node = nodes_[id];
  Node& front = nodes_[front_id];
  front.start = node.start;
  front.size = size;
  front.below = node.below;
  front.above = id;
  front.lane = node.lane;
  front.bin = 0;
  nodes_[node.below].above = front_id;
  node.below = front_id;
  node.start += size;
  node.size -= size;
  return front_id;
}

inline void RangeIndex::Link(Id id) {
  Node& node = nodes_[id];
  Bins& bins = lanes_[node.lane];
  const unsigned bin = BinOf(node.size);
  const Id head = bins.heads[bin];
  node.bin = bin;
  node.previous = kNone;
  node.next = head;
  nodes_[head].previous = id;
  bins.heads[bin] = id;
  bins.occupied[bin / 64] |= uint64_t{1} << (bin % 64);
  bins.occupied_words |= uint64_t{1} << (bin / 64);
}

inline void RangeIndex::Unlink(Id id) {
  Node& node = nodes_[id];
  Bins& bins = lanes_[node.lane];
  const unsigned bin = node.bin;
  const Id previous = node.previous;
  const Id next = node.next;
  node.bin = 0;
  nodes_[next].previous = previous;
  (previous == kNone ? bins.heads[bin] : nodes_[previous].next) = next;
  // Whether a bin empties is hard to predict, so this does not branch.
  uint64_t& word = bins.occupied[bin / 64];
  word &= ~(uint64_t{(previous | next) == kNone} << (bin % 64));
  bins.occupied_words &= ~(uint64_t{word == 0} << (bin / 64));
}

inline void RangeIndex::Rebin(Id id) {
  if (BinOf(nodes_[id].size) == nodes_[id].bin) return;
  Unlink(id);
  Link(id);
}

// Frees a node that is in no bin or chain.
[[gnu::always_inline]] inline void RangeIndex::Merge(Id id) {
  const Node node = nodes_[id];
  const bool join_below = FreeIn(node.below, node.lane);
  if (FreeIn(node.above, node.lane)) {
    Range joined = node;
    if (join_below) {
      joined = {nodes_[node.below].start, nodes_[node.below].size + node.size};
      Unlink(node.below);
      DeleteNode(node.below);
    }
    nodes_[node.above].start = joined.start;
    nodes_[node.above].size += joined.size;
    DeleteNode(id);
    Rebin(node.above);
  } else if (join_below) {
    nodes_[node.below].size += node.size;
    DeleteNode(id);
    Rebin(node.below);
  } else {
    Link(id);
  }
}

inline void RangeIndex::Hash(Id id) {
  Id& head = buckets_[BucketOf(nodes_[id].start)];
  nodes_[id].next = head;
  head = id;
  if (++used_count_ * kBucketsPerRange > buckets_.size()) [[unlikely]] {
    GrowBuckets();
  }
}

inline RangeIndex::Id RangeIndex::Unhash(uint64_t start) {
  for (Id* link = &buckets_[BucketOf(start)]; *link != kNone;
       link = &nodes_[*link].next) {
    const Id id = *link;
    if (nodes_[id].start != start) continue;
    *link = nodes_[id].next;
    --used_count_;
    return id;
  }
  return kNone;
}

[[gnu::noinline]] void RangeIndex::GrowBuckets() {
  std::vector<Id> old(buckets_.size() * 2);
  old.swap(buckets_);
  --bucket_shift_;
  for (Id id : old) {
    while (id != kNone) {
      Id& head = buckets_[BucketOf(nodes_[id].start)];
      const Id next = nodes_[id].next;
      nodes_[id].next = head;
      head = id;
      id = next;
    }
  }
}

RangeIndex::RangeIndex(uint64_t granule, int lanes)
    : granule_(std::bit_ceil(std::min(granule, kMaxOffset))),
      nodes_(1),
      lanes_(std::max(lanes, 1)),
      buckets_(1 << kInitialBucketBits),
      bucket_shift_(64 - kInitialBucketBits) {}

absl::Status RangeIndex::AddSpan(Range span, Lane lane) {
  const auto refuse = [&](std::string_view cause) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the span of %d bytes at %#x %s", span.size, span.start, cause));
  };
  if (span.size == 0) return refuse("is empty");
  if (span.start > kMaxOffset || span.size > kMaxOffset - span.start) {
    return refuse("ends past 2^62");
  }
  if ((span.start | span.size) % granule_ != 0) {
    return refuse(absl::StrFormat("is not aligned to %d bytes", granule_));
  }
  if (lane >= lanes_.size()) return refuse("names no lane");
  if (auto it = span_sizes_.lower_bound(span.end());
      it != span_sizes_.begin()) {
    --it;
    if (it->first + it->second > span.start) return refuse("overlaps another");
  }
  span_sizes_[span.start] = span.size;
  const Id id = NewNode();
  nodes_[id] = Node{span};
  nodes_[id].lane = lane;
  Link(id);
  return absl::OkStatus();
}

bool RangeIndex::RemoveSpan(uint64_t start) {
  const auto span = span_sizes_.find(start);
  if (span == span_sizes_.end()) return false;
  for (const Bins& bins : lanes_) {
    for (Id id = bins.heads[BinOf(span->second)]; id != kNone;
         id = nodes_[id].next) {
      if (nodes_[id].start != start || nodes_[id].size != span->second)
        continue;
      Unlink(id);
      DeleteNode(id);
      span_sizes_.erase(span);
      return true;
    }
  }
  return false;
}

RangeIndex::Id RangeIndex::Find(uint64_t size, uint64_t alignment, Lane lane,
                                int probes) const {
  const Bins& bins = lanes_[lane];
  // Every range in a bin above this one fits, however it is aligned.
  const int doubtful = BinOf(size + std::max(alignment, granule_) - granule_);
  int bin = bins.FirstFrom(BinOf(size));
  // Tensors repeat their sizes, so the doubtful bins often hold an exact fit.
  while (bin != 0 && bin <= doubtful) {
    Id best = kNone;
    uint64_t best_size = UINT64_MAX;
    for (Id id = bins.heads[bin]; id != kNone && probes > 0;
         id = nodes_[id].next, --probes) {
      const Node& node = nodes_[id];
      if (node.size >= best_size ||
          AlignUp(node.start, alignment) + size > node.end()) {
        continue;
      }
      if (node.size == size) return id;
      best = id;
      best_size = node.size;
    }
    if (best != kNone) return best;
    bin = bins.FirstFrom((probes > 0 ? bin : doubtful) + 1);
  }
  return bins.heads[bin];
}

void RangeIndex::Take(Id id, Range part) {
  TS_DCHECK(nodes_[id].free() && part.size > 0 &&
            nodes_[id].start <= part.start && part.end() <= nodes_[id].end());
  if (part.start != nodes_[id].start) [[unlikely]] {
    Link(SplitFront(id, part.start - nodes_[id].start));
  }
  if (nodes_[id].size == part.size) {
    Unlink(id);
  } else {
    const Id rest = id;
    id = SplitFront(rest, part.size);
    Rebin(rest);
  }
  Hash(id);
}

std::optional<uint64_t> RangeIndex::Allocate(uint64_t size, uint64_t alignment,
                                             Lane lane) {
  if (size == 0 || size > kMaxOffset || !std::has_single_bit(alignment) ||
      alignment > kMaxOffset || lane >= lanes_.size()) {
    return std::nullopt;
  }
  size = AlignUp(size, granule_);
  Id id = Find(size, alignment, lane, kQuickProbes);
  if (id == kNone) id = Find(size, alignment, lane, kAllProbes);
  if (id == kNone) return std::nullopt;
  const uint64_t start = AlignUp(nodes_[id].start, alignment);
  Take(id, {start, size});
  return start;
}

uint64_t RangeIndex::Free(uint64_t start) {
  const Id id = Unhash(start);
  if (id == kNone) return 0;
  const uint64_t size = nodes_[id].size;
  Merge(id);
  return size;
}

uint64_t RangeIndex::Free(uint64_t start, Lane lane) {
  const Id id = FindUsed(start);
  if (id == kNone || lane >= lanes_.size()) return 0;
  nodes_[id].lane = lane;
  return Free(start);
}

bool RangeIndex::Resize(uint64_t start, uint64_t size) {
  const Id id = FindUsed(start);
  if (id == kNone || size == 0 || size > kMaxOffset) return false;
  size = AlignUp(size, granule_);
  const Node node = nodes_[id];
  if (size < node.size) {
    Unhash(start);
    Hash(SplitFront(id, size));
    Merge(id);
  } else if (size > node.size) {
    const uint64_t more = size - node.size;
    if (!FreeIn(node.above, node.lane) || nodes_[node.above].size < more) {
      return false;
    }
    Take(node.above, {node.end(), more});
    DeleteNode(Unhash(node.end()));
    nodes_[id].size = size;
  }
  return true;
}

std::optional<uint64_t> RangeIndex::Widen(uint64_t start, uint64_t size,
                                          uint64_t alignment) {
  const Id id = FindUsed(start);
  const Node node = nodes_[id];
  if (id == kNone || !FreeIn(node.below, node.lane) || size > kMaxOffset ||
      !std::has_single_bit(alignment)) {
    return std::nullopt;
  }
  const uint64_t first = AlignUp(nodes_[node.below].start, alignment);
  const uint64_t end =
      FreeIn(node.above, node.lane) ? nodes_[node.above].end() : node.end();
  if (first >= start || first + size > end) return std::nullopt;
  Take(node.below, {first, start - first});
  DeleteNode(Unhash(start));
  nodes_[FindUsed(first)].size += node.size;
  Resize(first, std::max(size, node.end() - first));
  return first;
}

RangeIndex::Id RangeIndex::FindUsed(uint64_t start) const {
  Id id = buckets_[BucketOf(start)];
  while (id != kNone && nodes_[id].start != start) id = nodes_[id].next;
  return id;
}

void RangeIndex::VisitFree(Lane lane, uint64_t min_size,
                           absl::FunctionRef<void(Id)> visit) const {
  const Bins& bins = lanes_[lane];
  for (int bin = bins.FirstFrom(BinOf(min_size)); bin != 0;
       bin = bins.FirstFrom(bin + 1)) {
    for (Id id = bins.heads[bin]; id != kNone; id = nodes_[id].next) {
      if (nodes_[id].size >= min_size) visit(id);
    }
  }
}

void RangeIndex::VisitAll(absl::FunctionRef<void(const Node&)> visit) const {
  for (const Node& node : nodes_) {
    if (node.size != 0) visit(node);
  }
}

void RangeIndex::CheckInvariants() const {
  uint64_t bytes = 0;
  uint64_t used = 0;
  uint64_t free = 0;
  VisitAll([&](const Node& node) {
    const Id id = &node - nodes_.data();
    bytes += node.size;
    ++(node.free() ? free : used);
    ABSL_CHECK(node.free() ? node.bin == BinOf(node.size)
                           : FindUsed(node.start) == id);
    ABSL_CHECK(node.below != kNone || span_sizes_.contains(node.start));
    if (node.above == kNone) return;
    ABSL_CHECK_EQ(nodes_[node.above].start, node.end());
    ABSL_CHECK_EQ(nodes_[node.above].below, id);
    ABSL_CHECK(!node.free() || !FreeIn(node.above, node.lane));
  });
  for (size_t lane = 0; lane < lanes_.size(); ++lane) {
    VisitFree(lane, 1, [&](Id id) {
      ABSL_CHECK(FreeIn(id, lane));
      --free;
    });
  }
  for (const auto& [start, size] : span_sizes_) bytes -= size;
  ABSL_CHECK(bytes == 0 && free == 0 && used == used_count_);
}

}  // namespace tensorstow
