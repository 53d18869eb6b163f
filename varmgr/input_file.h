// A regular file that is read by offset. Errors begin with its path.

#ifndef TENSORSTOW_VARMGR_INPUT_FILE_H_
#define TENSORSTOW_VARMGR_INPUT_FILE_H_

#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cstdint>
#include <span>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace tensorstow::varmgr {

// The status for an `errno` from one of a checkpoint's files.
absl::Status FileError(int error, const std::string& path);

// Closes its descriptor.
class OwnedFd {
 public:
  explicit OwnedFd(int fd = -1) : fd_(fd) {}
  OwnedFd(OwnedFd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  OwnedFd& operator=(OwnedFd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~OwnedFd() {
    if (fd_ >= 0) close(fd_);
  }

  int get() const { return fd_; }

 private:
  int fd_;
};

// Thread-safe. It is never mapped, so a failing disk or a file that shrinks
// gives an error and not a signal.
class InputFile {
 public:
  static absl::StatusOr<InputFile> Open(std::string path);

  const std::string& path() const { return path_; }
  uint64_t size() const { return opened_.st_size; }

  // Fills all the parts, of which none is empty, and uses them up.
  absl::Status Read(uint64_t offset, std::span<iovec> parts) const;
  absl::StatusOr<std::string> ReadText(uint64_t offset, uint64_t size) const;
  // Fails if the file was written to since it was opened.
  absl::Status CheckUnchanged() const;
  // Whether its path now leads to another file, or to none.
  bool Replaced() const;

 private:
  std::string path_;
  OwnedFd fd_;
  struct stat opened_ = {};
};

}  // namespace tensorstow::varmgr

#endif  // TENSORSTOW_VARMGR_INPUT_FILE_H_
