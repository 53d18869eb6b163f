// Ranks with random variables make random collective calls, and now and then
// disagree. They all get one status, and a failure changes no value.

#include "tensorstow/fuzz/stress.h"

#include <unistd.h>

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tensorstow/arena/cuda/simulator/simulated_driver.h"
#include "tensorstow/base/testing.h"
#include "tensorstow/fuzz/program.h"
#include "tensorstow/varmgr/arena_memory.h"
#include "tensorstow/varmgr/checkpoint.h"
#include "tensorstow/varmgr/mpi/broadcast.h"
#include "tensorstow/varmgr/mpi/remote_window.h"

namespace tensorstow {
namespace {

constexpr int kNames = 4;

// Each variable's bytes in the original form.
std::map<std::string, std::string> ValuesOf(const Session& session) {
  std::map<std::string, std::string> values;
  for (const Variable& variable : session.List()) {
    std::string& bytes = values[std::string(variable.name())];
    bytes.resize(variable.original_size());
    EXPECT_OK(variable.Read(std::as_writable_bytes(std::span(bytes))));
  }
  return values;
}

class Round {
 public:
  Round(std::shared_ptr<Ranks> ranks, uint64_t seed)
      : ranks_(std::move(ranks)),
        shared_(seed, 20),
        own_(~seed * ranks_->size() + ranks_->rank(), 0),
        window_(RemoteWindow::Create(ranks_, 1 << 20).value()),
        session_({.variable_budget = own_.Below(8) ? 64 << 20 : 1 << 12,
                  .memory = window_->Memories(DefaultMemories(
                      0, SimulatedDriver::Create()->driver()))}) {}

  void Run() {
    while (shared_.Next()) {
      Change();
      const int peer = shared_.Below(ranks_->size());
      shared_.Below(3) == 0 ? Publish(peer) : Broadcast(peer);
    }
    session_.Close();
    EXPECT_OK(window_->Close());
  }

 private:
  // Frees a variable, and perhaps makes it again with new values.
  void Change() {
    const int index = own_.Below(kNames);
    const std::string name = absl::StrCat(index);
    session_.Free(name).IgnoreError();
    const int64_t rows = index * index * index * 500 + (own_.Below(24) == 0);
    Road road = Road::From({Dtype::kU8, {rows, 3}}).value();
    const auto kind = static_cast<MemoryKind>(own_.Below(kMemoryKinds));
    if (own_.Below(4) == 0) return;
    const auto variable = session_.Assign(name, road.from(), {kind});
    if (!variable.ok()) return;
    std::vector<std::byte> bytes(variable->size());
    for (std::byte& byte : bytes)
      byte = static_cast<std::byte>(own_.Below(256));
    ASSERT_OK(variable->Write(bytes));
    ASSERT_OK(road.Transpose(Extents{1, 0}));
    if (kind != MemoryKind::kRemote && own_.Below(3) == 0) {
      session_.Convert(name, road).IgnoreError();
    }
  }

  bool Agreed(const absl::Status& status) {
    EXPECT_THAT(ranks_->Gather(status.ToString()).value(),
                testing::Each(status.ToString()));
    return status.ok();
  }

  void Broadcast(int root) {
    BroadcastOptions options = {
        .root = own_.Below(64) == 0 ? ranks_->rank() : root,
        .kind = static_cast<MemoryKind>(own_.Below(3))};
    if (shared_.Below(3) == 0) {
      options.names = {{absl::StrCat(shared_.Below(kNames))}};
    }
    const bool from_file = shared_.Below(8) == 0;
    const std::string path =
        absl::StrCat(testing::TempDir(), "/", getpid(), ".safetensors");
    if (from_file) ASSERT_OK(SaveCheckpoint(session_, path));
    auto expected = ValuesOf(session_);
    if (Agreed(from_file ? LoadAndBroadcast(*ranks_, session_, path, options)
                         : BroadcastVariables(*ranks_, session_, options))) {
      for (int index = 0; index < kNames; ++index) {
        const std::string name = absl::StrCat(index);
        const std::string mine =
            expected.contains(name) ? "+" + expected[name] : "";
        const std::string sent = *ranks_->BroadcastText(mine, options.root);
        if (sent.empty() || (options.names && name != options.names->at(0))) {
          continue;
        }
        expected[name] = sent.substr(1);
      }
    }
    EXPECT_TRUE(ValuesOf(session_) == expected);
  }

  void Publish(int peer) {
    if (!Agreed(window_->Publish(session_))) return;
    for (int index = 0; index < kNames; ++index) {
      const std::string name = absl::StrCat(index);
      const Variable variable = session_.Find(name);
      const bool remote = variable && variable.kind() == MemoryKind::kRemote;
      const std::string held = *ranks_->BroadcastText(
          remote ? "+" + ValuesOf(session_)[name] : "", peer);
      ASSERT_EQ(window_->Describe(peer, name).ok(), !held.empty());
      if (held.empty()) continue;
      std::string read(own_.Below(held.size()), 0);
      ASSERT_OK(window_->Read(peer, name, held.size() - 1 - read.size(),
                              std::as_writable_bytes(std::span(read))));
      EXPECT_TRUE(held.ends_with(read));
    }
    // No rank writes while another reads.
    Agreed(absl::OkStatus());
  }

  const std::shared_ptr<Ranks> ranks_;
  Program shared_, own_;
  const std::unique_ptr<RemoteWindow> window_;
  Session session_;
};

TEST(Stress, RanksAgreeOnEveryCall) {
  const std::shared_ptr<Ranks> ranks = Ranks::Join().value();
  // Rank 0 says each round's seed, and then nothing, to end.
  const auto follow = [&](const std::string& text) {
    const std::string seed = ranks->BroadcastText(text, 0).value();
    SCOPED_TRACE("seed " + seed);
    if (!seed.empty()) Round(ranks, std::stoull(seed)).Run();
    return !seed.empty();
  };
  if (ranks->rank() == 0) {
    EXPECT_OK(StressRounds(3, [&](uint64_t seed) {
      follow(absl::StrCat(seed));
      return absl::OkStatus();
    }));
  }
  while (follow("")) {
  }
}

}  // namespace
}  // namespace tensorstow
