// The parts of CudaPool that know streams, and keep freed blocks for them.

#include <algorithm>
#include <mutex>
#include <utility>

#include "absl/status/status_macros.h"
#include "tensorstow/pool/cuda/cuda_pool.h"

namespace tensorstow {

namespace {

// Nothing tells the pool that a raw stream is gone, so it forgets the oldest.
constexpr int kMaxRawStreams = 128;
// Bounds the search for a block of the same size.
constexpr size_t kMaxParked = 256;
// A lone stream keeps only small blocks. Otherwise their pages would empty,
// move under large blocks, and have to move back in the next step.
constexpr uint64_t kMaxParkedAlone = uint64_t{4} << 20;

absl::StatusOr<uint64_t> IdOf(const CudaDevice& device, CUstream stream) {
  unsigned long long id = 0;  // NOLINT(google-runtime-int): the driver's type.
  ABSL_RETURN_IF_ERROR(
      device.Run([&] { return device.driver().stream_get_id(stream, &id); }));
  return id;
}

}  // namespace

absl::StatusOr<CudaStream*> CudaPool::RegisterStream(
    CUstream handle, std::shared_ptr<CudaDevice> device) {
  if (handle == CU_STREAM_PER_THREAD) {
    return absl::InvalidArgumentError(
        "the per-thread default stream is a different one in each thread, and "
        "ends with it: use it as a raw handle");
  }
  if (device == nullptr) device = device_;
  const std::lock_guard lock(lock_);
  ABSL_ASSIGN_OR_RETURN(const CaptureState state,
                        CaptureStateOf(*device, handle));
  // The driver does not say that a capturing stream may be asked for its id.
  // Without one it counts as a second stream, which costs only needless waits.
  std::optional<uint64_t> id;
  if (state.takes_eager_work) {
    ABSL_ASSIGN_OR_RETURN(id, IdOf(*device, handle));
  }
  devices_.insert(device);
  CudaStream& stream = StreamWithId(id, device);
  ++stream.registrations_;
  stream.timeline_->Attach(handle);
  return &stream;
}

absl::Status CudaPool::RetireStream(CudaStream& stream) {
  const std::lock_guard lock(lock_);
  if (stream.registrations_ > 1) {
    --stream.registrations_;
    return absl::OkStatus();
  }
  Timeline& timeline = *stream.timeline_;
  ABSL_RETURN_IF_ERROR(timeline.EnsureSealed(timeline.now()));
  timeline.Detach();
  stream.registrations_ = 0;
  // Pinned blocks stay parked until their copies are done.
  if (!pinned_) DropStream(stream);
  return absl::OkStatus();
}

absl::StatusOr<CudaPool::Caller> CudaPool::Identify(Named named) {
  CudaStream* stream = named.registered;
  if (stream == nullptr && !named.raw) return Caller{};
  CUstream handle = stream != nullptr ? stream->handle() : *named.raw;
  if (stream == nullptr || captures_ != 0) {
    const CudaDevice& device =
        stream != nullptr ? stream->timeline_->device() : *device_;
    ABSL_ASSIGN_OR_RETURN(const CaptureState state,
                          CaptureStateOf(device, handle));
    if (!state.takes_eager_work) return CapturingCaller(state, handle);
  }
  if (stream == nullptr) {
    ABSL_ASSIGN_OR_RETURN(const uint64_t id, IdOf(*device_, handle));
    if (!streams_by_id_.contains(id)) {
      // It may have been registered in a capture, when it had no id to give.
      for (const auto& known : streams_) {
        if (known->id_ || known->registrations_ == 0) continue;
        if (known->handle() != handle) continue;
        known->id_ = id;
        streams_by_id_[id] = known.get();
        break;
      }
    }
    stream = &StreamWithId(id, device_);
  }
  return Caller{&stream->timeline_, handle, stream};
}

CudaStream& CudaPool::StreamWithId(std::optional<uint64_t> id,
                                   const std::shared_ptr<CudaDevice>& device) {
  if (id && streams_by_id_.contains(*id)) return *streams_by_id_[*id];
  const auto raw = [](const auto& known) { return known->registrations_ == 0; };
  if (std::ranges::count_if(streams_, raw) >= kMaxRawStreams) {
    DropStream(**std::ranges::find_if(streams_, raw));
  }
  CudaStream& stream = *streams_.emplace_back(std::make_unique<CudaStream>());
  stream.timeline_ = std::make_shared<Timeline>(device, timelines_made_++);
  stream.id_ = id;
  if (id) streams_by_id_[*id] = &stream;
  return stream;
}

// Its timeline lives on for as long as the map of uses names it.
void CudaPool::DropStream(CudaStream& stream) {
  Unpark(stream, [](Range) { return true; });
  if (stream.id_) streams_by_id_.erase(*stream.id_);
  std::erase_if(streams_,
                [&](const auto& known) { return known.get() == &stream; });
}

CudaStream* CudaPool::StreamOf(const Timeline& timeline) {
  const auto found = std::ranges::lower_bound(
      streams_, timeline.number(), {},
      [](const auto& stream) { return stream->timeline_->number(); });
  return found != streams_.end() && (*found)->timeline_.get() == &timeline
             ? found->get()
             : nullptr;
}

// A parked block stays out of the arena, where another stream could take it and
// have to wait. Pinned blocks stay until their work is done, because the host
// cannot wait in stream order.
void CudaPool::Park(CudaStream& stream, Range block, bool shared) {
  const bool alone = !pinned_ && streams_.size() == 1;
  if (alone && block.size > Arena::kMaxSmall) {
    main_.arena.TryFree(ToPointer(block.start));
    return;
  }
  stream.parked_.push_back({block, shared});
  stream.parked_bytes_ += block.size;
  stream.parked_lately_ = true;
  parked_bytes_ += block.size;
  withheld_.insert(block.start);
  if (pinned_) return;

  if (stream.parked_.size() > kMaxParked) UnparkOldest(stream);
  while (alone && parked_bytes_ > kMaxParkedAlone) UnparkOldest(stream);
}

void CudaPool::UnparkOldest(CudaStream& stream) {
  const uint64_t oldest = stream.parked_.front().start;
  Unpark(stream, [&](Range parked) { return parked.start == oldest; });
}

// Parked blocks cost nothing until a request goes to the arena. The stream with
// the most gives way, so that a stalled one's few stay out of a busy one's
// path.
void CudaPool::UnparkExcess() {
  const uint64_t limit = options_.overlap_bytes;
  while (parked_bytes_ > limit) {
    CudaStream& most = **std::ranges::max_element(
        streams_, {}, [](const auto& known) { return known->parked_bytes_; });
    const uint64_t before = parked_bytes_;
    Unpark(most, [&](Range block) { return block.size > limit; });
    if (parked_bytes_ == before) UnparkOldest(most);
  }
}

// Takes the newest block that needs no wait, or else the older of two that do,
// so that the stream works on one while another stream finishes with the other.
void* CudaPool::TakeParked(CudaStream& stream, uint64_t size) {
  auto& parked = stream.parked_;
  auto choice = parked.end();
  int shared = 0;
  for (auto it = parked.end(); it != parked.begin();) {
    --it;
    if (it->size != size) continue;
    shared += it->shared;
    if (!it->shared || shared > 1) choice = it;
    if (!it->shared) break;
  }
  if (choice == parked.end()) return nullptr;
  const uint64_t start = choice->start;
  parked.erase(choice);
  stream.parked_bytes_ -= size;
  parked_bytes_ -= size;
  withheld_.erase(start);
  return ToPointer(start);
}

void CudaPool::Unpark(CudaStream& stream,
                      absl::FunctionRef<bool(Range)> leaves) {
  std::erase_if(stream.parked_, [&](Range block) {
    if (!leaves(block)) return false;
    stream.parked_bytes_ -= block.size;
    parked_bytes_ -= block.size;
    withheld_.erase(block.start);
    return main_.arena.TryFree(ToPointer(block.start));
  });
}

void CudaPool::UnparkAll() {
  for (const auto& stream : streams_) {
    Unpark(*stream, [](Range) { return true; });
  }
}

void CudaPool::UnparkFinished() {
  // Blocks come in order of epoch, so each stream needs one failed query.
  absl::flat_hash_map<const Timeline*, uint64_t> running_from;
  const auto finished = [&](const Use& use) {
    uint64_t& running =
        running_from.try_emplace(use.timeline.get(), UINT64_MAX).first->second;
    if (use.epoch >= running) return absl::UnavailableError("");
    absl::Status status = use.timeline->Finish(use.epoch, /*block=*/false);
    if (!status.ok()) running = use.epoch;
    return status;
  };
  for (const auto& stream : streams_) {
    Unpark(*stream,
           [&](Range block) { return main_.uses.Visit(block, finished).ok(); });
  }
}

}  // namespace tensorstow
