#include "tensorstow/reuse/graph/stream_conflicts.h"

namespace tensorstow {
namespace {

// For each buffer, on average.
constexpr int64_t kMaxOlder = 150;

}  // namespace

std::optional<StreamConflicts> StreamConflicts::Create(const Problem& problem) {
  const int count = problem.buffers.size();
  // By stream and position: the first slot from there on.
  std::vector<std::vector<int>> first_slot;
  for (const Claim& claim : problem.claims) {
    if (claim.track >= first_slot.size()) first_slot.resize(claim.track + 1);
    std::vector<int>& table = first_slot[claim.track];
    if (claim.upper >= table.size()) table.resize(claim.upper + 1);
    if (!claim.shared) ++table[claim.upper];
  }
  int total = 0;
  for (std::vector<int>& table : first_slot) {
    for (int& entry : table) entry = total += entry;
  }
  StreamConflicts conflicts;
  const int64_t streams = conflicts.streams_ = first_slot.size();
  conflicts.slots_.resize(count);
  std::vector<int> stream_of(count);
  std::vector<bool> maybe_from_start(count);
  auto next_slot = first_slot;
  for (const Claim& claim : problem.claims) {
    if (claim.shared) continue;
    const int slot = next_slot[claim.track][claim.lower]++;
    conflicts.slots_[claim.buffer] = slot;
    stream_of[slot] = claim.track;
    maybe_from_start[slot] = problem.buffers[claim.buffer].lower == 0;
  }
  auto& runs = conflicts.runs_;
  runs.resize(count * streams);
  for (const Claim& claim : problem.claims) {
    if (!claim.shared) continue;
    const std::vector<int>& table = first_slot[claim.track];
    runs[conflicts.slot(claim.buffer) * streams + claim.track] = {
        table[claim.lower], table[claim.upper]};
    conflicts.in_runs_ += table[claim.upper] - table[claim.lower];
  }

  conflicts.older_.resize(count);
  int64_t room = kMaxOlder * count;
  for (int slot = 0; slot < count && room >= 0; ++slot) {
    for (int s = 0; s < streams; ++s) {
      const auto [first, end] = runs[slot * streams + s];
      // Those written after this one end the run, if both lives begin with
      // their producers.
      for (int other = end - 1; other >= first; --other) {
        const int64_t cell = other * streams + stream_of[slot];
        if (slot < runs[cell].first || slot >= runs[cell].second) {
          conflicts.older_[other].push_back(slot);
          --room;
        } else if (!maybe_from_start[slot] && !maybe_from_start[other]) {
          break;
        }
      }
    }
  }
  if (room < 0) return std::nullopt;
  return conflicts;
}

}  // namespace tensorstow
