#include "tensorstow/base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <random>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/base/size.h"

namespace tensorstow {
namespace {

namespace fs = std::filesystem;

constexpr int kMostLinks = 40;  // As in Linux, where `stat` fails past them.

absl::Status Failure(const std::string& path, int error = errno) {
  return absl::ErrnoToStatus(error, path);
}

bool WriteAll(int fd, std::string_view contents) {
  while (!contents.empty()) {
    const ssize_t written = write(fd, contents.data(), contents.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) contents.remove_prefix(written);
  }
  return true;
}

// The file that `path` leads to, which need not exist. Empty if the way goes
// through /proc, whose links stand for open files and not for their names.
fs::path Resolve(const std::string& path) {
  std::error_code error;
  fs::path target = fs::absolute(path, error);
  for (int links = 0; links < kMostLinks && fs::is_symlink(target, error);
       ++links) {
    const fs::path folder = fs::canonical(target.parent_path(), error);
    if (folder.native().starts_with("/proc/")) return {};
    target = folder / fs::read_symlink(target, error);
  }
  return target;
}

// Standard output or error, if that is the file.
FILE* StandardStream(const struct stat& file) {
  for (FILE* stream : {stdout, stderr}) {
    struct stat info = {};
    if (fstat(fileno(stream), &info) == 0 && info.st_dev == file.st_dev &&
        info.st_ino == file.st_ino)
      return stream;
  }
  return nullptr;
}

absl::Status Append(const std::string& path, const struct stat& file,
                    std::string_view contents) {
  FILE* stream = StandardStream(file);
  if (stream != nullptr) std::fflush(stream);
  const int fd = stream != nullptr
                     ? dup(fileno(stream))
                     : open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  if (fd < 0) return Failure(path);
  const absl::Cleanup closer = [fd] { close(fd); };
  return WriteAll(fd, contents) ? absl::OkStatus() : Failure(path);
}

bool IsStream(const std::string& path, const struct stat& file) {
  return !S_ISREG(file.st_mode) || Resolve(path).empty();
}

}  // namespace

absl::StatusOr<std::string> ReadFile(const std::string& path,
                                     int64_t max_bytes) {
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return Failure(path);
  const absl::Cleanup closer = [fd] { close(fd); };
  struct stat info = {};
  if (fstat(fd, &info) != 0) return Failure(path);

  std::string contents;
  if (info.st_size <= max_bytes) contents.reserve(info.st_size);
  std::array<char, 1 << 16> block;
  while (info.st_size <= max_bytes && std::ssize(contents) <= max_bytes) {
    const ssize_t count = read(fd, block.data(), block.size());
    if (count == 0) return contents;
    if (count < 0 && errno != EINTR) return Failure(path);
    if (count > 0) contents.append(block.data(), count);
  }
  return absl::InvalidArgumentError(absl::StrCat(
      path, ": the file is over the limit of ", FormatSize(max_bytes)));
}

absl::Status CheckWritable(const std::string& path) {
  struct stat info = {};
  if (stat(path.c_str(), &info) == 0) {
    if (S_ISDIR(info.st_mode)) return Failure(path, EISDIR);
    if (access(path.c_str(), W_OK) != 0) return Failure(path);
    if (IsStream(path, info)) return absl::OkStatus();
  } else if (errno != ENOENT) {
    return Failure(path);
  }
  if (access(Resolve(path).parent_path().c_str(), W_OK) != 0) {
    return Failure(path);
  }
  return absl::OkStatus();
}

absl::Status WriteFile(const std::string& path, std::string_view contents) {
  ABSL_RETURN_IF_ERROR(CheckWritable(path));
  struct stat info = {};
  const bool exists = stat(path.c_str(), &info) == 0;
  if (exists && IsStream(path, info)) return Append(path, info, contents);

  const fs::path target = Resolve(path);
  const fs::path draft =
      target.parent_path() /
      absl::StrCat(".tensorstow-", getpid(), "-", std::random_device()());
  const int fd =
      open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (fd < 0) return Failure(path);
  const absl::Cleanup closer = [fd] { close(fd); };
  if ((!exists || fchmod(fd, info.st_mode & 0777) == 0) &&
      WriteAll(fd, contents) && fdatasync(fd) == 0 &&
      rename(draft.c_str(), target.c_str()) == 0) {
    return absl::OkStatus();
  }
  absl::Status failure = Failure(path);
  unlink(draft.c_str());
  return failure;
}

absl::Status InFile(std::string_view path, const absl::Status& status) {
  return {status.code(), absl::StrCat(path, ": ", status.message())};
}

}  // namespace tensorstow
