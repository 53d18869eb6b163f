#include "tensorstow/varmgr/mpi/remote_window.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/arena/arena.h"
#include "tensorstow/arena/backing.h"
#include "tensorstow/base/size.h"
#include "tensorstow/varmgr/arena_memory.h"
#include "tensorstow/varmgr/mpi/manifest.h"

namespace tensorstow {

// The window's bytes, for as long as it is open.
class RemoteWindow::Memory final : public VariableMemory {
 public:
  explicit Memory(std::shared_ptr<ArenaMemory> arena)
      : arena_(std::move(arena)) {}

  absl::StatusOr<void*> Allocate(size_t size, size_t alignment) override {
    const std::lock_guard lock(mutex_);
    if (sealed_) return absl::FailedPreconditionError("the window is closed");
    return arena_->Allocate(size, alignment);
  }
  void Free(void* block, size_t size) override { arena_->Free(block, size); }

  // Refuses further blocks, and fails if there are any.
  absl::Status Seal() {
    const std::lock_guard lock(mutex_);
    sealed_ = true;
    const uint64_t used = arena_->stats().used_bytes;
    if (used == 0) return absl::OkStatus();
    return absl::FailedPreconditionError(absl::StrCat(
        "variables still hold ", FormatSize(used), " of the window"));
  }
  void Unseal() {
    const std::lock_guard lock(mutex_);
    sealed_ = false;
  }
  // Once sealed and empty, before the bytes go.
  void Detach() { arena_.reset(); }

