// Reads parts of files straight to where they belong, on several threads.

#ifndef TENSORSTOW_VARMGR_PARALLEL_READER_H_
#define TENSORSTOW_VARMGR_PARALLEL_READER_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "tensorstow/varmgr/input_file.h"
#include "tensorstow/varmgr/memory.h"
#include "tensorstow/varmgr/session.h"

namespace tensorstow::varmgr {

struct ReadRequest {
  const InputFile* file;
  uint64_t offset;
  uint64_t size;
  std::byte* to;
  // Null if the CPU can write there. Otherwise the bytes go through staging.
  VariableMemory* through = nullptr;
};

inline constexpr int kMaxReaders = 16;

// Requests that follow each other in a file share a call to the system. Each
// thread has at most one Staging. `advance` is told the bytes of each read, one
// call at a time, and a failure of its own ends the work.
absl::Status ReadInParallel(Session& session,
                            std::span<const ReadRequest> requests,
                            absl::FunctionRef<absl::Status(uint64_t)> advance);

}  // namespace tensorstow::varmgr

#endif  // TENSORSTOW_VARMGR_PARALLEL_READER_H_
