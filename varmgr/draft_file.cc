#include "tensorstow/varmgr/draft_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace tensorstow::varmgr {
namespace {

// Smaller pieces are gathered before they are written.
constexpr size_t kBufferBytes = size_t{1} << 20;

}  // namespace

DraftFile::~DraftFile() {
  if (!name_.empty()) unlink(name_.c_str());
}

absl::Status DraftFile::Open(const std::filesystem::path& replaced) {
  struct stat old = {};
  const bool exists = stat(replaced.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    return absl::InvalidArgumentError(
        absl::StrCat(replaced.native(), ": it is not a regular file"));
  }
  if ((!exists || access(replaced.c_str(), W_OK) != 0) && errno != ENOENT) {
    return FileError(errno, replaced.native());
  }
  const mode_t mode = exists ? old.st_mode & 0777 : 0666;
  fd_ = OwnedFd(open(HiddenName().parent_path().c_str(),
                     O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
  if (fd_.get() < 0 || access(ProcPath().c_str(), F_OK) != 0) {
    const std::filesystem::path name = HiddenName();
    const int fd =
        open(name.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
    if (fd < 0) return Failure();
    fd_ = OwnedFd(fd);
    name_ = name;
  }
  // Some file systems have no permissions to set.
  if (exists) fchmod(fd_.get(), mode);
  return absl::OkStatus();
}

absl::Status DraftFile::Append(std::span<const std::byte> bytes) {
  if (buffer_.size() + bytes.size() > kBufferBytes) {
    ABSL_RETURN_IF_ERROR(Flush());
  }
  if (bytes.size() > kBufferBytes) return Write(bytes);
  buffer_.append_range(bytes);
  return absl::OkStatus();
}

absl::Status DraftFile::Finish() {
  ABSL_RETURN_IF_ERROR(Flush());
  buffer_.shrink_to_fit();
  return fdatasync(fd_.get()) == 0 ? absl::OkStatus() : Failure();
}

absl::Status DraftFile::PublishAs(const std::string& name) {
  if (name_.empty()) {
    const std::filesystem::path hidden = HiddenName();
    if (linkat(AT_FDCWD, ProcPath().c_str(), AT_FDCWD, hidden.c_str(),
               AT_SYMLINK_FOLLOW) != 0) {
      return Failure();
    }
    name_ = hidden;
  }
  const std::filesystem::path path = name_.parent_path() / name;
  if (rename(name_.c_str(), path.c_str()) != 0) return Failure();
  name_.clear();
  return absl::OkStatus();
}

absl::Status DraftFile::Write(std::span<const std::byte> bytes) {
  const uint64_t start = written_;
  while (!bytes.empty()) {
    const ssize_t count =
        pwrite(fd_.get(), bytes.data(), bytes.size(), written_);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return Failure();
    written_ += count;
    bytes = bytes.subspan(count);
  }
  // The disk starts now, and not in Finish.
  sync_file_range(fd_.get(), start, written_ - start, SYNC_FILE_RANGE_WRITE);
  return absl::OkStatus();
}

absl::Status DraftFile::Flush() {
  if (!buffer_.empty()) ABSL_RETURN_IF_ERROR(Write(buffer_));
  buffer_.clear();
  return absl::OkStatus();
}

absl::Status DraftFile::Failure() const {
  return FileError(errno, target_.native());
}

std::filesystem::path DraftFile::HiddenName() const {
  return (target_.has_parent_path() ? target_.parent_path() : ".") /
         absl::StrCat(".tensorstow-", getpid(), "-", std::random_device()());
}

std::string DraftFile::ProcPath() const {
  return absl::StrCat("/proc/self/fd/", fd_.get());
}

}  // namespace tensorstow::varmgr
