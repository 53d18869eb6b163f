#include <string>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "tensorstow/tools/testing/command_fixture.h"

namespace tensorstow {
namespace {

using testing::HasSubstr;
using GraphInput = CommandTest;

std::string TwoKernels(std::string_view memories, std::string_view after = "") {
  return absl::StrCat(R"({"version": 1, "memories": [)", memories, R"(],
    "tensors": [{"name": "a", "size": 128}, {"name": "b", "size": 64}],
    "kernels": [{"name": "p", "outputs": ["a"], "after": [)",
                      after, R"(]},
                {"name": "q", "stream": 1, "inputs": ["a"], "outputs": ["b"]}]})");
}

TEST_F(GraphInput, PlansAndVerifies) {
  Write("g.json",
        TwoKernels(R"({"name": "fast", "capacity": 64}, {"name": "slow"})"));
  const nlohmann::json report =
      Run("plan g.json --output p.json --json").json();
  EXPECT_EQ(report["arena_bytes"], 192);
  EXPECT_EQ(report["chunks"].size(), 2);
  EXPECT_EQ(Run("verify g.json p.json").exit_code, 0);
  EXPECT_EQ(Run("verify g.json p.json --capacity 100").exit_code, 1);
  Write("other.json", TwoKernels(R"({"name": "main"})"));
  EXPECT_THAT(Run("verify other.json p.json").out, HasSubstr("another graph"));
}

TEST_F(GraphInput, VerifiesATableOfSeveralMemories) {
  Write("g.json",
        TwoKernels(R"({"name": "fast", "capacity": 64}, {"name": "slow"})"));
  ASSERT_EQ(Run("plan g.json --output p.csv").exit_code, 0);
  EXPECT_EQ(Run("verify g.json p.csv --json").json()["arena_bytes"], 192);
  EXPECT_EQ(Run("verify g.json p.csv --capacity 100").exit_code, 1);
  Write("cut.csv", "id,lower,upper,size\na,0,2,128\n");
  const Result cut = Run("verify g.json cut.csv");
  EXPECT_EQ(cut.exit_code, 2);
  EXPECT_THAT(cut.err, HasSubstr("cut.csv: line 2"));
}

TEST_F(GraphInput, KeepsTheOutputUnlessThereIsAPlanThatFits) {
  const std::string graph = TwoKernels(R"({"name": "main"})");
  Write("g.json", graph);
  Write("cut.json", graph.substr(0, graph.size() / 2));
  Write("cycle.json", TwoKernels(R"({"name": "main"})", R"("q")"));
  Write("dangling.json", TwoKernels(R"({"name": "main"})", R"("nobody")"));
  Write("p.json", "old");
  for (const char* name : {"cut.json", "cycle.json", "dangling.json"}) {
    const Result result = Run(absl::StrCat("plan --output p.json ", name));
    EXPECT_EQ(result.exit_code, 2);
    EXPECT_THAT(result.err, HasSubstr(name));
  }
  EXPECT_EQ(Run("plan g.json --capacity 100 --output p.json").exit_code, 1);
  EXPECT_EQ(Read("p.json"), "old");
}

TEST_F(GraphInput, ProvesThatATensorExceedsTheChunkCap) {
  Write("g.json", TwoKernels(R"({"name": "main", "max_chunk": 100})"));
  const Result result = Run("plan g.json --json");
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_EQ(result.json()["proved"], true);
}

TEST_F(GraphInput, NamesTheKernelsOfACycle) {
  Write("g.json", TwoKernels(R"({"name": "main"})", R"("q")"));
  const Result result = Run("plan g.json");
  EXPECT_EQ(result.exit_code, 2);
  EXPECT_THAT(result.err,
              HasSubstr("g.json: there is a cycle: 'p' waits for 'q'"));
}

}  // namespace
}  // namespace tensorstow
