#include "tensorstow/varmgr/checkpoint_files.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <iterator>
#include <system_error>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/base/file.h"
#include "tensorstow/varmgr/variable.h"

namespace tensorstow::varmgr {
namespace {

namespace fs = std::filesystem;

template <typename... Parts>
absl::Status Invalid(const std::string& path, const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(path, ": ", parts...));
}

bool IsShard(std::string_view name) { return name.contains("-of-0"); }

absl::StatusOr<std::string> CheckpointIn(const fs::path& folder) {
  for (const std::string_view name : {kFolderIndex, kFolderFile}) {
    ABSL_ASSIGN_OR_RETURN(const bool exists, Exists(folder / name));
    if (exists) return folder / name;
  }
  std::error_code error;
  std::vector<std::string> indexes, files;
  for (fs::directory_iterator entry(folder, error), end; entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.starts_with('.')) continue;
    if (name.ends_with(kFileSuffix)) files.push_back(name);
    if (IsIndex(name) && name.contains(kFileSuffix)) {
      indexes.push_back(name);
    }
  }
  if (error) return absl::ErrnoToStatus(error.value(), folder.native());
  const auto is_variant = [](const std::string& name) {
    return !name.ends_with(".index.json");
  };
  if (!std::ranges::all_of(indexes, is_variant)) {
    std::erase_if(indexes, is_variant);
  } else if (!indexes.empty()) {
    // A variant has no precedence over a whole file.
    std::ranges::remove_copy_if(files, std::back_inserter(indexes), IsShard);
  }
  std::vector<std::string>& found = indexes.empty() ? files : indexes;
  if (found.empty()) {
    return absl::NotFoundError(absl::StrCat(
        folder.native(), ": the folder has no safetensors file or index"));
  }
  std::ranges::sort(found);
  if (indexes.empty() && IsShard(found[0]) && !found[0].contains("-of-00001")) {
    return Invalid(folder, found[0], " is a shard, and its index is missing");
  }
  if (found.size() == 1) return folder / found[0];
  return Invalid(folder, "the folder has both ", found[0], " and ", found[1],
                 "; name one");
}

// What the files that are most often mistaken for safetensors begin with.
std::string_view Guess(std::string_view start) {
  if (start.starts_with("version ")) return "; it is a Git LFS pointer";
  if (start.starts_with("PK\x03\x04")) return "; it is a zip, as .pt files are";
  if (start.starts_with("GGUF")) return "; it is GGUF";
  return "";
}

absl::StatusOr<Shard> OpenShard(const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(InputFile file, InputFile::Open(path));
  if (file.size() < kLengthBytes) {
    return Invalid(path, "the file is cut short: it has ", file.size(),
                   " bytes, and no header");
  }
  ABSL_ASSIGN_OR_RETURN(const std::string start,
                        file.ReadText(0, kLengthBytes));
  uint64_t length = 0;
  std::memcpy(&length, start.data(), kLengthBytes);
  if (length > kMaxHeaderBytes) {
    return Invalid(path, "not safetensors: the header claims ", length,
                   " bytes, and the limit is ", kMaxHeaderBytes, Guess(start));
  }
  const uint64_t data_offset = kLengthBytes + length;
  if (data_offset > file.size()) {
    return Invalid(path, "the file is cut short: the header ends at byte ",
                   data_offset, " of ", file.size(), Guess(start));
  }
  ABSL_ASSIGN_OR_RETURN(const std::string json,
                        file.ReadText(kLengthBytes, length));
  auto header = ParseHeader(json, file.size() - data_offset);
  if (!header.ok()) return InFile(path, header.status());
  return Shard{std::move(file), data_offset, *std::move(header)};
}

absl::StatusOr<std::vector<Shard>> OpenShards(const InputFile& index_file) {
  ABSL_ASSIGN_OR_RETURN(ShardIndex index, ReadIndex(index_file));
  const fs::path folder = fs::path(index_file.path()).parent_path();
  std::map<std::string_view, int> in_order;
  for (size_t i = 0; i < index.shards.size(); ++i) {
    in_order[index.shards[i]] = i;
  }
  std::vector<Shard> shards;
  for (const auto& [name, number] : in_order) {
    ABSL_ASSIGN_OR_RETURN(Shard shard, OpenShard(folder / name));
    std::erase_if(shard.header.tensors, [&](const TensorEntry& tensor) {
      const auto listed = index.shard_of.find(tensor.name);
      return listed == index.shard_of.end() || listed->second != number;
    });
    for (const TensorEntry& tensor : shard.header.tensors) {
      index.shard_of.erase(tensor.name);
    }
    shards.push_back(std::move(shard));
  }
  if (index.shard_of.empty()) return shards;
  const auto& [tensor, number] =
      *std::min_element(index.shard_of.begin(), index.shard_of.end());
  return Invalid(folder / index.shards[number], "it lacks ",
                 Named(tensor, "tensor"), ", which the index puts there");
}

}  // namespace

absl::StatusOr<bool> Exists(const std::string& path) {
  std::error_code error;
  const fs::file_status status = fs::symlink_status(path, error);
  if (fs::status_known(status)) return fs::exists(status);
  return FileError(error.value(), path);
}

bool IsIndex(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return name.ends_with(".json") && name.contains(".index.");
}

absl::StatusOr<ShardIndex> ReadIndex(const InputFile& file) {
  if (file.size() > kMaxHeaderBytes) {
    return Invalid(file.path(), "the index has ", file.size(),
                   " bytes, and the limit is ", kMaxHeaderBytes);
  }
  ABSL_ASSIGN_OR_RETURN(const std::string json, file.ReadText(0, file.size()));
  absl::StatusOr<ShardIndex> index = ParseIndex(json);
  if (!index.ok()) return InFile(file.path(), index.status());
  return index;
}

absl::StatusOr<std::vector<Shard>> OpenCheckpoint(const std::string& path) {
  // A save may put a new index in place, and remove the earlier files, while
  // they are opened.
  constexpr int kAttempts = 16;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    std::string found = path;
    if (std::error_code error; fs::is_directory(path, error)) {
      ABSL_ASSIGN_OR_RETURN(found, CheckpointIn(path));
    }
    if (!IsIndex(found)) {
      absl::StatusOr<Shard> shard = OpenShard(found);
      if (absl::IsNotFound(shard.status()) && found != path &&
          CheckpointIn(path).value_or(found) != found) {
        continue;
      }
      ABSL_RETURN_IF_ERROR(shard.status());
      std::vector<Shard> shards;
      shards.push_back(*std::move(shard));
      return shards;
    }
    ABSL_ASSIGN_OR_RETURN(const InputFile index, InputFile::Open(found));
    absl::StatusOr<std::vector<Shard>> shards = OpenShards(index);
    if (!index.Replaced()) return shards;
  }
  return absl::AbortedError(
      absl::StrCat(path, ": the checkpoint keeps being replaced"));
}

}  // namespace tensorstow::varmgr
