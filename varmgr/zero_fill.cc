#include "tensorstow/varmgr/zero_fill.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "tensorstow/varmgr/parallel.h"

namespace tensorstow::varmgr {
namespace {

// False if another call changed one of the names meanwhile.
absl::StatusOr<bool> TryFillDeclared(Session& session,
                                     std::span<const Variable> variables) {
  std::vector<Variable> staged;
  absl::flat_hash_set<std::string_view> seen;
  for (const Variable& variable : variables) {
    const std::string_view name = variable.name();
    const Variable now = session.Find(name);
    if (!now || now.has_memory() || !seen.insert(name).second) continue;
    absl::StatusOr<Variable> fresh =
        session.Stage(name, now.original(), now.kind());
    if (session.Find(name) != now) return false;
    ABSL_RETURN_IF_ERROR(fresh.status());
    ABSL_RETURN_IF_ERROR(ZeroFill(fresh->record()));
    staged.push_back(*std::move(fresh));
  }
  const absl::Status committed = session.Commit(staged);
  if (absl::IsAborted(committed)) return false;
  ABSL_RETURN_IF_ERROR(committed);
  return true;
}

}  // namespace

absl::Status ZeroFill(const Record& record) {
  constexpr int64_t kPiece = int64_t{4} << 20;
  VariableMemory& memory = *record.memory;
  auto* const data = static_cast<std::byte*>(record.data);
  const int64_t size = record.size;
  if (size == 0) return absl::OkStatus();
  if (memory.host_accessible()) {
    ParallelRanges(size, kPiece, [&](int64_t begin, int64_t end) {
      std::memset(data + begin, 0, end - begin);
    });
    return absl::OkStatus();
  }
  // One piece crosses from the host, and then doubles where it is.
  const std::vector<std::byte> zeros(std::min(size, kPiece / 16));
  ABSL_RETURN_IF_ERROR(memory.Copy(data, zeros.data(), zeros.size()));
  for (int64_t done = std::ssize(zeros); done < size; done *= 2) {
    ABSL_RETURN_IF_ERROR(
        memory.Copy(data + done, data, std::min(done, size - done)));
  }
  return absl::OkStatus();
}

absl::Status FillDeclared(Session& session,
                          std::span<const Variable> variables) {
  for (bool filled = false; !filled;) {
    ABSL_ASSIGN_OR_RETURN(filled, TryFillDeclared(session, variables));
  }
  return absl::OkStatus();
}

}  // namespace tensorstow::varmgr
