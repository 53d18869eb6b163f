#include "tensorstow/reuse/plan_file.h"

#include "tensorstow/base/testing.h"

namespace tensorstow {
namespace {

Problem TwoBuffers() {
  return {.buffers = {{.id = "a", .size = 4}, {.id = "\"b\"", .size = 2}}};
}

constexpr std::string_view kVersion1 =
    R"({"version": 1, "arena_bytes": 6, "order": [], "tensors": [
{"name": "a", "space": "arena", "size": 4, "offset": 2},
{"name": "\"b\"", "space": "arena", "size": 2, "offset": 0}
]}
)";

TEST(PlanJson, WritesAndReadsVersion1) {
  const Plan plan = {.offsets = {2, 0}, .arena_bytes = 6};
  EXPECT_EQ(*FormatPlanJson(TwoBuffers(), plan), kVersion1);
  EXPECT_EQ(*ParsePlanJson(TwoBuffers(), kVersion1), plan);
}

TEST(PlanJson, RefusesMalformedFiles) {
  const auto parse = [](std::string_view text) {
    return ParsePlanJson(TwoBuffers(), text);
  };
  EXPECT_THAT(parse(kVersion1.substr(0, 70)), FailsWith("line 2"));
  EXPECT_THAT(parse(R"({"version": 2})"), FailsWith("'version' is 2"));
  EXPECT_THAT(parse(R"({"version": 1})"), FailsWith("'arena_bytes'"));
  EXPECT_THAT(parse(R"({"version": 1, "arena_bytes": 1.5})"),
              FailsWith("whole number"));
  EXPECT_THAT(parse(R"({"version": 1, "arena_bytes": 4,
                        "tensors": [{"name": "a", "size": 4}]})"),
              FailsWith("tensors[0] ('a'): 'offset' is missing"));
  EXPECT_FALSE(parse(std::string(100'000, '[')).ok());
}

TEST(PlanJson, RefusesAnIdThatItWouldChange) {
  EXPECT_THAT(FormatPlanJson({.buffers = {{.id = "\xE9"}}}, {{0}}),
              FailsWith("not UTF-8"));
}

TEST(PlanCsv, MatchesRowsInAnyOrder) {
  EXPECT_EQ(*ParsePlanCsv(TwoBuffers(), "id,offset\n\"\"\"b\"\"\",7\na,0\n"),
            (Plan{{0, 7}, 9}));
}

TEST(PlanCsv, APlanForOtherBuffersIsInvalidAndNotMalformed) {
  for (const auto& [rows, error] :
       std::vector<std::pair<std::string, std::string>>{
           {"a,4,0\n", "'\"b\"' has no offset"},
           {"a,4,0\na,4,0\n", "'a' is not in the input, or comes twice"},
           {"a,3,0\n", "'a' has size 3, but 4 in the input"},
       }) {
    const auto plan = ParsePlanCsv(TwoBuffers(), "id,size,offset\n" + rows);
    EXPECT_THAT(plan, FailsWith(error));
    EXPECT_TRUE(absl::IsFailedPrecondition(plan.status()));
  }
  EXPECT_TRUE(absl::IsInvalidArgument(
      ParsePlanCsv(TwoBuffers(), "id,offset\nc,0\na,x\n").status()));
}

}  // namespace
}  // namespace tensorstow
