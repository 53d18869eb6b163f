#include "tensorstow/base/testing.h"
#include "tensorstow/tools/testing/command_fixture.h"

namespace tensorstow {
namespace {

using testing::HasSubstr;
using DoctorCommand = CommandTest;

TEST_F(DoctorCommand, WorksWithoutAGpu) {
  const Result result =
      Run("doctor --json", "ulimit -l 0; CUDA_VISIBLE_DEVICES=");
  EXPECT_EQ(result.exit_code, 0);
  const nlohmann::json json = result.json();
  EXPECT_GT(json["host"]["memory_bytes"], 0);
  EXPECT_EQ(json["host"]["locked_memory_limit_bytes"], 0);
  EXPECT_EQ(json["cuda"]["available"], false);
  EXPECT_THAT(json["cuda"]["reason"].dump(), HasSubstr("not available"));
}

TEST_F(DoctorCommand, DescribesEachDevice) {
  EXPECT_THAT(Run("doctor --backend simulated").out,
              HasSubstr("virtual memory in pages of 2,097,152 B"));
}

}  // namespace
}  // namespace tensorstow
