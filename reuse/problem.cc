#include "tensorstow/reuse/problem.h"

#include <initializer_list>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"

namespace tensorstow {
namespace {

template <typename... Args>
absl::Status Invalid(const absl::FormatSpec<Args...>& format,
                     const Args&... args) {
  return absl::InvalidArgumentError(absl::StrFormat(format, args...));
}

// False if the total would pass kMaxProblemBytes.
bool AddBytes(std::initializer_list<int64_t> terms, int64_t& total) {
  for (const int64_t term : terms) {
    if (term > kMaxProblemBytes - total) return false;
    total += term;
  }
  return true;
}

absl::Status CheckGaps(const Buffer& buffer) {
  int64_t earliest = buffer.lower;
  for (const Gap& gap : buffer.gaps) {
    const auto invalid = [&](std::string_view cause) {
      return Invalid("the gap [%d, %d) of '%s' %s", gap.lower, gap.upper,
                     buffer.id, cause);
    };
    if (gap.upper < gap.lower) return invalid("is backwards");
    if (gap.lower < buffer.lower || gap.upper > buffer.upper) {
      return invalid("lies outside its lifetime");
    }
    if (gap.lower < earliest) return invalid("starts before the last one ends");
    if (gap.window_lower < 0 || gap.window_upper < gap.window_lower ||
        gap.window_upper > buffer.size) {
      return invalid("has a window that is not a range of its bytes");
    }
    earliest = gap.upper;
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckBuffer(const Buffer& buffer, int64_t& total_bytes) {
  const std::string& id = buffer.id;
  const int64_t offset = buffer.offset.value_or(0);
  if (buffer.upper < buffer.lower) {
    return Invalid("the lifetime [%d, %d) of '%s' is backwards", buffer.lower,
                   buffer.upper, id);
  }
  if (buffer.size < 0) return Invalid("the size of '%s' is negative", id);
  if (buffer.alignment < 1) {
    return Invalid("the alignment of '%s' is not positive", id);
  }
  if (offset < 0) return Invalid("the offset of '%s' is negative", id);
  if (offset % buffer.alignment != 0) {
    return Invalid(
        "the offset %d of '%s' is not a multiple of its alignment %d", offset,
        id, buffer.alignment);
  }
  if (!AddBytes({buffer.size, buffer.alignment - 1, offset}, total_bytes)) {
    return Invalid("sizes overflow at '%s': they add up to over 2^60 bytes",
                   id);
  }
  return CheckGaps(buffer);
}

absl::Status CheckProblem(const Problem& problem) {
  const int64_t count = std::ssize(problem.buffers);
  int64_t gaps = 0;
  for (const Buffer& buffer : problem.buffers) gaps += std::ssize(buffer.gaps);
  for (const int64_t entries :
       {count, gaps, std::ssize(problem.claims), std::ssize(problem.ties)}) {
    if (entries > kMaxBuffers) {
      return Invalid("over %d buffers, gaps, claims or ties", kMaxBuffers);
    }
  }
  if (problem.capacity.value_or(0) < 0) {
    return Invalid("the capacity is negative");
  }
  int64_t total = 0;
  for (const Buffer& buffer : problem.buffers) {
    ABSL_RETURN_IF_ERROR(CheckBuffer(buffer, total));
  }
  const auto known = [&](int index) { return index >= 0 && index < count; };
  for (const Claim& claim : problem.claims) {
    if (!known(claim.buffer)) {
      return Invalid("a claim names buffer %d of %d", claim.buffer, count);
    }
    if (claim.track < 0 || claim.upper < claim.lower) {
      return Invalid("a claim of '%s' is backwards or on a negative track",
                     problem.buffers[claim.buffer].id);
    }
  }
  for (const Tie& tie : problem.ties) {
    if (!known(tie.buffer) || !known(tie.base)) {
      return Invalid("a tie names buffers %d and %d of %d", tie.buffer,
                     tie.base, count);
    }
    if (tie.distance < -kMaxProblemBytes ||
        !AddBytes({std::abs(tie.distance)}, total)) {
      return Invalid("sizes overflow at a tie of '%s'",
                     problem.buffers[tie.buffer].id);
    }
  }
  return absl::OkStatus();
}

}  // namespace tensorstow
