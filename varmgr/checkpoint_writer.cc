#include "tensorstow/varmgr/checkpoint_writer.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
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

bool CheckpointWriter::TakesShards(const std::string& path) {
  return IsFolder(path) || IsIndex(path);
}

absl::Status CheckpointWriter::Open(const std::string& path, size_t shards) {
  if (path.empty()) return absl::InvalidArgumentError("the path is empty");
  whole_folder_ = IsFolder(path);
  if (whole_folder_) {
    folder_ = path;
    std::error_code error;
    fs::create_directories(folder_, error);
    if (error) return absl::ErrnoToStatus(error.value(), path);
    // An index would hide a single file, so it stays an index.
    name_ = shards > 1 || Has(kFolderIndex) ? kFolderIndex : kFolderFile;
  } else {
    folder_ = fs::path(path).parent_path();
    name_ = fs::path(path).filename();
  }
  indexed_ = IsIndex(name_);
  stem_ = absl::StrReplaceAll(absl::StripSuffix(name_, ".json"),
                              {{kFileSuffix, ""}, {".index", ""}});
  const int fd = open(folder_.empty() ? "." : folder_.c_str(),
                      O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (fd < 0) return absl::ErrnoToStatus(errno, path);
  folder_fd_ = OwnedFd(fd);

  earlier_weights_ = folder_ / name_;
  if (indexed_) {
    const std::vector<std::string> earlier = EarlierFiles();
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
  const std::vector<std::string> earlier = EarlierFiles();
  index.shards = VacantNames();
  ABSL_ASSIGN_OR_RETURN(const std::string text,
                        FormatIndex(index, total_bytes));
  DraftFile draft(folder_ / name_);
  ABSL_RETURN_IF_ERROR(
      draft.Open(Has(name_) ? folder_ / name_ : earlier_weights_));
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

std::vector<std::string> CheckpointWriter::VacantNames() const {
  for (int turn = 0;; ++turn) {
    std::vector<std::string> names;
    names.reserve(shards_.size());
    for (size_t i = 0; i < shards_.size(); ++i) {
      names.push_back(absl::StrFormat(
          "%s-%05d-of-%05d%s%s", stem_, i + 1, shards_.size(),
          turn == 0 ? "" : absl::StrCat(".", turn), kFileSuffix));
    }
    if (std::ranges::none_of(
            names, [&](const std::string& name) { return Has(name); })) {
      return names;
    }
  }
}

// Files that the earlier index borrows under other names are not ours.
std::vector<std::string> CheckpointWriter::EarlierFiles() const {
  std::vector<std::string> names;
  if (const auto file = InputFile::Open(folder_ / name_); file.ok()) {
    names = ReadIndex(*file).value_or(ShardIndex()).shards;
  }
  std::erase_if(names, [&](const std::string& name) {
    return !name.starts_with(stem_ + "-0") || !name.ends_with(kFileSuffix) ||
           absl::StrContains(name, '/') || !Has(name);
  });
  if (whole_folder_ && Has(kFolderFile)) names.emplace_back(kFolderFile);
  return names;
}

absl::Status CheckpointWriter::SyncFolder() const {
  // EINVAL comes from file systems that cannot sync a folder.
  if (fsync(folder_fd_.get()) == 0 || errno == EINVAL) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, (folder_ / name_).native());
}

bool CheckpointWriter::Has(std::string_view name) const {
  std::error_code error;
  return fs::exists(fs::symlink_status(folder_ / name, error));
}

}  // namespace tensorstow::varmgr
