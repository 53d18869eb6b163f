// Starts all ranks with the same variables.
//
//   ABSL_ASSIGN_OR_RETURN(auto ranks, Ranks::Join());
//   ABSL_RETURN_IF_ERROR(LoadAndBroadcast(*ranks, session, "gpt2"));

#ifndef TENSORSTOW_VARMGR_MPI_BROADCAST_H_
#define TENSORSTOW_VARMGR_MPI_BROADCAST_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "tensorstow/varmgr/memory.h"
#include "tensorstow/varmgr/mpi/ranks.h"
#include "tensorstow/varmgr/session.h"

namespace tensorstow {

struct BroadcastOptions {
  int root = 0;
  // The same on every rank. By default, all that the root has.
  std::optional<std::vector<std::string>> names = {};
  MemoryKind kind = MemoryKind::kHost;  // Of this rank's new variables.
};

// Both are collective. A name that is new to a rank becomes a variable. One
// that exists must have the root's original form, and keeps its kind, road and
// address. No value changes until every rank has checked all and found room.
absl::Status BroadcastVariables(const Ranks& ranks, Session& session,
                                const BroadcastOptions& options = {});
// The root alone reads the checkpoint.
absl::Status LoadAndBroadcast(const Ranks& ranks, Session& session,
                              const std::string& path,
                              const BroadcastOptions& options = {});

}  // namespace tensorstow

#endif  // TENSORSTOW_VARMGR_MPI_BROADCAST_H_
