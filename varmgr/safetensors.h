// The text of the safetensors format: a file's header, and the index of shards.
// A file is the header's length in 8 bytes, the header, and the tensors' data.

#ifndef TENSORSTOW_VARMGR_SAFETENSORS_H_
#define TENSORSTOW_VARMGR_SAFETENSORS_H_

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "tensorstow/varmgr/descriptor.h"

namespace tensorstow::varmgr {

inline constexpr uint64_t kLengthBytes = 8;
// The format's own limit, which holds here for an index too.
inline constexpr uint64_t kMaxHeaderBytes = 100'000'000;
inline constexpr size_t kMaxShards = 10'000;

using Metadata = std::map<std::string, std::string>;

struct TensorEntry {
  std::string name;
  Descriptor descriptor;
  uint64_t offset = 0;  // From the start of the data.
  uint64_t size = 0;

  bool operator==(const TensorEntry&) const = default;
};

struct SafetensorsHeader {
  std::vector<TensorEntry> tensors;  // In order of offset.
  Metadata metadata;
};

// The tensors must cover the `data_bytes` after the header exactly.
absl::StatusOr<SafetensorsHeader> ParseHeader(std::string_view json,
                                              uint64_t data_bytes);
// With its length in front, and padded so that the data starts at a multiple of
// 8 bytes.
absl::StatusOr<std::string> FormatHeader(std::span<const TensorEntry> tensors,
                                         const Metadata& metadata);

struct ShardIndex {
  std::vector<std::string> shards;  // Paths within the index's folder.
  absl::flat_hash_map<std::string, int> shard_of;  // By tensor.
};

absl::StatusOr<ShardIndex> ParseIndex(std::string_view json);
absl::StatusOr<std::string> FormatIndex(const ShardIndex& index,
                                        uint64_t total_bytes);

}  // namespace tensorstow::varmgr

#endif  // TENSORSTOW_VARMGR_SAFETENSORS_H_
