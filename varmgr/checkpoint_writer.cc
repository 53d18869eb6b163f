#include "tensorstow/varmgr/checkpoint_writer.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "tensorstow/varmgr/checkpoint_files.h"

namespace tensorstow::varmgr {
namespace {

namespace fs = std::filesystem;

bool IsFolder(const std::string& path) {
  std::error_code error;
  return path.ends_with('/') || fs::is_directory(path, error);
}

}  // namespace

CheckpointWriter::CheckpointWriter(std::string path)
    : path_(std::move(path)), whole_folder_(IsFolder(path_)) {}

bool CheckpointWriter::TakesShards() const {
  return whole_folder_ || IsIndex(path_);
}

absl::Status CheckpointWriter::Open(size_t shards) {
  if (path_.empty()) return absl::InvalidArgumentError("the path is empty");
  if (whole_folder_) {
    folder_ = path_;
    std::error_code error;
    fs::create_directories(folder_, error);
    if (error) return absl::ErrnoToStatus(error.value(), path_);
    // An index would hide a single file, so it stays an index.
    ABSL_ASSIGN_OR_RETURN(const bool has_index, Exists(folder_ / kFolderIndex));
    name_ = shards > 1 || has_index ? kFolderIndex : kFolderFile;
  } else {
    folder_ = fs::path(path_).parent_path();
    name_ = fs::path(path_).filename();
  }
  indexed_ = IsIndex(name_);
  stem_ = absl::StrReplaceAll(absl::StripSuffix(name_, ".json"),
                              {{kFileSuffix, ""}, {".index", ""}});
  const int fd = open(folder_.empty() ? "." : folder_.c_str(),
                      O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (fd < 0) return absl::ErrnoToStatus(errno, path_);
  folder_fd_ = OwnedFd(fd);

  earlier_weights_ = folder_ / name_;
  if (indexed_) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> earlier,
                          EarlierFiles());
    if (!earlier.empty()) earlier_weights_ = folder_ / earlier.front();
  }
  return absl::OkStatus();
}

absl::StatusOr<DraftFile*> CheckpointWriter::AddShard() {
  DraftFile& draft = shards_.emplace_back(folder_ / name_);
  ABSL_RETURN_IF_ERROR(draft.Open(earlier_weights_));
  return &draft;
}

absl::Status CheckpointWriter::Publish(ShardIndex index, uint64_t total_bytes) {
  if (indexed_) return PublishShards(std::move(index), total_bytes);
  ABSL_RETURN_IF_ERROR(shards_[0].PublishAs(name_));
  return SyncFolder();
}

absl::Status CheckpointWriter::PublishShards(ShardIndex index,
                                             uint64_t total_bytes) {
  // Two saves must not choose the same names.
  while (flock(folder_fd_.get(), LOCK_EX) != 0 && errno == EINTR) {
  }
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> earlier, EarlierFiles());
  ABSL_ASSIGN_OR_RETURN(index.shards, VacantNames());
  ABSL_ASSIGN_OR_RETURN(const bool has_index, Exists(folder_ / name_));
  ABSL_ASSIGN_OR_RETURN(const std::string text,
                        FormatIndex(index, total_bytes));
  DraftFile draft(folder_ / name_);
  ABSL_RETURN_IF_ERROR(
      draft.Open(has_index ? folder_ / name_ : earlier_weights_));
  ABSL_RETURN_IF_ERROR(draft.Append(std::as_bytes(std::span(text))));
  ABSL_RETURN_IF_ERROR(draft.Finish());

  std::vector<std::string> unwanted;
  const absl::Cleanup remove = [&] {
    for (const std::string& name : unwanted) unlink((folder_ / name).c_str());
    flock(folder_fd_.get(), LOCK_UN);
  };
  for (size_t i = 0; i < shards_.size(); ++i) {
    ABSL_RETURN_IF_ERROR(shards_[i].PublishAs(index.shards[i]));
    unwanted.push_back(index.shards[i]);
  }
  ABSL_RETURN_IF_ERROR(SyncFolder());
  ABSL_RETURN_IF_ERROR(draft.PublishAs(name_));
  // Until the new index is on the disk, a power cut could bring back either.
  unwanted.clear();
  ABSL_RETURN_IF_ERROR(SyncFolder());
  unwanted = earlier;
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> CheckpointWriter::VacantNames() const {
  std::vector<std::string> names;
  for (int turn = 0; names.size() < shards_.size();) {
    names.push_back(absl::StrFormat(
        "%s-%05d-of-%05d%s%s", stem_, names.size() + 1, shards_.size(),
        turn == 0 ? "" : absl::StrCat(".", turn), kFileSuffix));
    ABSL_ASSIGN_OR_RETURN(const bool taken, Exists(folder_ / names.back()));
    if (!taken) continue;
    names.clear();
    ++turn;
  }
  return names;
}

absl::StatusOr<std::vector<std::string>> CheckpointWriter::EarlierFiles()
    const {
  const auto file = InputFile::Open(folder_ / name_);
  const auto index = file.ok() ? ReadIndex(*file) : file.status();
  // An index that is absent or damaged names nothing, and may be replaced.
  if (!absl::IsNotFound(index.status()) &&
      !absl::IsInvalidArgument(index.status())) {
    ABSL_RETURN_IF_ERROR(index.status());
  }
  std::vector<std::string> named = index.value_or(ShardIndex()).shards;
  // Files that the earlier index borrows under other names are not ours.
  std::erase_if(named, [&](const std::string& name) {
    return !name.starts_with(stem_ + "-0") || !name.ends_with(kFileSuffix) ||
           name.contains('/');
  });
  if (whole_folder_) named.emplace_back(kFolderFile);
  std::vector<std::string> present;
  for (std::string& name : named) {
    ABSL_ASSIGN_OR_RETURN(const bool has, Exists(folder_ / name));
    if (has) present.push_back(std::move(name));
  }
  return present;
}

absl::Status CheckpointWriter::SyncFolder() const {
  // EINVAL comes from file systems that cannot sync a folder.
  if (fsync(folder_fd_.get()) == 0 || errno == EINVAL) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, (folder_ / name_).native());
}

}  // namespace tensorstow::varmgr
