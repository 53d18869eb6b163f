// Finding and opening the files of a checkpoint.

#ifndef TENSORSTOW_VARMGR_CHECKPOINT_FILES_H_
#define TENSORSTOW_VARMGR_CHECKPOINT_FILES_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "tensorstow/varmgr/input_file.h"
#include "tensorstow/varmgr/safetensors.h"

namespace tensorstow::varmgr {

inline constexpr std::string_view kFileSuffix = ".safetensors";
// What a folder's checkpoint is called. The index has precedence.
inline constexpr std::string_view kFolderFile = "model.safetensors";
inline constexpr std::string_view kFolderIndex = "model.safetensors.index.json";

// A broken link counts. A look that fails is an error, because a save that took
// it for absence could hide or overwrite weights.
absl::StatusOr<bool> Exists(const std::string& path);

// Whether it is NAME.index.json, or a variant's NAME.index.fp16.json.
bool IsIndex(std::string_view path);

struct Shard {
  InputFile file;
  uint64_t data_offset = 0;
  SafetensorsHeader header;  // Without the tensors that an index leaves out.
};

// Opens every shard, so that a later save cannot mix two checkpoints.
absl::StatusOr<std::vector<Shard>> OpenCheckpoint(const std::string& path);

absl::StatusOr<ShardIndex> ReadIndex(const InputFile& file);

}  // namespace tensorstow::varmgr

#endif  // TENSORSTOW_VARMGR_CHECKPOINT_FILES_H_
