// Remotely accessible variables: they sit in an MPI window, where peers read
// them one-sidedly, by RDMA if the network has it.
//
//   ABSL_ASSIGN_OR_RETURN(auto window, RemoteWindow::Create(ranks, 1 << 30));
//   Session session({.memory = window->Memories(DefaultMemories())});
//   ... session.Assign("table", descriptor, {MemoryKind::kRemote}) ...
//   ABSL_RETURN_IF_ERROR(window->Publish(session));
//   ABSL_RETURN_IF_ERROR(window->Read(peer, "table", offset, rows));

#ifndef TENSORSTOW_VARMGR_MPI_REMOTE_WINDOW_H_
#define TENSORSTOW_VARMGR_MPI_REMOTE_WINDOW_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensorstow/arena/budget.h"
#include "tensorstow/varmgr/descriptor.h"
#include "tensorstow/varmgr/memory.h"
#include "tensorstow/varmgr/mpi/ranks.h"
#include "tensorstow/varmgr/session.h"

namespace tensorstow {

// Thread-compatible; the memory that it gives sessions is thread-safe. Without
// Close, the window and its variables last until MPI_Finalize.
class RemoteWindow {
 public:
  // Collective. Each rank gives its own size, which may be zero, and may give a
  // budget to charge.
  static absl::StatusOr<std::unique_ptr<RemoteWindow>> Create(
      std::shared_ptr<const Ranks> ranks, uint64_t bytes,
      std::shared_ptr<Budget> budget = nullptr);

  // Remote memory from the window, and the other kinds from `others`.
  MemoryProvider Memories(MemoryProvider others) const;

  // Collective. Peers can then read this rank's variables in the window, with
  // all that was written to them before. Each stays in place until the next
  // Publish, even if it is freed. A name that several ranks publish must have
  // one stored form.
  absl::Status Publish(const Session& session);

  // The stored form, as published.
  absl::StatusOr<Descriptor> Describe(int rank, std::string_view name) const;
  // Reads stored bytes, with no call by their owner, who must not be writing.
  absl::Status Read(int rank, std::string_view name, uint64_t offset,
                    std::span<std::byte> to) const;

  // Collective. It ends all publishing, and then frees the window unless a
  // session or handle on some rank still holds a variable in it.
  absl::Status Close();

 private:
  class Memory;
  struct Published {
    Descriptor descriptor;
    absl::flat_hash_map<int, uint64_t> offsets;  // By rank.
  };
  using Directory = absl::flat_hash_map<std::string, Published>;

  RemoteWindow() = default;
  absl::Status Begin(std::string_view operation) const;
  absl::StatusOr<const Published*> Lookup(int rank,
                                          std::string_view name) const;

  std::shared_ptr<const Ranks> ranks_;
  std::shared_ptr<Budget> budget_;
  uint64_t bytes_ = 0;
  uint64_t serial_ = 0;  // The same on every rank.
  MPI_Win window_ = MPI_WIN_NULL;
  void* base_ = nullptr;
  std::shared_ptr<Memory> memory_;
  std::vector<Variable> held_;
  Directory directory_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_VARMGR_MPI_REMOTE_WINDOW_H_
