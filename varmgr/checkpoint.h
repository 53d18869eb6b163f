// Loading and saving a session's variables as safetensors.
//
//   auto loaded = LoadCheckpoint(session, "gpt2", {MemoryKind::kDevice});
//   auto saved = SaveCheckpoint(session, "tuned.safetensors");

#ifndef TENSORSTOW_VARMGR_CHECKPOINT_H_
#define TENSORSTOW_VARMGR_CHECKPOINT_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "tensorstow/varmgr/descriptor.h"
#include "tensorstow/varmgr/memory.h"
#include "tensorstow/varmgr/session.h"

namespace tensorstow {

struct CheckpointTensor {
  std::string name;
  Descriptor descriptor;
};

struct CheckpointInfo {
  std::vector<CheckpointTensor> tensors;  // In the files' order.
  uint64_t bytes = 0;                     // Of those tensors.
  int files = 0;                          // Not counting an index.
  // `__metadata__`. Where shards differ, the first has its way.
  std::map<std::string, std::string> metadata;
};

struct LoadOptions {
  MemoryKind kind = MemoryKind::kHost;  // Of new variables.
  // Which tensors to load. Empty means all.
  std::function<bool(std::string_view name)> filter = {};
  // New values for variables that have memory wait in host memory until all
  // are read. This skips the wait and its memory, but a failure may then leave
  // those variables partly overwritten.
  bool overwrite_in_place = false;
  // Once true, the call soon ends with kCancelled.
  const std::atomic<bool>* interrupt = nullptr;
  // Told the bytes done and the total, on any thread, one call at a time.
  std::function<void(uint64_t, uint64_t)> progress = {};
};

struct SaveOptions {
  // Which variables to save. By default, all.
  std::optional<std::vector<std::string>> names = {};
  std::map<std::string, std::string> metadata = {};
  // For a folder or an index. A larger tensor has a shard to itself.
  uint64_t max_shard_bytes = 5'000'000'000;
  const std::atomic<bool>* interrupt = nullptr;
};

// In all three, `path` is a safetensors file, a `.index.json` or a folder, and
// errors begin with the name of the file at fault.

// Reads and checks the headers alone.
absl::StatusOr<CheckpointInfo> InspectCheckpoint(const std::string& path);

// A new name becomes a variable. One that exists must have the tensor's type
// and shape as its original form, and keeps its kind, road and addresses.
// A failure leaves the session as it was.
absl::StatusOr<CheckpointInfo> LoadCheckpoint(Session& session,
                                              const std::string& path,
                                              const LoadOptions& options = {});

// Saves current copies in their original form. A failure or a kill at any point
// leaves the earlier checkpoint or the new one, whole. A folder is one that
// exists, or a path that ends in a slash.
absl::StatusOr<CheckpointInfo> SaveCheckpoint(Session& session,
                                              const std::string& path,
                                              const SaveOptions& options = {});

}  // namespace tensorstow

#endif  // TENSORSTOW_VARMGR_CHECKPOINT_H_
