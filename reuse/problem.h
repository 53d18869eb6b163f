// The placement problem and its answer, as plain data.
//
// Give every buffer an offset in one arena, so that buffers in conflict share
// no byte and the arena is as small as can be.

#ifndef TENSORSTOW_REUSE_PROBLEM_H_
#define TENSORSTOW_REUSE_PROBLEM_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace tensorstow {

// Most buffers in one problem; also the most gaps, claims and ties.
inline constexpr int64_t kMaxBuffers = int64_t{1} << 25;
// Most bytes that a problem may span with no reuse at all: its sizes,
// alignments, fixed offsets and tie distances, all added up.
inline constexpr int64_t kMaxProblemBytes = int64_t{1} << 60;

// A part of a buffer's life in which it needs only some of its bytes, or none.
struct Gap {
  int64_t lower = 0;  // The times [lower, upper), within the buffer's lifetime.
  int64_t upper = 0;
  int64_t window_lower = 0;  // The bytes still needed, from the buffer's start:
  int64_t window_upper = 0;  // [window_lower, window_upper).

  bool operator==(const Gap&) const = default;
};

struct Buffer {
  std::string id;  // For messages only.
  int64_t lower =
      0;  // Live during [lower, upper): half-open, so one buffer may
  int64_t upper = 0;  // begin in the bytes of another that ends at that time.
  int64_t size = 0;
  int64_t alignment = 1;          // Any positive divisor of the offset.
  std::vector<Gap> gaps;          // In order of time, and not overlapping.
  std::optional<int64_t> offset;  // Fixes the buffer's place.
  std::optional<int64_t> hint;    // A place to try first.

  bool operator==(const Buffer&) const = default;
};

// A conflict that lifetimes do not express. Tracks are further timelines, like
// reader-writer locks: two buffers conflict, with all their bytes, if their
// claims overlap on one track and at least one of the two is not shared.
//
// Any set of mutual conflicts is one claim each on a slot of its own. Streams
// take one track each: a buffer claims its producer's position, and shares on
// every stream the positions that may run while it is live.
struct Claim {
  int buffer = 0;     // An index into Problem::buffers.
  int track = 0;      // Not negative.
  int64_t lower = 0;  // The positions [lower, upper).
  int64_t upper = 0;
  bool shared = false;

  bool operator==(const Claim&) const = default;
};

// Places `buffer` exactly `distance` bytes after `base`: an alias of it, a part
// of it, or its neighbour in a contiguous group. Buffers joined by ties,
// directly or not, move as one and never conflict with each other.
struct Tie {
  int buffer = 0;
  int base = 0;
  int64_t distance = 0;  // May be negative.

  bool operator==(const Tie&) const = default;
};

struct Problem {
  std::vector<Buffer> buffers;
  std::vector<Claim> claims;
  std::vector<Tie> ties;
  std::optional<int64_t> capacity;  // Any plan that fits it ends the search.

  bool operator==(const Problem&) const = default;
};

// Offsets that keep every constraint, save perhaps the capacity.
struct Plan {
  std::vector<int64_t> offsets;  // One for each buffer.
  int64_t arena_bytes = 0;       // The highest offset plus size.
  // Proved: no plan has a smaller arena. Above the capacity, it proves that
  // nothing fits.
  int64_t lower_bound_bytes = 0;

  bool optimal() const { return arena_bytes == lower_bound_bytes; }
  bool operator==(const Plan&) const = default;
};

// Checks one buffer's fields, and adds what it spans to `total_bytes`, which
// may not pass kMaxProblemBytes.
absl::Status CheckBuffer(const Buffer& buffer, int64_t& total_bytes);

// Checks every field's range and the limits above, in linear time. Constraints
// that contradict each other are found by Solve.
absl::Status CheckProblem(const Problem& problem);

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_PROBLEM_H_
