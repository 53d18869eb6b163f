#include "tensorstow/base/testing.h"
#include "tensorstow/tools/testing/command_fixture.h"

namespace tensorstow {
namespace {

using testing::HasSubstr;

class ReplayCommand : public CommandTest {
 protected:
  ReplayCommand() {
    Write("in.csv", "id,lower,upper,size\na,0,2,4194304\nb,1,3,4194304\n");
  }
};

TEST_F(ReplayCommand, ReportsWhatATraceNeeded) {
  const Result result = Run("replay in.csv --json --check --budget 8MiB");
  EXPECT_EQ(result.exit_code, 0);
  const nlohmann::json json = result.json();
  EXPECT_EQ(json["peak_live_bytes"], 8 << 20);
  EXPECT_EQ(json["peak_reserved_bytes"], 8 << 20);
  EXPECT_EQ(json["moved_bytes"], 0);
  EXPECT_EQ(json["driver_calls"], 3);
  EXPECT_EQ(json["last_driver_call_event"], 1);
}

TEST_F(ReplayCommand, SaysWhenATraceCannotFit) {
  const Result result = Run("replay in.csv --budget 7MiB");
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(result.out, HasSubstr("proved: the live peak is over"));
  EXPECT_THAT(result.out, HasSubstr("asked for 4,194,304 B"));
}

TEST_F(ReplayCommand, DrawsWhatWasServedBeforeARefusal) {
  EXPECT_EQ(Run("replay in.csv --budget 7MiB --html out.html").exit_code, 1);
  EXPECT_THAT(Read("out.html"), HasSubstr(R"("id":["a"])"));
  EXPECT_EQ(Run("replay in.csv --html in.csv").exit_code, 2);
}

TEST_F(ReplayCommand, NamesTheCauseOfBadInput) {
  Write("bad.csv", "id,lower,upper,size\na,0,2,x\n");
  EXPECT_THAT(Run("replay bad.csv").err, HasSubstr("bad.csv: line 2"));
  Write("huge.csv", "id,lower,upper,size\na,0,2,1000000000000000\n");
  EXPECT_THAT(Run("replay huge.csv --touch").err, HasSubstr("machine has"));
  EXPECT_EQ(Run("replay in.csv --backend tape").exit_code, 2);
}

}  // namespace
}  // namespace tensorstow
