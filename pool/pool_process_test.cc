// What pools do to the process: forks, page faults and ASan's reports.

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <memory>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "tensorstow/arena/poison.h"
#include "tensorstow/base/testing.h"
#include "tensorstow/pool/pool.h"
#include "tensorstow/pool/scalable_pool.h"
#include "tensorstow/pool/stress_subject.h"

namespace tensorstow {
namespace {

constexpr uint64_t kMiB = 1 << 20;

TEST(PoolProcessTest, AChildUsesThePoolWhileTheParentsThreadsWereInIt) {
  Pool pool;
  auto* inherited = static_cast<char*>(*pool.Allocate(100));
  *inherited = 42;
  std::vector<std::jthread> threads(2);
  for (auto& thread : threads) {
    thread = std::jthread([&](const std::stop_token& stop) {
      for (size_t i = 0; !stop.stop_requested(); ++i) {
        EXPECT_OK(pool.Free(*pool.Allocate(64 << (i % 15))));
      }
    });
  }
  while (pool.Stats().allocations < 1000) std::this_thread::yield();
  for (int i = 0; i < 10; ++i) {
    const pid_t child = fork();
    if (child == 0) {
      bool good = *inherited == 42 && pool.Free(inherited).ok();
      std::memset(*pool.Allocate(5 * kMiB), 1, 5 * kMiB);
      pool.CheckInvariants();
      good &= pool.Stats().cached_bytes < 1024;
      std::_Exit(good ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0);
  }
}

// A child finds the pool sound, whatever the other threads were doing.
class ForkingSubject final : public ResourceSubject {
 public:
  explicit ForkingSubject(const std::shared_ptr<Pool>& pool)
      : ResourceSubject(pool), forked_(*pool) {}

  absl::Status Disturb(Program& program) override {
    if (program.Below(8) != 0) return ResourceSubject::Disturb(program);
    const pid_t child = fork();
    if (child == 0) {
      forked_.CheckInvariants();
      std::_Exit(forked_.Free(*forked_.Allocate(program.Size(22))).ok() ? 0
                                                                        : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    return status == 0 ? absl::OkStatus()
                       : absl::InternalError("a child failed");
  }

 private:
  Pool& forked_;
};

TEST(PoolProcessTest, SurvivesStressWithForks) {
  EXPECT_OK(Stress(
      [](Faults&) {
        return std::make_unique<ForkingSubject>(std::make_shared<Pool>());
      },
      {.rounds = 2, .max_size_bits = 20}));
}

TEST(PoolProcessTest, RepeatingStepsTakeNoPageFaults) {
  if (kPoisoning) GTEST_SKIP() << "ASan's own memory faults";
  Pool pool;
  const auto faults_in_step = [&] {
    rusage before = {};
    rusage after = {};
    getrusage(RUSAGE_THREAD, &before);
    void* previous = nullptr;
    for (const size_t size :
         {3 * kMiB, kMiB / 8, 9 * kMiB, 5 * kMiB, 12 * kMiB}) {
      void* block = std::memset(*pool.Allocate(size), 1, size);
      EXPECT_OK(pool.Free(std::exchange(previous, block)));
    }
    EXPECT_OK(pool.Free(previous));
    getrusage(RUSAGE_THREAD, &after);
    return after.ru_minflt - before.ru_minflt;
  };
  for (int step = 0; step < 3; ++step) faults_in_step();
  EXPECT_EQ(faults_in_step(), 0);
}

TEST(PoolProcessTest, AsanCatchesOverflowAndUseAfterFree) {
  if (!kPoisoning) GTEST_SKIP() << "needs ASan";
  const std::shared_ptr<Resource> pools[] = {std::make_shared<Pool>(),
                                             *ScalablePool::Create()};
  for (const auto& pool : pools) {
    for (const size_t size : {size_t{128}, kMiB}) {
      auto* block = static_cast<volatile char*>(*pool->Allocate(size));
      ASSERT_OK(pool->Allocate(size));
      block[size - 1] = 1;
      EXPECT_DEATH(block[size] = 1, "use-after-poison");
      ASSERT_OK(pool->Free(const_cast<char*>(block)));
      EXPECT_DEATH(block[8] = 1, "use-after-poison");
    }
  }
}

}  // namespace
}  // namespace tensorstow
