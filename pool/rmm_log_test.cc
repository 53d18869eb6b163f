#include "tensorstow/pool/rmm_log.h"

#include <string>

#include "tensorstow/base/testing.h"
#include "tensorstow/pool/trace.h"

namespace tensorstow {
namespace {

using testing::ElementsAre;

std::string Log(const char* rows) {
  return std::string("Thread,Time,Action,Pointer,Size,Stream\n") + rows;
}

TEST(RmmLogTest, PairsEachAllocationWithItsFree) {
  const std::string log =
      Log("7,10:00:00.000001,free,0x900,8,0x0\n"
          "7,10:00:00.000002,allocate,0x100,64,0x0\n"
          "7,10:00:00.000003,allocate failure,(nil),99,0x0\n"
          "7,10:00:00.000004,allocate,(nil),0,0x0\n"
          "8,10:00:00.000005,free,0x100,64,0x5a\n"
          "8,10:00:00.000006,allocate,0x100,32,0x5a\n");
  EXPECT_TRUE(IsRmmLog(log));
  EXPECT_THAT(*ParseRmmLog(log),
              ElementsAre(TraceBlock{1, 4, 64, 256, 0, 0, {1}},
                          TraceBlock{5, 6, 32, 256, 1, 1}));
}

TEST(RmmLogTest, NamesTheLineOfABadRow) {
  EXPECT_FALSE(IsRmmLog("id,lower,upper,size,thread,stream\n"));
  EXPECT_THAT(ParseRmmLog(Log("1,t,grow,0x1,1,0\n")), FailsWith("line 2"));
  EXPECT_THAT(ParseRmmLog(Log("1,t,allocate,0x1,-1,0\n")),
              FailsWith("negative"));
  EXPECT_THAT(ParseRmmLog(Log("1,t,allocate,0x1,1,0\n1,t,allocate,0x1,1,0\n")),
              FailsWith("allocated again"));
}

TEST(TraceTest, StreamsHaveAnyNamesAndSurviveARoundTrip) {
  ASSERT_OK_AND_ASSIGN(const Trace trace,
                       ParseTrace("id,lower,upper,size,stream,used_on\n"
                                  "a,0,2,8,compute,copy net compute\n"
                                  "b,1,2,8,net,\n"));
  EXPECT_THAT(trace, ElementsAre(TraceBlock{0, 2, 8, 64, 0, 0, {1, 2}},
                                 TraceBlock{1, 2, 8, 64, 0, 2}));
  EXPECT_EQ(*ParseTrace(FormatTrace(trace)), trace);
}

}  // namespace
}  // namespace tensorstow
