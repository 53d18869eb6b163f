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

TEST_F(ReplayCommand, TellsWhetherATraceWouldFitAGpu) {
  Write("big.csv",
        "id,lower,upper,size,stream,used_on\n"
        "a,0,1,4294967296,copy,compute\nb,1,2,4294967296,compute,\n");
  const nlohmann::json json =
      Run("replay big.csv --backend simulated --json").json();
  EXPECT_EQ(json["peak_reserved_bytes"], uint64_t{4} << 30);
  // A create and a map for each page, and one call for their access.
  EXPECT_EQ(json["driver_calls"], 2 * 2048 + 1);
  EXPECT_EQ(json["last_driver_call_event"], 0);
  EXPECT_EQ(Run("replay big.csv --backend simulated --budget 3GiB").exit_code,
            1);
  EXPECT_THAT(Run("replay in.csv --backend simulated --check").err,
              HasSubstr("need --backend host"));
}

TEST_F(ReplayCommand, ALivePeakOverTheDevicesMemoryIsAProof) {
  Write("huge.csv", "id,lower,upper,size\na,0,2,2000000000000\n");
  const Result result = Run("replay huge.csv --backend simulated");
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(result.out, HasSubstr("the live peak is over the device's"));
}

TEST_F(ReplayCommand, SaysWhenThereIsNoGpu) {
  const Result result =
      Run("replay in.csv --backend cuda", "CUDA_VISIBLE_DEVICES=");
  EXPECT_EQ(result.exit_code, 2);
  EXPECT_THAT(result.err, HasSubstr("CUDA is not available"));
}

TEST_F(ReplayCommand, ReadsTheLogOfRmm) {
  Write("rmm.csv",
        "Thread,Time,Action,Pointer,Size,Stream\n"
        "7,10:00:00.1,allocate,0x100,1000,0x0\n");
  const Result result =
      Run("replay rmm.csv --backend simulated --json --html page.html");
  EXPECT_EQ(result.json()["peak_live_bytes"], 1000);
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
