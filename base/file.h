// Reading and writing whole files. Errors begin with the path.

#ifndef TENSORSTOW_BASE_FILE_H_
#define TENSORSTOW_BASE_FILE_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace tensorstow {

inline constexpr int64_t kMaxTextFileBytes = int64_t{2} << 30;

// Reads a file or a pipe, and refuses one of more than `max_bytes`.
absl::StatusOr<std::string> ReadFile(const std::string& path,
                                     int64_t max_bytes = kMaxTextFileBytes);

// Replaces the file whole or not at all, keeping its permissions and any
// symbolic link to it. A device, a pipe or an open file such as /dev/stdout is
// appended to.
absl::Status WriteFile(const std::string& path, std::string_view contents);

// Fails if WriteFile could not create or replace the file, so that a mistyped
// path is reported before long work and not after it.
absl::Status CheckWritable(const std::string& path);

// `status` with "PATH: " in front of its message.
absl::Status InFile(std::string_view path, const absl::Status& status);

}  // namespace tensorstow

#endif  // TENSORSTOW_BASE_FILE_H_
