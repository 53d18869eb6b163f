#include "tensorstow/varmgr/input_file.h"

#include <fcntl.h>

#include <cerrno>
#include <cstddef>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace tensorstow::varmgr {

absl::Status FileError(int error, const std::string& path) {
  if (error != EMFILE) return absl::ErrnoToStatus(error, path);
  // kResourceExhausted would say that the weights do not fit.
  return absl::UnavailableError(absl::StrCat(
      path, ": too many open files; each shard needs one (ulimit -n)"));
}

absl::StatusOr<InputFile> InputFile::Open(std::string path) {
  InputFile file;
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  file.fd_ = OwnedFd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (file.fd_.get() < 0 || fstat(file.fd_.get(), &file.opened_) != 0) {
    return FileError(errno, path);
  }
  if (!S_ISREG(file.opened_.st_mode)) {
    return absl::InvalidArgumentError(
        absl::StrCat(path, ": it is not a regular file"));
  }
  file.path_ = std::move(path);
  return file;
}

absl::Status InputFile::Read(uint64_t offset, std::span<iovec> parts) const {
  while (!parts.empty()) {
    ssize_t count = preadv(fd_.get(), parts.data(), parts.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return absl::ErrnoToStatus(errno, path_);
    if (count == 0) {
      return absl::DataLossError(absl::StrCat(
          path_, ": the file was cut short while it was read, before byte ",
          offset));
    }
    offset += count;
    for (; !parts.empty() && count >= parts[0].iov_len;
         parts = parts.subspan(1)) {
      count -= parts[0].iov_len;
    }
    if (count != 0) {
      parts[0] = {static_cast<std::byte*>(parts[0].iov_base) + count,
                  parts[0].iov_len - count};
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> InputFile::ReadText(uint64_t offset,
                                                uint64_t size) const {
  std::string text(size, '\0');
  iovec part = {text.data(), size};
  if (size != 0) ABSL_RETURN_IF_ERROR(Read(offset, {&part, 1}));
  return text;
}

absl::Status InputFile::CheckUnchanged() const {
  struct stat now = {};
  if (fstat(fd_.get(), &now) != 0) return absl::ErrnoToStatus(errno, path_);
  if (now.st_size == opened_.st_size &&
      now.st_mtim.tv_sec == opened_.st_mtim.tv_sec &&
      now.st_mtim.tv_nsec == opened_.st_mtim.tv_nsec) {
    return absl::OkStatus();
  }
  return absl::DataLossError(
      absl::StrCat(path_, ": the file changed while it was read"));
}

bool InputFile::Replaced() const {
  struct stat now = {};
  return stat(path_.c_str(), &now) != 0 || now.st_ino != opened_.st_ino ||
         now.st_dev != opened_.st_dev;
}

}  // namespace tensorstow::varmgr
