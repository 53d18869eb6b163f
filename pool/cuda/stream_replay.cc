#include "tensorstow/pool/cuda/stream_replay.h"

#include "absl/container/btree_map.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace tensorstow {

namespace {

class StreamTarget final : public ReplayTarget {
 public:
  explicit StreamTarget(CudaPool& pool)
      : pool_(pool), device_(*pool.device()) {}
  ~StreamTarget() override {
    for (const auto& [number, stream] : streams_) {
      CUstream handle = stream->handle();
      if (Insist([&] { return pool_.RetireStream(*stream); })) Destroy(handle);
    }
  }

  absl::Status AddStream(int64_t number) {
    if (streams_.contains(number)) return absl::OkStatus();
    if (streams_.size() == kMaxReplayStreams) {
      return absl::InvalidArgumentError(absl::StrCat(
          "the trace has more than ", kMaxReplayStreams, " streams"));
    }
    CUstream handle = nullptr;
    ABSL_RETURN_IF_ERROR(device_.Run([&] {
      return device_.driver().stream_create(&handle, CU_STREAM_NON_BLOCKING);
    }));
    const absl::StatusOr<CudaStream*> stream = pool_.RegisterStream(handle);
    if (stream.ok()) {
      streams_[number] = *stream;
    } else {
      Destroy(handle);
    }
    return stream.status();
  }

  absl::StatusOr<void*> Allocate(const TraceBlock& row) override {
    return pool_.Allocate(row.size, *streams_[row.stream], row.alignment);
  }
  absl::Status Free(const TraceBlock& row, void* block) override {
    for (const int64_t user : row.used_on) {
      ABSL_RETURN_IF_ERROR(pool_.RecordStream(block, *streams_[user]));
    }
    return pool_.Free(block);
  }
  uint64_t backing_calls() override { return pool_.backing_calls(); }
  bool host_accessible() const override { return pool_.host_accessible(); }
  Resource& resource() override { return pool_; }

 private:
  void Destroy(CUstream handle) const {
    Insist([&] {
      return device_.Run(
          [&] { return device_.driver().stream_destroy(handle); });
    });
  }

  CudaPool& pool_;
  const CudaDevice& device_;
  absl::btree_map<int64_t, CudaStream*> streams_;
};

}  // namespace

absl::StatusOr<ReplayResult> Replay(const Trace& trace, CudaPool& pool) {
  StreamTarget target(pool);
  for (const TraceBlock& block : trace) {
    ABSL_RETURN_IF_ERROR(target.AddStream(block.stream));
    for (const int64_t user : block.used_on) {
      ABSL_RETURN_IF_ERROR(target.AddStream(user));
    }
  }
  return Replay(trace, target);
}

}  // namespace tensorstow
