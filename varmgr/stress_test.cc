// Sessions under the stress harness. A block is a variable. In between,
// sessions come and go, and save to and load from one folder at once.

#include "tensorstow/fuzz/stress.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/arena/cuda/simulator/simulated_driver.h"
#include "tensorstow/base/testing.h"
#include "tensorstow/varmgr/arena_memory.h"
#include "tensorstow/varmgr/checkpoint.h"
#include "tensorstow/varmgr/session_registry.h"
#include "tensorstow/varmgr/testing.h"

namespace tensorstow::varmgr {
namespace {

constexpr int kSessions = 3;
constexpr std::array<int64_t, 4> kRows = {0, 1, 40, 9000};

class SessionSubject final : public StressSubject {
 public:
  explicit SessionSubject(Faults& faults) {
    const auto remote =
        ArenaMemory::InRegion(region_.data(), region_.size()).value();
    SessionOptions defaults = {
        .memory = DefaultMemories(0, simulator_->driver(), remote)};
    EXPECT_OK(defaults.Set("device_bytes", "64MiB"));
    registry_.SetDefaults(defaults);
    std::filesystem::remove_all(folder_);
    // One file, which a later save turns into shards.
    Program first(0, 0);
    EXPECT_OK(Save(first, UINT64_MAX));
    simulator_->SetFaults([&faults](std::string_view symbol) {
      return symbol == "cuMemCreate" && faults.Next();
    });
  }
  ~SessionSubject() override { simulator_->SetFaults(nullptr); }

  absl::StatusOr<void*> Allocate(size_t size, size_t /*alignment*/) override {
    const int64_t serial = serial_++;
    ABSL_ASSIGN_OR_RETURN(const auto session,
                          registry_.GetOrCreate(serial % kSessions));
    const auto variable =
        session->Assign(absl::StrCat("block", serial),
                        {Dtype::kU8, {static_cast<int64_t>(size)}},
                        {serial % 5 ? MemoryKind::kHost : MemoryKind::kRemote});
    if (!variable.ok()) {
      return session->CheckOpen().ok()
                 ? variable.status()
                 : absl::ResourceExhaustedError("the session was removed");
    }
    const std::lock_guard lock(mutex_);
    held_[variable->data()] = {session, *variable};
    return variable->data();
  }
  absl::Status Free(void* block, size_t size) override {
    std::unique_lock lock(mutex_);
    const auto entry = held_.extract(block);
    lock.unlock();
    const auto& [session, variable] = entry.mapped();
    const auto found = session->Translate(variable.logical_address(), size);
    const absl::Status freed = session->Free(variable.name());
    if (!session->CheckOpen().ok()) return absl::OkStatus();
    return found.value_or(nullptr) == block
               ? freed
               : absl::InternalError("a logical address leads elsewhere");
  }
  absl::StatusOr<void*> Resize(void* block, size_t old_size, size_t size,
                               size_t alignment) override {
    ABSL_ASSIGN_OR_RETURN(void* moved, Allocate(size, alignment));
    std::memcpy(moved, block, std::min(size, old_size));
    ABSL_RETURN_IF_ERROR(Free(block, old_size));
    return moved;
  }
  absl::Status Disturb(Program& program) override {
    const uint64_t choice = program.Below(8);
    if (choice == 0) registry_.Remove(program.Below(kSessions)).IgnoreError();
    const absl::Status status =
        choice < 3 ? Save(program, program.Size(24)) : Load(program);
    return absl::IsResourceExhausted(status) ? absl::OkStatus() : status;
  }
  absl::Status CheckEmpty() override {
    for (const int64_t id : registry_.Ids()) {
      if (registry_.Find(id)->variable_budget()->used() != 0) {
        return absl::InternalError("a budget is still charged");
      }
    }
    const std::vector<std::string> broken = simulator_->TakeViolations();
    return broken.empty() ? absl::OkStatus() : absl::InternalError(broken[0]);
  }

