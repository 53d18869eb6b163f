#include "tensorstow/varmgr/mpi/ranks.h"

#include <algorithm>
#include <climits>
#include <cstdint>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace tensorstow {
namespace {

bool MpiRuns() {
  int started = 0;
  int ended = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  return started != 0 && ended == 0;
}

}  // namespace

absl::Status MpiStatus(int code, std::string_view call) {
  if (code == MPI_SUCCESS) return absl::OkStatus();
  char text[MPI_MAX_ERROR_STRING];
  int size = 0;
  MPI_Error_string(code, text, &size);
  return absl::UnavailableError(
      absl::StrCat(call, ": ", std::string_view(text, size)));
}

absl::StatusOr<std::shared_ptr<Ranks>> Ranks::Join(MPI_Comm communicator) {
  if (!MpiRuns()) {
    return absl::FailedPreconditionError("MPI is not running: call MPI_Init");
  }
  if (communicator == MPI_COMM_NULL) {
    return absl::InvalidArgumentError("the communicator is null");
  }
  std::shared_ptr<Ranks> ranks(new Ranks);
  MPI_Comm& own = ranks->communicator_;
  ABSL_RETURN_IF_ERROR(
      MpiStatus(MPI_Comm_dup(communicator, &own), "MPI_Comm_dup"));
  MPI_Comm_set_errhandler(own, MPI_ERRORS_RETURN);
  MPI_Comm_rank(own, &ranks->rank_);
  MPI_Comm_size(own, &ranks->size_);
  return ranks;
}

Ranks::~Ranks() {
  if (communicator_ != MPI_COMM_NULL && MpiRuns())
    MPI_Comm_free(&communicator_);
}

absl::Status Ranks::Begin(std::string_view operation) const {
  if (!MpiRuns()) return absl::FailedPreconditionError("MPI has ended");
  ABSL_ASSIGN_OR_RETURN(const std::string first,
                        BroadcastText(std::string(operation), 0));
  if (first == operation) return Agree(absl::OkStatus());
  return Agree(absl::FailedPreconditionError(
      absl::StrCat("it asks to ", operation, ", but rank 0 to ", first)));
}

absl::Status Ranks::Agree(const absl::Status& mine) const {
  int culprit = mine.ok() ? size_ : rank_;
  ABSL_RETURN_IF_ERROR(MpiStatus(
      MPI_Allreduce(MPI_IN_PLACE, &culprit, 1, MPI_INT, MPI_MIN, communicator_),
      "MPI_Allreduce"));
  if (culprit == size_) return absl::OkStatus();
  absl::StatusCode code = mine.code();
  ABSL_RETURN_IF_ERROR(
      Broadcast(std::as_writable_bytes(std::span(&code, 1)), culprit));
  ABSL_ASSIGN_OR_RETURN(const std::string message,
                        BroadcastText(std::string(mine.message()), culprit));
  return {code, absl::StrCat("rank ", culprit, ": ", message)};
}

absl::Status Ranks::Broadcast(std::span<std::byte> bytes, int root) const {
  while (!bytes.empty()) {
    const size_t part = std::min(bytes.size(), kMaxMessageBytes);
    ABSL_RETURN_IF_ERROR(
        MpiStatus(MPI_Bcast(bytes.data(), part, MPI_BYTE, root, communicator_),
                  "MPI_Bcast"));
    bytes = bytes.subspan(part);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> Ranks::BroadcastText(std::string text,
                                                 int root) const {
  uint64_t size = text.size();
  ABSL_RETURN_IF_ERROR(
      Broadcast(std::as_writable_bytes(std::span(&size, 1)), root));
  text.resize(size);
  ABSL_RETURN_IF_ERROR(
      Broadcast(std::as_writable_bytes(std::span(text)), root));
  return text;
}

absl::StatusOr<std::vector<std::string>> Ranks::Gather(
    std::string_view text) const {
  const int size = std::min<size_t>(text.size(), INT_MAX);
  std::vector<int> sizes(size_);
  ABSL_RETURN_IF_ERROR(MpiStatus(
      MPI_Allgather(&size, 1, MPI_INT, sizes.data(), 1, MPI_INT, communicator_),
      "MPI_Allgather"));
  std::vector<int> starts;
  int64_t total = 0;
  for (const int each : sizes) {
    starts.push_back(total);
    total += each;
    if (total >= INT_MAX) {
      return absl::OutOfRangeError("the ranks' lists have 2 GiB or more");
    }
  }
  std::string all(total, '\0');
  ABSL_RETURN_IF_ERROR(MpiStatus(
      MPI_Allgatherv(text.data(), size, MPI_BYTE, all.data(), sizes.data(),
                     starts.data(), MPI_BYTE, communicator_),
      "MPI_Allgatherv"));
  std::vector<std::string> texts(size_);
  for (int i = 0; i < size_; ++i) texts[i] = all.substr(starts[i], sizes[i]);
  return texts;
}

}  // namespace tensorstow
