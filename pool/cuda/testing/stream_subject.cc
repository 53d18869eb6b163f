#include "tensorstow/pool/cuda/testing/stream_subject.h"

#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "tensorstow/pool/cuda/cccl_resource.h"

namespace tensorstow {

namespace {

constexpr int kRegistered = 3;
constexpr int kMaxSizeBits = 22;

// Repeats a call for as long as injected faults fail it.
absl::Status Retry(absl::FunctionRef<absl::Status()> call) {
  constexpr int kAttempts = 1000;
  absl::Status status = call();
  for (int i = 0; i < kAttempts && absl::IsResourceExhausted(status); ++i) {
    status = call();
  }
  return status;
}

}  // namespace

StreamSubject::StreamSubject(std::unique_ptr<Rig> rig, CudaMemory memory,
                             uint64_t limit, Faults& faults)
    : rig_(std::move(rig)), budget_(std::make_shared<Budget>(limit)) {
  if (SimulatedDriver* simulator = rig_->simulator()) {
    peer_ = CudaDevice::Open(1, simulator->driver()).value_or(nullptr);
    objects_before_ = simulator->LiveObjects();
    // A pool's call makes dozens of the driver's, and some must get through.
    simulator->SetFaults([&faults](std::string_view) {
      return !Rig::sheltered() && faults.Next() && faults.Next();
    });
  }
  pool_ = std::make_shared<CudaPool>(
      rig_->device(),
      CudaPoolOptions{.memory = memory,
                      .budget = budget_,
                      .overlap_bytes = 2 << 20,
                      .clock = [this] {
                        return std::chrono::steady_clock::time_point(
                            std::chrono::seconds(seconds_ += 3));
                      }});
  for (int i = 0; i + 1 < lanes_.size(); ++i) {
    lanes_[i].handle = rig_->NewStream();
    if (i >= kRegistered) continue;
    lanes_[i].registered = pool_->RegisterStream(lanes_[i].handle).value();
  }
}

StreamSubject::~StreamSubject() {
  if (SimulatedDriver* simulator = rig_->simulator()) simulator->SetFaults({});
}

absl::StatusOr<void*> StreamSubject::AllocateOn(const Lane& lane, size_t size,
                                                size_t alignment) {
  return lane.registered != nullptr
             ? pool_->Allocate(size, *lane.registered, alignment)
             : pool_->AllocateAsync(size, lane.handle, alignment);
}

absl::Status StreamSubject::Declare(const Lane& lane, void* block) {
  return Retry([&] {
    return lane.registered != nullptr
               ? pool_->RecordStream(block, *lane.registered)
               : pool_->RecordWork(block, lane.handle);
  });
}

absl::Status StreamSubject::FreeOn(const Lane& lane, void* block) {
  return Retry([&] {
    return lane.registered != nullptr ? pool_->Free(block, *lane.registered)
                                      : pool_->FreeAsync(block, lane.handle);
  });
}

void StreamSubject::Remember(void* block, uint64_t seed) {
  const std::lock_guard lock(mutex_);
  seeds_[block] = seed;
}

uint64_t StreamSubject::Forget(void* block) {
  const std::lock_guard lock(mutex_);
  return seeds_.extract(block).mapped();
}

absl::StatusOr<void*> StreamSubject::Allocate(size_t size, size_t alignment) {
  const std::shared_lock awake(awake_);
  const uint64_t seed = (++calls_ + size) * 0x9e3779b97f4a7c15 >> 40;
  const Lane& lane = LaneOf(seed);
  ABSL_ASSIGN_OR_RETURN(
      void* block,
      AllocateOn(lane, size, std::max(alignment, CudaPool::kGranule)));
  rig_->Fill(lane.handle, block, size, seed);
  Remember(block, seed);
  return block;
}

absl::Status StreamSubject::Free(void* block, size_t size) {
  const std::shared_lock awake(awake_);
  const uint64_t seed = Forget(block);
  const Lane& writer = LaneOf(seed);
  const Lane& reader = seed % 3 == 0 ? LaneOf(seed >> 8) : writer;
  if (&reader != &writer) rig_->Follow(reader.handle, writer.handle);
  rig_->Check(reader.handle, block, size, seed, /*late=*/seed % 4 == 0);
  if (&reader != &writer) ABSL_RETURN_IF_ERROR(Declare(reader, block));
  return FreeOn(writer, block);
}

absl::StatusOr<void*> StreamSubject::Resize(void* block, size_t old_size,
                                            size_t size, size_t alignment) {
  const std::shared_lock awake(awake_);
  const uint64_t seed = Forget(block);
  const Lane& lane = LaneOf(seed);
  ABSL_RETURN_IF_ERROR(Declare(lane, block));
  absl::StatusOr<void*> moved = pool_->Reallocate(block, size, alignment);
  if (moved.ok()) {
    rig_->Check(lane.handle, *moved, std::min(size, old_size), seed);
    rig_->Fill(lane.handle, *moved, size, seed);
  }
  Remember(moved.value_or(block), seed);
  return moved;
}

absl::Status StreamSubject::UseOnce(
    const Lane& lane, size_t size, const Lane& reader,
    const std::shared_ptr<CaptureMemory>& memory) {
  const absl::StatusOr<void*> block =
      memory != nullptr ? pool_->AllocateIn(memory, size, lane.handle)
                        : AllocateOn(lane, size);
  if (absl::IsResourceExhausted(block.status())) return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(block.status());
  const uint64_t seed = ++calls_;
  rig_->Fill(lane.handle, *block, size, seed);
  rig_->Follow(reader.handle, lane.handle);
  rig_->Check(reader.handle, *block, size, seed, /*late=*/true);
  ABSL_RETURN_IF_ERROR(Declare(reader, *block));
  return FreeOn(lane, *block);
}

absl::Status StreamSubject::UseShortLivedStream(Program& program) {
  Lane lane = {rig_->NewStream()};
  if (program.Below(2) == 0) {
    lane.registered = pool_->RegisterStream(lane.handle).value_or(nullptr);
  }
  ABSL_RETURN_IF_ERROR(UseOnce(lane, program.Size(kMaxSizeBits), lane));
  if (lane.registered != nullptr) {
    ABSL_RETURN_IF_ERROR(
        Retry([&] { return pool_->RetireStream(*lane.registered); }));
  }
  rig_->Destroy(lane.handle);
  return absl::OkStatus();
}

absl::Status StreamSubject::RunGraph(Program& program) {
  const std::array<Lane, 2> branches = {Lane{rig_->NewStream()},
                                        Lane{rig_->NewStream()}};
  CUstream origin = branches[0].handle;
  const auto memory = std::make_shared<CaptureMemory>();
  for (int eager = program.Below(4); eager > 0; --eager) {
    const Lane& writer = LaneOf(program.Below(lanes_.size()));
    const Lane& reader = LaneOf(program.Below(lanes_.size()));
    ABSL_RETURN_IF_ERROR(
        UseOnce(writer, program.Size(kMaxSizeBits), reader, memory));
  }
  ABSL_RETURN_IF_ERROR(
      Retry([&] { return pool_->BeginCapture(memory, origin); }));
  absl::Status status;
  CUgraphExec graph = rig_->Capture(origin, [&] {
    rig_->Follow(branches[1].handle, origin);
    for (int steps = program.Below(6); steps > 0; --steps) {
      const Lane& writer = branches[program.Below(2)];
      const Lane& reader = branches[program.Below(2)];
      status.Update(UseOnce(writer, program.Size(kMaxSizeBits), reader));
    }
    rig_->Follow(origin, branches[1].handle);
  });
  ABSL_RETURN_IF_ERROR(pool_->EndCapture(memory));
  for (int launches = 0; launches < 2; ++launches) {
    rig_->Launch(graph, origin);
    const Lane& eager = LaneOf(program.Below(lanes_.size()));
    status.Update(UseOnce(eager, program.Size(kMaxSizeBits), eager));
  }
  rig_->Destroy(graph);
  for (const Lane& branch : branches) rig_->Destroy(branch.handle);
  return status;
}

absl::Status StreamSubject::SleepAndWake() {
  const std::unique_lock alone(awake_);
  pool_->Sleep(CudaPool::Contents::kKeep).IgnoreError();
  // A wake needs hundreds of calls in a row to succeed.
  if (pool_->Wake().ok()) return absl::OkStatus();
  if (!pool_->asleep()) return absl::InternalError("a failed wake woke");
  return Rig::Sheltered([&] { return pool_->Wake(); });
}

absl::Status StreamSubject::UseThroughCccl(Program& program) {
  CcclResource resource(pool_);
  const size_t size = program.Size(kMaxSizeBits);
  const uint64_t seed = ++calls_;
  CUstream stream = LaneOf(seed).handle;
  void* block = nullptr;
  try {
    block = resource.allocate_async(size, CcclResource::kAlignment, stream);
  } catch (const CudaOutOfMemory&) {
    return absl::OkStatus();
  }
  rig_->Fill(stream, block, size, seed);
  rig_->Check(stream, block, size, seed, /*late=*/true);
  // The resource cannot report a free that fails.
  return Rig::Sheltered([&] {
    resource.deallocate_async(block, size, CcclResource::kAlignment, stream);
    return absl::OkStatus();
  });
}

absl::Status StreamSubject::Inspect() {
  pool_->ResetPeaks();
  const double share = pool_->FractionFree();
  const std::vector<CudaRange> ranges = pool_->Ranges();
  const auto overlap = [](Range a, Range b) { return a.end() > b.start; };
  if (share < 0 || share > 1 ||
      std::ranges::adjacent_find(ranges, overlap) != ranges.end()) {
    return absl::InternalError("the pool's account of itself is wrong");
  }
  return absl::OkStatus();
}

absl::Status StreamSubject::Disturb(Program& program) {
  const uint64_t choice = program.Below(40);
  if (choice == 0) return SleepAndWake();
  const std::shared_lock awake(awake_);
  if (choice < 10) return RunGraph(program);
  if (choice < 16) return UseShortLivedStream(program);
  if (choice < 20) {
    return UseOnce({CU_STREAM_PER_THREAD}, program.Size(kMaxSizeBits),
                   LaneOf(choice));
  }
  if (choice < 23) {
    pool_->Trim();
  } else if (choice < 27) {
    pool_->ReleaseIdle();
  } else if (choice < 29) {
    pool_->LargestAllocation();
  } else if (choice < 32) {
    pool_->CheckInvariants();
  } else if (choice < 35) {
    return UseThroughCccl(program);
  } else if (choice == 35) {
    return Inspect();
  } else if (choice == 36) {
    pool_->Synchronize().IgnoreError();
  } else if (choice == 37) {
    if (peer_ != nullptr) pool_->AddPeer(peer_).IgnoreError();
  } else if (choice == 38) {
    pool_->StartTrace();
  } else {
    pool_->StopTrace();
  }
  return absl::OkStatus();
}

absl::Status StreamSubject::CheckEmpty() {
  for (const Lane& lane : lanes_) {
    if (lane.registered != nullptr) {
      ABSL_RETURN_IF_ERROR(pool_->RetireStream(*lane.registered));
    }
    if (lane.handle != nullptr) rig_->Destroy(lane.handle);
  }
  pool_->Trim();
  pool_->CheckInvariants();
  if (pool_->Stats().live_blocks != 0 || budget_->used() != 0) {
    const PoolStats stats = pool_->Stats();
    return absl::InternalError(absl::StrFormat(
        "memory is still held: %d bytes live, %d cached, %d spare, %d charged",
        stats.live_bytes, stats.cached_bytes, stats.spare_bytes,
        budget_->used()));
  }
  pool_.reset();
  SimulatedDriver* simulator = rig_->simulator();
  if (simulator != nullptr && simulator->LiveObjects() != objects_before_) {
    return absl::InternalError("the driver's objects have leaked");
  }
  return rig_->Verdict();
}

}  // namespace tensorstow
