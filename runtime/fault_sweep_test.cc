// Fails each call to the driver, and each to the operating system, in turn,
// through a whole load, run, save and shutdown.

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <iterator>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "tensorstow/arena/cuda/driver.h"
#include "tensorstow/arena/cuda/simulator/simulated_driver.h"
#include "tensorstow/base/testing.h"
#include "tensorstow/fuzz/system_faults.h"
#include "tensorstow/reuse/graph/builder.h"
#include "tensorstow/runtime/runtime.h"
#include "tensorstow/varmgr/checkpoint.h"

namespace tensorstow {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMiB = 1 << 20;
constexpr char kOld = 1;
constexpr char kNew = 2;

// So one failed call must have lost nothing.
auto Twice(const auto& step) {
  auto result = step();
  return result.ok() ? std::move(result) : step();
}

int64_t FilesIn(const fs::path& folder) {
  return std::distance(fs::directory_iterator(folder), {});
}

absl::Status Write(const Variable& variable, char value) {
  const std::string bytes(variable.size(), value);
  return variable.Write(std::as_bytes(std::span(bytes)));
}

// The value that every byte of both variables has.
absl::StatusOr<char> ValueOf(const Session& session) {
  std::set<char> values;
  for (const char* name : {"v", "w"}) {
    ABSL_ASSIGN_OR_RETURN(const Variable variable, session.Get(name));
    std::string bytes(variable.size(), 0);
    ABSL_RETURN_IF_ERROR(
        variable.Read(std::as_writable_bytes(std::span(bytes))));
    values.insert(bytes[0]);
    if (!bytes.starts_with(std::string_view(bytes).substr(1))) values.insert(0);
  }
  if (values.size() == 1) return *values.begin();
  return absl::DataLossError("the weights are not whole");
}

// The save goes over the loaded checkpoint, which has two shards.
class FaultSweep : public testing::Test {
 protected:
  void MakeCheckpoint(int64_t weight_bytes, uint64_t next_shard_bytes) {
    shard_bytes_ = next_shard_bytes;
    fs::remove_all(original_);
    Session session;
    ASSERT_OK(Write(*session.Assign("v", {Dtype::kU8, {weight_bytes}}), kOld));
    ASSERT_OK(Write(*session.Assign("w", {Dtype::kU8, {64}}), kOld));
    ASSERT_OK(SaveCheckpoint(session, original_, {.max_shard_bytes = 1}));
  }
  void RestoreCheckpoint() {
    fs::remove_all(folder_);
    fs::copy(original_, folder_,
             fs::copy_options::create_hard_links | fs::copy_options::recursive);
  }
  absl::StatusOr<char> SavedValue() {
    const SystemFaults::Pause pause;
    Session session;
    ABSL_RETURN_IF_ERROR(LoadCheckpoint(session, folder_).status());
    return ValueOf(session);
  }

  void Live(RuntimeOptions options, int device_id) {
    std::shared_ptr<Budget> budget;
    {
      Runtime runtime(std::move(options));
      ASSERT_OK_AND_ASSIGN(const auto device,
                           Twice([&] { return runtime.GetDevice(device_id); }));
      budget = device->shared_budget();
      ASSERT_NO_FATAL_FAILURE(LoadRunAndSave(runtime, *device));
      ASSERT_OK(Twice([&] { return runtime.Shutdown(); }));
    }
    EXPECT_EQ(budget->used(), 0);
  }

  const std::string original_ = testing::TempDir() + "/original/";
  const std::string folder_ = testing::TempDir() + "/model";
  uint64_t shard_bytes_ = 0;

 private:
  void LoadRunAndSave(Runtime& runtime, Device& device) {
    ASSERT_OK_AND_ASSIGN(const auto session, Twice([&] {
                           return runtime.CreateSession(
                               0, {.device_id = device.id()});
                         }));
    // The second load replaces values.
    for (int load = 0; load < 2; ++load) {
      ASSERT_OK(Twice([&] {
        return LoadCheckpoint(*session, folder_, {MemoryKind::kDevice});
      }));
    }
    ASSERT_NO_FATAL_FAILURE(Run(runtime, session));
    ASSERT_NO_FATAL_FAILURE(Churn(device));
    ASSERT_EQ(Twice([&] { return ValueOf(*session); }),
              absl::StatusOr<char>(kOld));

    for (const Variable& variable : session->List()) {
      ASSERT_OK(Twice([&] { return Write(variable, kNew); }));
    }
    ASSERT_OK(Twice([&] {
      auto saved =
          SaveCheckpoint(*session, folder_, {.max_shard_bytes = shard_bytes_});
      if (!saved.ok()) EXPECT_OK(SavedValue());
      return saved;
    }));
    EXPECT_EQ(SavedValue(), absl::StatusOr<char>(kNew));
  }

