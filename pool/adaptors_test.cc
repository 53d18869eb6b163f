#include <list>
#include <map>
#include <memory_resource>
#include <numeric>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tensorstow/arena/fake_backing.h"
#include "tensorstow/base/testing.h"
#include "tensorstow/pool/allocator.h"
#include "tensorstow/pool/memory_resource.h"
#include "tensorstow/pool/owned.h"
#include "tensorstow/pool/pool.h"
#include "tensorstow/pool/scalable_pool.h"
#include "tensorstow/pool/system_pool.h"

namespace tensorstow {
namespace {

using Ints = std::vector<int, Allocator<int>>;

std::shared_ptr<Pool> SmallPool() {
  return std::make_shared<Pool>(PoolOptions{std::make_shared<Budget>(1 << 20)});
}

struct alignas(4096) Page {
  char byte;
};

TEST(AllocatorTest, FollowsItsContainerAndKeepsItsPoolAlive) {
  Ints source(1000, 7, Allocator<int>(SmallPool()));
  Ints copy{Allocator<int>(SystemPool::Shared())};
  EXPECT_EQ(copy.get_allocator(), Allocator<char>(SystemPool::Shared()));
  EXPECT_NE(copy.get_allocator(), source.get_allocator());
  copy = source;
  EXPECT_EQ(copy.get_allocator(), source.get_allocator());
  const Ints moved = std::move(source);
  EXPECT_EQ(moved, copy);
  source.assign(3, 1);
  EXPECT_EQ(*std::allocate_shared<int>(source.get_allocator(), 3), 3);
}

TEST(AllocatorTest, AlignsAndThrowsWithTheCause) {
  Allocator<Page> allocator(SmallPool());
  EXPECT_EQ(ToAddress(allocator.allocate(1)) % alignof(Page), 0);
  EXPECT_THROW(allocator.allocate(SIZE_MAX / 4096 + 2),
               std::bad_array_new_length);
  EXPECT_THAT(
      [&] { allocator.allocate(1000); },
      testing::ThrowsMessage<std::bad_alloc>(testing::HasSubstr("budget")));
}

TEST(ScalablePoolTest, ServesPmrContainersUnderItsBudgetAndGivesMemoryBack) {
  const auto budget = std::make_shared<Budget>(32 << 20);
  ASSERT_OK_AND_ASSIGN(const auto pool, ScalablePool::Create({budget}));
  MemoryResource resource(pool);
  EXPECT_EQ(resource, MemoryResource(pool));
  std::pmr::list<std::array<char, 200>> list(&resource);
  EXPECT_THROW(list.resize(200'000), std::bad_alloc);
  list.resize(80'000);
  list.clear();
  EXPECT_EQ(pool->Stats().live_bytes, 0);
  ASSERT_OK_AND_ASSIGN(void* large, pool->Allocate(24 << 20));
  EXPECT_OK(pool->Free(large));
  pool->Trim();
  EXPECT_LE(budget->used(), 8 << 20);
}

TEST(ScalablePoolTest, RefusesDeviceMemory) {
  EXPECT_THAT(
      ScalablePool::Create({.backing = std::make_unique<FakeBacking>(4096)}),
      FailsWith("host can touch"));
}

struct Fussy {
  explicit Fussy(std::vector<int>* events) : log(events), id(events->size()) {
    if (id == 3) throw 3;
    log->push_back(id);
  }
  ~Fussy() { log->push_back(id); }
  std::vector<int>* log;
  int id;
};

TEST(MakeUniqueTest, AThrowUnwindsInReverseAndFrees) {
  const auto pool = SmallPool();
  std::vector<int> log;
  EXPECT_THROW(MakeUnique<Fussy[]>(pool, 5, &log).IgnoreError(), int);
  EXPECT_THAT(log, testing::ElementsAre(0, 1, 2, 2, 1, 0));
  EXPECT_EQ(pool->Stats().live_blocks, 0);
}

TEST(MakeUniqueTest, ArgumentsReachEveryElement) {
  const auto pool = SmallPool();
  const auto strings =
      MakeUnique<std::string[]>(pool, 3, std::string(100, 'x'));
  EXPECT_EQ((*strings)[2], std::string(100, 'x'));
  EXPECT_EQ((*MakeUnique<int[]>(pool, 9, 7))[8], 7);
  EXPECT_EQ(***MakeUnique<std::unique_ptr<int>>(pool, std::make_unique<int>(4)),
            4);
  EXPECT_EQ(ToAddress(MakeUnique<const Page>(pool)->get()) % alignof(Page), 0);
  EXPECT_THAT(MakeUnique<int[]>(pool, SIZE_MAX / 2), FailsWith("overflow"));
  EXPECT_THAT(MakeUnique<int>(nullptr), FailsWith("null"));
}

TEST(BufferTest, ItsSizeIsRightAfterFailureMoveAndReset) {
  OwnedBuffer<int> buffer(SmallPool());
  ASSERT_OK(buffer.Allocate(10, 7));
  EXPECT_THAT(buffer.Allocate(1 << 20), FailsWith("out of memory"));
  OwnedBuffer<int> moved = std::move(buffer);
  EXPECT_EQ(moved.size_bytes(), 40);
  EXPECT_EQ(std::accumulate(moved.begin(), moved.end(), 0), 70);
  EXPECT_THROW(moved.at(10), std::out_of_range);
  // NOLINTNEXTLINE(bugprone-use-after-move): its state is specified.
  EXPECT_EQ(buffer.size(), 0);
  EXPECT_OK(buffer.Allocate(0));
  moved.Reset();
  EXPECT_EQ(moved.size(), 0);
}

TEST(BufferTest, FiveGibibytesAreNotTruncated) {
  if (kPoisoning) GTEST_SKIP() << "ASan would write 640 MiB of shadow";
  constexpr size_t kSize = size_t{5} << 30;
  OwnedBuffer<char> buffer(std::make_shared<Pool>());
  if (absl::IsResourceExhausted(buffer.Allocate(kSize)))
    GTEST_SKIP() << "a small machine";
  buffer[kSize / 2] = buffer[kSize - 1] = 1;
  EXPECT_EQ(buffer.size(), kSize);
}

}  // namespace
}  // namespace tensorstow
