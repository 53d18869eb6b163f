// The processes that share variables, and how they agree on success.

#ifndef TENSORSTOW_VARMGR_MPI_RANKS_H_
#define TENSORSTOW_VARMGR_MPI_RANKS_H_

#include <mpi.h>

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace tensorstow {

absl::Status MpiStatus(int code, std::string_view call);

// Every rank makes each collective call here and in the headers beside this
// one, and all get the same status. They use a communicator of their own, so
// they never match the caller's messages. Thread-compatible.
class Ranks {
 public:
  // Collective. The caller initialises and finalises MPI.
  static absl::StatusOr<std::shared_ptr<Ranks>> Join(
      MPI_Comm communicator = MPI_COMM_WORLD);
  Ranks(const Ranks&) = delete;
  Ranks& operator=(const Ranks&) = delete;
  ~Ranks();

  int rank() const { return rank_; }
  int size() const { return size_; }
  MPI_Comm communicator() const { return communicator_; }

  // The rest are collective.

  // Fails unless all ranks give the same text. Every operation begins with it,
  // so that ranks which call different ones get an error and do not hang.
  absl::Status Begin(std::string_view operation) const;
  // The failure of the lowest rank that has one, with that rank named.
  absl::Status Agree(const absl::Status& mine) const;

  absl::Status Broadcast(std::span<std::byte> bytes, int root) const;
  absl::StatusOr<std::string> BroadcastText(std::string text, int root) const;
  // Every rank's text, in order. Together they are under 2 GiB.
  absl::StatusOr<std::vector<std::string>> Gather(std::string_view text) const;

 private:
  Ranks() = default;

  MPI_Comm communicator_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 0;
};

// MPI counts bytes in an int, so longer messages go in parts of this size.
inline constexpr size_t kMaxMessageBytes = size_t{1} << 30;

}  // namespace tensorstow

#endif  // TENSORSTOW_VARMGR_MPI_RANKS_H_