 private:
  static MemoryKind Kind(Program& program) {
    return static_cast<MemoryKind>(program.Below(3));
  }

  // Gives the weight any kind of memory, and perhaps another form.
  static absl::Status Place(Session& session, int64_t rows, Program& program,
                            bool memory) {
    const std::string name = absl::StrCat("w", rows);
    ABSL_ASSIGN_OR_RETURN(Road road, Road::From({Dtype::kF32, {rows, 3}}));
    ABSL_RETURN_IF_ERROR(
        memory ? session.Assign(name, road.from(), {Kind(program)}).status()
               : session.Declare(name, road.from(), {Kind(program)}).status());
    if (program.Below(2) == 0) ABSL_RETURN_IF_ERROR(road.Cast(Dtype::kF16));
    return session.Convert(name, road).status();
  }

  // Runs `work` in a session of its own.
  absl::Status InNewSession(absl::FunctionRef<absl::Status(Session&)> work) {
    const int64_t id = kSessions + serial_++;
    SessionOptions options;
    ABSL_RETURN_IF_ERROR(options.Set("job_id", absl::StrCat(id)));
    ABSL_ASSIGN_OR_RETURN(const auto session, registry_.Create(id, options));
    absl::Status status = work(*session);
    ABSL_RETURN_IF_ERROR(registry_.Remove(id));
    return status;
  }

  // The metadata says where the weights' values start.
  absl::Status Save(Program& program, uint64_t max_shard_bytes) {
    return InNewSession([&](Session& session) -> absl::Status {
      const int start = program.Below(200);
      SaveOptions options = {.metadata = {{"start", absl::StrCat(start)}},
                             .max_shard_bytes = max_shard_bytes};
      if (program.Below(2) == 0) options.names.emplace();
      for (const int64_t rows : kRows) {
        ABSL_RETURN_IF_ERROR(Place(session, rows, program, /*memory=*/true));
        const std::string name = absl::StrCat("w", rows);
        Filled(session.Get(name), start);
        if (options.names) options.names->push_back(name);
      }
      return SaveCheckpoint(session, folder_, options).status();
    });
  }

  absl::Status Load(Program& program) {
    return InNewSession([&](Session& session) -> absl::Status {
      for (const int64_t rows : kRows) {
        if (program.Below(2) == 0) continue;
        ABSL_RETURN_IF_ERROR(Place(session, rows, program, program.Below(2)));
      }
      const LoadOptions options = {.kind = Kind(program),
                                   .overwrite_in_place = program.Below(2) == 0};
      ABSL_ASSIGN_OR_RETURN(const CheckpointInfo info,
                            LoadCheckpoint(session, folder_, options));
      for (const int64_t rows : kRows) {
        ABSL_ASSIGN_OR_RETURN(const Variable weight,
                              session.Get(absl::StrCat("w", rows)));
        if (ValuesOf(weight) !=
            Ramp(3 * rows, std::stoi(info.metadata.at("start")))) {
          return absl::DataLossError("a load mixed two saves");
        }
      }
      return InspectCheckpoint(folder_).status();
    });
  }

  const std::string folder_ = testing::TempDir() + "/stress/";
  const std::shared_ptr<SimulatedDriver> simulator_ = SimulatedDriver::Create();
  std::vector<std::byte> region_ = std::vector<std::byte>(1 << 20);
  SessionRegistry registry_;
  std::atomic<int64_t> serial_ = 0;
  std::mutex mutex_;
  std::map<void*, std::pair<std::shared_ptr<Session>, Variable>> held_;
};

TEST(Stress, SessionsKeepTheirVariablesAndCheckpointsWhole) {
  EXPECT_OK(Stress(
      [](Faults& faults) { return std::make_unique<SessionSubject>(faults); },
      {.steps = 400, .max_size_bits = 18, .max_alignment_bits = 6}));
}

}  // namespace
}  // namespace tensorstow::varmgr
