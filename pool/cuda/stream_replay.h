// Runs a trace on a CudaPool, with a stream for each one that it names.

#ifndef TENSORSTOW_POOL_CUDA_STREAM_REPLAY_H_
#define TENSORSTOW_POOL_CUDA_STREAM_REPLAY_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "tensorstow/pool/cuda/cuda_pool.h"
#include "tensorstow/pool/replay.h"
#include "tensorstow/pool/trace.h"

namespace tensorstow {

inline constexpr int64_t kMaxReplayStreams = 4096;

// As Replay on a Pool. It launches no kernel.
absl::StatusOr<ReplayResult> Replay(const Trace& trace, CudaPool& pool);

}  // namespace tensorstow

#endif  // TENSORSTOW_POOL_CUDA_STREAM_REPLAY_H_
