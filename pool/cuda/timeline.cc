#include "tensorstow/pool/cuda/timeline.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"

namespace tensorstow {

namespace {

// Past this, the oldest event is recorded again, and a later one stands in.
constexpr size_t kMaxMarks = 16;
// Forgetting a wait only repeats it.
constexpr size_t kMaxAwaited = 1024;

}  // namespace

absl::StatusOr<CaptureState> CaptureStateOf(const CudaDevice& device,
                                            CUstream stream) {
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  cuuint64_t id = 0;
  const absl::Status status = device.Run([&] {
    return device.driver().stream_get_capture_info(stream, &capture, &id,
                                                   nullptr, nullptr, nullptr);
  });
  if (absl::IsAborted(status)) return CaptureState{.takes_eager_work = false};
  ABSL_RETURN_IF_ERROR(status);
  CaptureState state = {capture == CU_STREAM_CAPTURE_STATUS_NONE};
  if (capture == CU_STREAM_CAPTURE_STATUS_ACTIVE) state.id = id;
  return state;
}

Timeline::Timeline(std::shared_ptr<CudaDevice> device, uint64_t number,
                   bool captured)
    : device_(std::move(device)), number_(number), captured_(captured) {}

Timeline::~Timeline() {
  for (const Mark& mark : marks_) {
    Insist([&] {
      return device_->Run(
          [&] { return device_->driver().event_destroy(mark.event); });
    });
  }
}

void Timeline::Attach(CUstream handle) {
  attached_ = true;
  handle_ = handle;
}

absl::Status Timeline::Seal(CUstream stream) {
  return device_->Run([&]() -> absl::Status {
    const CudaDriver& driver = device_->driver();
    if (marks_.empty() ||
        (marks_.size() < kMaxMarks && marks_.front().epoch > finished_)) {
      CUevent event = nullptr;
      ABSL_RETURN_IF_ERROR(
          driver.event_create(&event, CU_EVENT_DISABLE_TIMING));
      marks_.insert(marks_.begin(), {0, event});
    }
    ABSL_RETURN_IF_ERROR(driver.event_record(marks_.front().event, stream));
    marks_.front().epoch = ++sealed_;
    std::ranges::rotate(marks_, marks_.begin() + 1);
    return absl::OkStatus();
  });
}

absl::Status Timeline::EnsureSealed(uint64_t epoch) {
  if (epoch <= sealed_) return absl::OkStatus();
  if (!captured_) {
    ABSL_ASSIGN_OR_RETURN(const CaptureState state,
                          CaptureStateOf(*device_, handle_));
    if (!state.takes_eager_work) {
      return absl::FailedPreconditionError(
          "a registered stream is capturing, and had no BeginCapture first");
    }
  }
  return Seal(handle_);
}

const Timeline::Mark& Timeline::MarkFor(uint64_t epoch) const {
  return *std::ranges::lower_bound(marks_, epoch, {}, &Mark::epoch);
}

absl::Status Timeline::Await(CUstream stream, Timeline& other, uint64_t epoch) {
  if (&other == this || epoch <= other.finished_) return absl::OkStatus();
  if (awaited_.size() >= kMaxAwaited) awaited_.clear();
  uint64_t& awaited = awaited_[other.number_];
  if (epoch <= awaited) return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(other.EnsureSealed(epoch));
  const Mark& mark = other.MarkFor(epoch);
  ABSL_RETURN_IF_ERROR(device_->Run([&] {
    return device_->driver().stream_wait_event(stream, mark.event,
                                               CU_EVENT_WAIT_DEFAULT);
  }));
  awaited = mark.epoch;
  return absl::OkStatus();
}

absl::Status Timeline::Finish(uint64_t epoch, bool block) {
  if (epoch <= finished_) return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(EnsureSealed(epoch));
  const Mark& mark = MarkFor(epoch);
  const CudaDriver& driver = device_->driver();
  ABSL_RETURN_IF_ERROR(device_->Run([&] {
    return block ? driver.event_synchronize(mark.event)
                 : driver.event_query(mark.event);
  }));
  finished_ = mark.epoch;
  return absl::OkStatus();
}

}  // namespace tensorstow
