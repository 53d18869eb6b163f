#include "tensorstow/tools/replay_command.h"

#include <string>

#include "CLI/Config.hpp"
#include "CLI/Formatter.hpp"
#include "gtest/gtest.h"
#include "nlohmann/json.hpp"
#include "tensorstow/base/file.h"
#include "tensorstow/base/testing.h"

namespace tensorstow {
namespace {

constexpr char kTwoBlocks[] =
    "id,lower,upper,size\na,0,2,4194304\nb,1,3,4194304\n";

struct Outcome {
  absl::StatusOr<Exit> exit;
  nlohmann::json json;
};

Outcome RunReplay(const std::string& csv, const std::string& flags) {
  const std::string path = testing::TempDir() + "/trace.csv";
  EXPECT_OK(WriteFile(path, csv));
  CLI::App app;
  const Command command = AddReplayCommand(app);
  app.parse("replay '" + path + "' --json " + flags);
  testing::internal::CaptureStdout();
  return {command.run(),
          nlohmann::json::parse(testing::internal::GetCapturedStdout(), nullptr,
                                /*allow_exceptions=*/false)};
}

TEST(ReplayCommandTest, ReportsWhatATraceNeeded) {
  const Outcome outcome = RunReplay(kTwoBlocks, "--check --budget 8MiB");
  EXPECT_EQ(outcome.exit.value(), Exit::kSuccess);
  EXPECT_EQ(outcome.json["peak_live_bytes"], 8 << 20);
  EXPECT_EQ(outcome.json["peak_reserved_bytes"], 8 << 20);
  EXPECT_EQ(outcome.json["moved_bytes"], 0);
  EXPECT_EQ(outcome.json["driver_calls"], 3);
  EXPECT_EQ(outcome.json["last_driver_call_event"], 1);
}

TEST(ReplayCommandTest, SaysWhenATraceCannotFit) {
  const Outcome outcome = RunReplay(kTwoBlocks, "--budget 7MiB");
  EXPECT_EQ(outcome.exit.value(), Exit::kRefused);
  EXPECT_EQ(outcome.json["proved"], true);
  EXPECT_EQ(outcome.json["refused_event"], 1);
}

TEST(ReplayCommandTest, NamesTheFileAndLineOfBadInput) {
  EXPECT_THAT(RunReplay("id,lower,upper,size\na,0,2,x\n", "").exit,
              FailsWith("trace.csv: line 2"));
  EXPECT_THAT(
      RunReplay("id,lower,upper,size\na,0,2,1000000000000000\n", "--touch")
          .exit,
      FailsWith("this machine has"));
}

}  // namespace
}  // namespace tensorstow
