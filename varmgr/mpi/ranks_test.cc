// Every rank runs every test. A rank that stops early would leave the others
// waiting, so a failure ends the job.

#include "tensorstow/varmgr/mpi/ranks.h"

#include <unistd.h>

#include <cstdint>
#include <iostream>
#include <numeric>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tensorstow/arena/cuda/simulator/simulated_driver.h"
#include "tensorstow/base/testing.h"
#include "tensorstow/varmgr/arena_memory.h"
#include "tensorstow/varmgr/checkpoint.h"
#include "tensorstow/varmgr/mpi/broadcast.h"
#include "tensorstow/varmgr/mpi/remote_window.h"

namespace tensorstow {
namespace {

using Floats = std::vector<float>;

Floats Ramp(size_t count, float first) {
  Floats values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

void Put(Session& session, const std::string& name, const Extents& shape,
         float first, MemoryKind kind = MemoryKind::kHost) {
  const Variable variable =
      session.Assign(name, {Dtype::kF32, shape}, {kind}).value();
  const Floats values = Ramp(variable.size() / sizeof(float), first);
  ASSERT_OK(variable.Write(std::as_bytes(std::span(values))));
}

Floats ValueOf(const Session& session, const std::string& name) {
  const Variable variable = session.Get(name).value();
  Floats values(variable.original_size() / sizeof(float));
  EXPECT_OK(variable.Read(std::as_writable_bytes(std::span(values))));
  return values;
}

class MpiTest : public testing::Test {
 protected:
  std::shared_ptr<Ranks> ranks = Ranks::Join().value();
  const int rank = ranks->rank();
  const int last = ranks->size() - 1;
  Session session{
      {.memory = DefaultMemories(0, SimulatedDriver::Create()->driver())}};
};

TEST_F(MpiTest, OneRankLoadsAndAllGetTheValues) {
  const std::string path =
      absl::StrCat(testing::TempDir(), "/", getpid(), ".safetensors");
  if (rank == 0) {
    Session source;
    Put(source, "long", {4'500'000}, 1);
    Put(source, "scalar", {}, 7);
    Put(source, "empty", {0, 3}, 0);
    ASSERT_OK(SaveCheckpoint(source, path));
  }
  const MemoryKind kind =
      rank == last ? MemoryKind::kDevice : MemoryKind::kHost;
  ASSERT_OK(LoadAndBroadcast(*ranks, session, path, {.kind = kind}));
  EXPECT_TRUE(ValueOf(session, "long") == Ramp(4'500'000, 1));
  EXPECT_EQ(ValueOf(session, "scalar"), Floats{7});
  EXPECT_EQ(session.Find("empty").descriptor().shape, Extents({0, 3}));
  EXPECT_EQ(session.Find("long").kind(), kind);
}

TEST_F(MpiTest, RandomVariablesArriveWhateverFormEachRankKeeps) {
  std::mt19937 shared(1);
  std::mt19937 own(rank);
  std::vector<Extents> shapes;
  for (int i = 0; i < 40; ++i) {
    const int64_t rows = shared() % (i % 10 == 0 ? 2000 : 20);
    const Extents& shape = shapes.emplace_back(Extents{rows, 101});
    const std::string name = absl::StrCat(i);
    if (rank != last && own() % 3 == 0) continue;
    Put(session, name, shape, rank == last ? i : -1,
        static_cast<MemoryKind>(own() % 3));
    if (own() % 2 == 0) continue;
    Road road = Road::From({Dtype::kF32, shape}).value();
    ASSERT_OK(road.Transpose(Extents{1, 0}));
    ASSERT_OK(session.Convert(name, road));
  }
  ASSERT_OK(BroadcastVariables(*ranks, session, {.root = last}));
  for (int i = 0; i < shapes.size(); ++i) {
    EXPECT_TRUE(ValueOf(session, absl::StrCat(i)) ==
                Ramp(shapes[i][0] * 101, i))
        << i;
  }
}

TEST_F(MpiTest, RanksThatDisagreeAllFailAndKeepTheirValues) {
  Put(session, "a", {2}, rank);
  Put(session, "b", {rank == last ? 3 : 2}, rank);
  if (rank == 0) Put(session, "added", {1}, 0);
  EXPECT_THAT(BroadcastVariables(*ranks, session),
              FailsWith(absl::StrCat("rank ", last, ": \"b\" is F32[3] here")));
  EXPECT_EQ(ValueOf(session, "a"), Ramp(2, rank));
  EXPECT_EQ(session.List().size(), rank == 0 ? 3 : 2);

  const std::vector<std::string> names = {rank == last ? "b" : "a"};
  EXPECT_THAT(BroadcastVariables(*ranks, session, {.names = names}),
              FailsWith("names other variables"));
  EXPECT_THAT(BroadcastVariables(*ranks, session, {.root = rank}),
              FailsWith("but rank 0 to broadcast all variables from rank 0"));
  EXPECT_THAT(rank == 0 ? RemoteWindow::Create(ranks, 64).status()
                        : BroadcastVariables(*ranks, session),
              FailsWith("but rank 0 to create a window"));

  ASSERT_OK(BroadcastVariables(*ranks, session,
                               {.names = std::vector<std::string>{"a"}}));
  EXPECT_EQ(ValueOf(session, "a"), Ramp(2, 0));
}

TEST_F(MpiTest, OneRanksFailureIsEveryRanks) {
  EXPECT_THAT(LoadAndBroadcast(*ranks, session, "absent.safetensors"),
              FailsWith("rank 0: absent.safetensors"));
  Session tight({.variable_budget = rank == last ? 1024 : 1 << 20});
  if (rank == 0) Put(tight, "w", {1000}, 0);
  EXPECT_TRUE(absl::IsResourceExhausted(BroadcastVariables(*ranks, tight)));
  EXPECT_EQ(tight.variable_budget()->used() != 0, rank == 0);
  EXPECT_THAT(RemoteWindow::Create(ranks, 4096, tight.variable_budget()),
              FailsWith("over the budget"));
  EXPECT_EQ(tight.variable_budget()->used() != 0, rank == 0);
}

TEST_F(MpiTest, PeersReadPublishedVariables) {
  const auto budget = std::make_shared<Budget>();
  ASSERT_OK_AND_ASSIGN(auto window,
                       RemoteWindow::Create(ranks, 1 << 20, budget));
  Session remote({.memory = window->Memories(DefaultMemories())});
  Put(remote, absl::StrCat("own", rank), {1 + 100 * rank}, 0,
      MemoryKind::kRemote);
  Put(remote, "table", {1000}, 1000 * rank, MemoryKind::kRemote);
  Put(remote, "private", {1}, 0);
  ASSERT_OK(window->Publish(remote));
  // What is published keeps its bytes.
  ASSERT_OK(remote.Free("table"));
  Put(remote, "next", {1000}, -5000, MemoryKind::kRemote);

  Floats rows(10);
  const auto bytes = std::as_writable_bytes(std::span(rows));
  for (int peer = 0; peer <= last; ++peer) {
    ASSERT_OK(window->Read(peer, "table", 990 * sizeof(float), bytes));
    EXPECT_EQ(rows, Ramp(10, 1000 * peer + 990));
  }
  EXPECT_EQ(window->Describe(last, absl::StrCat("own", last))->shape,
            Extents{1 + 100 * last});
  EXPECT_THAT(window->Read(0, "table", 3961, bytes), FailsWith("pass the end"));
  EXPECT_THAT(window->Read(0, "private", 0, {}), FailsWith("not published"));
  EXPECT_THAT(window->Read(last + 1, "table", 0, {}),
              FailsWith("not published"));

  Put(remote, "odd", {rank == last ? 2 : 1}, 0, MemoryKind::kRemote);
  EXPECT_THAT(window->Publish(remote), FailsWith("\"odd\" is F32[2] here"));
  Variable kept = rank == last ? remote.Find("odd") : Variable();
  remote.Close();
  EXPECT_THAT(window->Close(), FailsWith("still hold 64 B"));
  kept = {};
  EXPECT_EQ(budget->used(), 1 << 20);
  ASSERT_OK(window->Close());
  EXPECT_EQ(budget->used(), 0);
  Session late({.memory = window->Memories(DefaultMemories())});
  EXPECT_THAT(late.Assign("w", {}, {MemoryKind::kRemote}), FailsWith("closed"));
}

class AbortOnFailure : public testing::EmptyTestEventListener {
  void OnTestPartResult(const testing::TestPartResult& result) override {
    if (!result.failed()) return;
    std::cerr << result;
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
};

}  // namespace
}  // namespace tensorstow

int main(int argc, char** argv) {
  const bool early = tensorstow::Ranks::Join().ok();
  int threads = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threads);
  testing::InitGoogleTest(&argc, argv);
  testing::UnitTest::GetInstance()->listeners().Append(
      new tensorstow::AbortOnFailure);
  const int failed = RUN_ALL_TESTS();
  MPI_Finalize();
  return early ? 1 : failed;
}