  static void Run(Runtime& runtime, const std::shared_ptr<Session>& session) {
    GraphBuilder builder;
    builder.AddKernel("kernel", {builder.Constant("w", 64)})
        .Output("result", 3 * kMiB);
    const KernelGraph graph = builder.graph();
    ASSERT_OK_AND_ASSIGN(const auto loaded, Twice([&] {
                           return runtime.LoadGraph(session, {&graph});
                         }));
    for (int step = 0; step < 2; ++step) {
      ASSERT_OK(Twice([&] { return loaded->StartRun().status(); }));
    }
  }

  // The last block needs the pages of the first to be moved.
  static void Churn(Device& device) {
    for (const PoolKind kind :
         {PoolKind::kDevice, PoolKind::kRemote, PoolKind::kObjects}) {
      ASSERT_OK_AND_ASSIGN(const auto pool,
                           Twice([&] { return device.GetPool(kind); }));
      std::vector<void*> blocks;
      for (const int64_t size : {8 * kMiB, int64_t{100}, kMiB, 12 * kMiB}) {
        ASSERT_OK_AND_ASSIGN(blocks.emplace_back(),
                             Twice([&] { return pool->Allocate(size); }));
        if (size == kMiB) ASSERT_OK(pool->Free(std::exchange(blocks[0], {})));
      }
      for (void* block : blocks) ASSERT_OK(pool->Free(block));
      pool->Trim();
    }
  }
};

TEST_F(FaultSweep, AnyOneDriverCallMayFailWithNothingLeakedOrLost) {
  MakeCheckpoint(64, 1);
  for (uint64_t nth = 1, calls = 1; nth <= calls && !HasFailure(); ++nth) {
    SCOPED_TRACE(nth);
    RestoreCheckpoint();
    const auto simulator = SimulatedDriver::Create();
    simulator->FailCall(nth);
    Live({.driver = simulator->driver()}, 0);
    EXPECT_THAT(simulator->TakeViolations(), testing::IsEmpty());
    EXPECT_EQ(simulator->LiveObjects(), 0);
    calls = std::max(calls, simulator->Calls());
  }
}

TEST_F(FaultSweep, ADriverThatLacksAnyOneFunctionIsRefusedByName) {
#define TS_NAME(member, symbol, version) #symbol,
  for (const std::string name : {TS_CUDA_FUNCTIONS(TS_NAME)}) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe)
    setenv("STUB_DRIVER_LACKS", name.c_str(), 1);
    const auto driver = LoadCudaDriver("arena/cuda/stub_driver.so");
    EXPECT_THAT(driver, FailsWith("lacks " + name));
    EXPECT_TRUE(absl::IsUnavailable(driver.status()));
  }
#undef TS_NAME
}

TEST_F(FaultSweep, AnyOneSystemCallMayFailWithNothingLeakedOrLost) {
  std::set<std::string_view> failed;
  // The large weight is read by several threads, and the small save is one
  // shard.
  for (const auto& [weight, shard] : {std::pair{8 * kMiB, 1}, {64, 1024}}) {
    MakeCheckpoint(weight, shard);
    // The libraries take what they keep for the life of the process.
    RestoreCheckpoint();
    Live({}, kHostDevice);
    const int64_t saved_files = FilesIn(folder_);
    const int64_t open_files = FilesIn("/proc/self/fd");

    for (uint64_t nth = 1, calls = 1; nth <= calls; ++nth) {
      SCOPED_TRACE(nth);
      RestoreCheckpoint();
      SystemFaults::FailCall(nth);
      Live({}, kHostDevice);
      const auto [count, call, mapped_bytes] = SystemFaults::Stop();
      SCOPED_TRACE(call);
      EXPECT_EQ(FilesIn("/proc/self/fd"), open_files);
      // What the system refuses to take back stays. So do the earlier shards,
      // when the new index may not be on the disk.
      if (call != "munmap") EXPECT_EQ(mapped_bytes, 0);
      if (call != "unlink" && call != "fsync")
        EXPECT_EQ(FilesIn(folder_), saved_files);
      failed.insert(call);
      calls = std::max(calls, count);
    }
  }
  EXPECT_THAT(failed,
              testing::IsSupersetOf({"mmap", "mprotect", "mremap", "madvise",
                                     "open", "stat", "lstat", "fstat", "preadv",
                                     "pwrite", "fdatasync", "fsync", "rename",
                                     "unlink", "pthread_create"}));
}

}  // namespace
}  // namespace tensorstow
