// Files that appear in a folder only once they are whole and on the disk.

#ifndef TENSORSTOW_VARMGR_DRAFT_FILE_H_
#define TENSORSTOW_VARMGR_DRAFT_FILE_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensorstow/varmgr/input_file.h"

namespace tensorstow::varmgr {

// It has no name where the file system allows that, so that a kill leaves
// nothing behind. Unless it is published, it goes with this object.
// Thread-compatible. Errors begin with the target's path.
class DraftFile {
 public:
  // A draft in `target`'s folder.
  explicit DraftFile(std::filesystem::path target)
      : target_(std::move(target)) {}
  DraftFile(const DraftFile&) = delete;
  DraftFile& operator=(const DraftFile&) = delete;
  ~DraftFile();

  // If `replaced` exists, it must be a writable file, and gives its
  // permissions.
  absl::Status Open(const std::filesystem::path& replaced);
  absl::Status Append(std::span<const std::byte> bytes);
  // Returns once everything is on the disk.
  absl::Status Finish();
  // Takes the place of whatever has that name in the folder, in one step.
  absl::Status PublishAs(const std::string& name);

 private:
  absl::Status Write(std::span<const std::byte> bytes);
  absl::Status Flush();
  absl::Status Failure() const;
  std::filesystem::path HiddenName() const;
  std::string ProcPath() const;

  const std::filesystem::path target_;
  std::filesystem::path name_;  // Empty while it has none of its own.
  OwnedFd fd_;
  std::vector<std::byte> buffer_;
  uint64_t written_ = 0;
};

}  // namespace tensorstow::varmgr

#endif  // TENSORSTOW_VARMGR_DRAFT_FILE_H_