 private:
  std::mutex mutex_;
  std::shared_ptr<ArenaMemory> arena_;
  bool sealed_ = false;
};

absl::StatusOr<std::unique_ptr<RemoteWindow>> RemoteWindow::Create(
    std::shared_ptr<const Ranks> ranks, uint64_t bytes,
    std::shared_ptr<Budget> budget) {
  ABSL_RETURN_IF_ERROR(ranks->Begin("create a window"));
  if (budget == nullptr) budget = std::make_shared<Budget>();
  absl::Status ready = CheckRequest(bytes, Arena::kGranule);
  const auto charge = [&] { return budget->TryCharge(bytes); };
  if (ready.ok() && !charge() && !budget->Reclaim(nullptr, charge)) {
    ready = absl::ResourceExhaustedError(
        absl::StrCat("a window of ", FormatSize(bytes), " is over the budget"));
  }
  absl::Cleanup refund = [&] { budget->Refund(ready.ok() ? bytes : 0); };
  ABSL_RETURN_IF_ERROR(ranks->Agree(ready));

  std::unique_ptr<RemoteWindow> made(new RemoteWindow);
  static std::atomic<uint64_t> windows = 0;
  made->serial_ = ++windows;
  ABSL_RETURN_IF_ERROR(ranks->Broadcast(
      std::as_writable_bytes(std::span(&made->serial_, 1)), 0));
  // MPI promises no alignment, so there is a granule to spare. Its own memory
  // lets ranks on one machine read each other's directly.
  const uint64_t padded = AlignUp(bytes, Arena::kGranule);
  ABSL_RETURN_IF_ERROR(ranks->Agree(MpiStatus(
      MPI_Win_allocate(padded + Arena::kGranule, 1, MPI_INFO_NULL,
                       ranks->communicator(), static_cast<void*>(&made->base_),
                       &made->window_),
      "MPI_Win_allocate")));
  MPI_Win_set_errhandler(made->window_, MPI_ERRORS_RETURN);
  absl::StatusOr<std::shared_ptr<ArenaMemory>> arena =
      bytes == 0
          ? std::make_shared<ArenaMemory>(nullptr)
          : ArenaMemory::InRegion(
                ToPointer(AlignUp(ToAddress(made->base_), Arena::kGranule)),
                padded);
  absl::Status opened = ranks->Agree(arena.status());
  if (opened.ok()) {
    opened = ranks->Agree(MpiStatus(
        MPI_Win_lock_all(MPI_MODE_NOCHECK, made->window_), "MPI_Win_lock_all"));
  }
  if (!opened.ok()) {
    arena = opened;
    MPI_Win_free(&made->window_);
    return opened;
  }
  std::move(refund).Cancel();
  made->memory_ = std::make_shared<Memory>(*std::move(arena));
  made->ranks_ = std::move(ranks);
  made->budget_ = std::move(budget);
  made->bytes_ = bytes;
  return made;
}

MemoryProvider RemoteWindow::Memories(MemoryProvider others) const {
  return
      [memory = memory_, others = std::move(others)](
          MemoryKind kind) -> absl::StatusOr<std::shared_ptr<VariableMemory>> {
        if (kind == MemoryKind::kRemote) return memory;
        return others(kind);
      };
}

absl::Status RemoteWindow::Begin(std::string_view operation) const {
  ABSL_RETURN_IF_ERROR(
      ranks_->Begin(absl::StrCat(operation, " window ", serial_)));
  return window_ != MPI_WIN_NULL
             ? absl::OkStatus()
             : absl::FailedPreconditionError("the window is closed");
}

absl::Status RemoteWindow::Publish(const Session& session) {
  ABSL_RETURN_IF_ERROR(Begin("publish in"));
  std::vector<Variable> held = session.List();
  std::erase_if(held, [&](const Variable& variable) {
    return variable.kind() != MemoryKind::kRemote || !variable.has_memory();
  });
  absl::Status ready = MpiStatus(MPI_Win_sync(window_), "MPI_Win_sync");
  Manifest mine;
  for (const Variable& variable : held) {
    const uint64_t offset = variable.size() == 0
                                ? 0
                                : ToAddress(variable.data()) - ToAddress(base_);
    const uint64_t room = AlignUp(bytes_, Arena::kGranule) + Arena::kGranule;
    if (offset > room || variable.size() > room - offset) {
      ready.Update(absl::FailedPreconditionError(absl::StrCat(
          "\"", variable.name(), "\" is remote, but not in this window")));
    }
    mine.push_back(
        {std::string(variable.name()), variable.descriptor(), offset});
  }
  ABSL_RETURN_IF_ERROR(ranks_->Agree(ready));

  // Every rank reads the same lists, and so finds the same fault.
  ABSL_ASSIGN_OR_RETURN(const auto lists, ranks_->Gather(EncodeManifest(mine)));
  Directory directory;
  for (int rank = 0; rank < lists.size(); ++rank) {
    ABSL_ASSIGN_OR_RETURN(const Manifest manifest, DecodeManifest(lists[rank]));
    for (const auto& [name, descriptor, offset] : manifest) {
      Published& entry =
          directory.try_emplace(name, Published{descriptor}).first->second;
      if (entry.descriptor != descriptor) {
        return absl::FailedPreconditionError(absl::StrCat(
            "rank ", rank, ": \"", name, "\" is ", ToString(descriptor),
            " here, but ", ToString(entry.descriptor), " on a lower rank"));
      }
      entry.offsets[rank] = offset;
    }
  }
  directory_ = std::move(directory);
  held_ = std::move(held);
  return absl::OkStatus();
}

absl::StatusOr<const RemoteWindow::Published*> RemoteWindow::Lookup(
    int rank, std::string_view name) const {
  const auto found = directory_.find(name);
  if (found != directory_.end() && found->second.offsets.contains(rank)) {
    return &found->second;
  }
  return absl::NotFoundError(
      absl::StrCat("rank ", rank, " has not published \"", name, "\""));
}

absl::StatusOr<Descriptor> RemoteWindow::Describe(int rank,
                                                  std::string_view name) const {
  ABSL_ASSIGN_OR_RETURN(const Published* entry, Lookup(rank, name));
  return entry->descriptor;
}

absl::Status RemoteWindow::Read(int rank, std::string_view name,
                                uint64_t offset,
                                std::span<std::byte> to) const {
  ABSL_ASSIGN_OR_RETURN(const Published* entry, Lookup(rank, name));
  const uint64_t size = *ByteSize(entry->descriptor);
  if (offset > size || to.size() > size - offset) {
    return absl::OutOfRangeError(absl::StrCat(to.size(), " bytes at ", offset,
                                              " pass the end of \"", name,
                                              "\", which has ", size));
  }
  absl::Status status;
  const uint64_t start = entry->offsets.at(rank) + offset;
  for (size_t done = 0; status.ok() && done < to.size();
       done += kMaxMessageBytes) {
    const int part = std::min(to.size() - done, kMaxMessageBytes);
    status = MpiStatus(MPI_Get(&to[done], part, MPI_BYTE, rank, start + done,
                               part, MPI_BYTE, window_),
                       "MPI_Get");
  }
  status.Update(MpiStatus(MPI_Win_flush(rank, window_), "MPI_Win_flush"));
  return status;
}

absl::Status RemoteWindow::Close() {
  ABSL_RETURN_IF_ERROR(Begin("close"));
  directory_.clear();
  held_.clear();
  if (absl::Status empty = ranks_->Agree(memory_->Seal()); !empty.ok()) {
    memory_->Unseal();
    return empty;
  }
  memory_->Detach();
  absl::Status freed =
      MpiStatus(MPI_Win_unlock_all(window_), "MPI_Win_unlock_all");
  freed.Update(MpiStatus(MPI_Win_free(&window_), "MPI_Win_free"));
  window_ = MPI_WIN_NULL;
  budget_->Refund(bytes_);
  return ranks_->Agree(freed);
}

}  // namespace tensorstow
