// One stream's progress, as a count of epochs that events mark off.

#ifndef TENSORSTOW_POOL_CUDA_TIMELINE_H_
#define TENSORSTOW_POOL_CUDA_TIMELINE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensorstow/arena/cuda/device.h"

namespace tensorstow {

struct CaptureState {
  // False also for the legacy stream while a capture shuts it out.
  bool takes_eager_work = true;
  std::optional<uint64_t> id;  // Of the active capture that it is part of.
};

absl::StatusOr<CaptureState> CaptureStateOf(const CudaDevice& device,
                                            CUstream stream);

// An attached timeline keeps its stream's handle, and records an event only
// when somebody must wait. A detached one outlives its stream: it has only the
// events that were recorded while a caller vouched for the handle.
// Thread-compatible.
class Timeline {
 public:
  // `number` is unique among the timelines that may wait for each other. A
  // `captured` one lives within one capture, and its waits are graph edges.
  Timeline(std::shared_ptr<CudaDevice> device, uint64_t number,
           bool captured = false);
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;
  ~Timeline();

  const CudaDevice& device() const { return *device_; }
  uint64_t number() const { return number_; }
  bool attached() const { return attached_; }
  CUstream handle() const { return handle_; }
  void Attach(CUstream handle);
  // The open epoch must have been sealed.
  void Detach() { attached_ = false; }

  // The epoch that covers all the work that this timeline can know of.
  uint64_t now() const { return sealed_ + attached_; }

  bool sealed(uint64_t epoch) const { return epoch <= sealed_; }
  // Ends an epoch with an event on `stream`, which is this timeline's.
  absl::Status Seal(CUstream stream);
  // Makes sure that `epoch` has its event. Fails if the stream is capturing.
  absl::Status EnsureSealed(uint64_t epoch);

  // Makes `stream`, which is this timeline's, wait on the device for an epoch
  // of another, unless it has done so before.
  absl::Status Await(CUstream stream, Timeline& other, uint64_t epoch);
  // Succeeds once the epoch's work is done. Unless it may `block`, it fails
  // with kUnavailable in place of waiting.
  absl::Status Finish(uint64_t epoch, bool block);

 private:
  struct Mark {
    uint64_t epoch;
    CUevent event;
  };

  // The earliest mark that covers a sealed epoch.
  const Mark& MarkFor(uint64_t epoch) const;

  const std::shared_ptr<CudaDevice> device_;
  const uint64_t number_;
  const bool captured_;
  bool attached_ = false;
  CUstream handle_ = nullptr;
  uint64_t sealed_ = 0;
  uint64_t finished_ = 0;
  std::vector<Mark> marks_;  // Oldest first.
  // The last epoch that this stream has waited for, by timeline number.
  absl::flat_hash_map<uint64_t, uint64_t> awaited_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_POOL_CUDA_TIMELINE_H_
