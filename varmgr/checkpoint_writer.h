// Puts a checkpoint's files in the place of an earlier one's, in one step.

#ifndef TENSORSTOW_VARMGR_CHECKPOINT_WRITER_H_
#define TENSORSTOW_VARMGR_CHECKPOINT_WRITER_H_

#include <cstddef>
#include <deque>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensorstow/varmgr/draft_file.h"
#include "tensorstow/varmgr/input_file.h"
#include "tensorstow/varmgr/safetensors.h"

namespace tensorstow::varmgr {

// Shards get names that no file has, and the index is renamed last, so that one
// rename is always the step from the earlier checkpoint to the new.
class CheckpointWriter {
 public:
  explicit CheckpointWriter(std::string path);

  // Whether the path may have several shards.
  bool TakesShards() const;
  absl::Status Open(size_t shards);
  // Open, empty, and valid as long as this is.
  absl::StatusOr<DraftFile*> AddShard();
  // Every shard is finished. This names them in `index`.
  absl::Status Publish(ShardIndex index, uint64_t total_bytes);

 private:
  absl::Status PublishShards(ShardIndex index, uint64_t total_bytes);
  absl::StatusOr<std::vector<std::string>> VacantNames() const;
  absl::StatusOr<std::vector<std::string>> EarlierFiles() const;
  absl::Status SyncFolder() const;

  const std::string path_;
  const bool whole_folder_;
  std::filesystem::path folder_;
  std::string name_;  // Of the index or the only file.
  std::string stem_;  // What the shards' names begin with.
  // A file of the weights that are replaced, whose permissions shards take.
  std::filesystem::path earlier_weights_;
  bool indexed_ = false;
  OwnedFd folder_fd_;
  std::deque<DraftFile> shards_;
};

}  // namespace tensorstow::varmgr

#endif  // TENSORSTOW_VARMGR_CHECKPOINT_WRITER_H_
