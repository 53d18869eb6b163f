#include "absl/strings/str_cat.h"
#include "tensorstow/base/testing.h"
#include "tensorstow/reuse/problem_csv.h"
#include "tensorstow/reuse/testing/problems.h"
#include "tensorstow/tools/testing/command_fixture.h"

namespace tensorstow {
namespace {

using testing::HasSubstr;
using testing::Not;

class PlanCommand : public CommandTest {
 protected:
  PlanCommand() {
    Write("in.csv", "id,lower,upper,size\na,0,2,100\nb,1,3,80\nc,2,4,60\n");
    Write("hard.csv", FormatProblemCsv(WithoutHints(
                          RandomTiling(SeededDraw(1), 600, 64, 1024))));
  }
};

TEST_F(PlanCommand, PrintsATableOrJson) {
  const Result table = Run("plan in.csv");
  EXPECT_EQ(table.exit_code, 0);
  EXPECT_THAT(table.out, HasSubstr("180 B, optimal"));
  EXPECT_EQ(table.err, "");
  const nlohmann::json json = Run("plan in.csv --json").json();
  EXPECT_EQ(json["arena_bytes"], 180);
  EXPECT_EQ(json["lower_bound_bytes"], 180);
  EXPECT_EQ(json["optimal"], true);
  EXPECT_TRUE(json["seconds"].is_number());
}

TEST_F(PlanCommand, TakesMiniMallocsFlags) {
  EXPECT_EQ(Run("plan --input=in.csv --output=out.csv --capacity=180 "
                "--timeout=10s --validate")
                .exit_code,
            0);
  EXPECT_THAT(Read("out.csv"),
              testing::StartsWith("id,lower,upper,size,offset\na,0,2,100,"));
  EXPECT_EQ(Run("plan --input in.csv --timeout inf --validate=false").exit_code,
            0);
}

TEST_F(PlanCommand, VerifyAcceptsBothOutputFormats) {
  for (const std::string plan : {"out.csv", "out.json"}) {
    ASSERT_EQ(Run("plan in.csv --alignment 64 --output " + plan).exit_code, 0);
    const Result result =
        Run("verify in.csv " + plan + " --alignment 64 --json");
    EXPECT_EQ(result.exit_code, 0);
    EXPECT_EQ(result.json(),
              (nlohmann::json{{"valid", true}, {"arena_bytes", 208}}));
    EXPECT_EQ(Run("verify in.csv " + plan + " --capacity 207").exit_code, 1);
  }
}

TEST_F(PlanCommand, VerifyTellsAnInvalidPlanFromAMalformedOne) {
  Write("plan.csv", "id,offset\na,0\nb,99\nc,0\n");
  const Result invalid = Run("verify in.csv plan.csv");
  EXPECT_EQ(invalid.exit_code, 1);
  EXPECT_THAT(invalid.out,
              HasSubstr("'a' and 'b' both use the bytes [99, 100) at time 1"));
  const Result malformed = Run("verify in.csv in.csv");
  EXPECT_EQ(malformed.exit_code, 2);
  EXPECT_THAT(malformed.err,
              HasSubstr("in.csv: line 1: the column 'offset' is missing"));
}

TEST_F(PlanCommand, NamesTheMomentThatExceedsTheCapacity) {
  Write("out.csv", "old");
  const Result result = Run("plan in.csv --capacity 179 --output out.csv");
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(result.out, HasSubstr("proved: 180 B are live at time 1"));
  EXPECT_EQ(Read("out.csv"), "old");
  EXPECT_EQ(Run("plan in.csv --capacity 179 --json").json()["peak"]["buffers"],
            (nlohmann::json{"a", "b"}));
}

TEST_F(PlanCommand, ClaimsNothingThatItHasNotProved) {
  const Result result = Run("plan hard.csv --capacity 1KiB --time-limit 0");
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(result.out, HasSubstr("the search ran out"));
  EXPECT_THAT(result.out, HasSubstr("% above the bound"));
  EXPECT_THAT(result.out, Not(HasSubstr("does not fit")));
  EXPECT_THAT(result.out, Not(HasSubstr("optimal")));
}

TEST_F(PlanCommand, CtrlCWritesTheBestPlanSoFar) {
  // The shell's open of the pipe returns once the command is reading its input.
  const Result result = Run(
      "plan pipe --time-limit inf --output out.csv --json",
      R"(mkfifo pipe && sh -c '(exec >pipe; cat hard.csv; kill -INT $$) & exec "$@"' -)");
  EXPECT_EQ(result.exit_code, 0);
  EXPECT_EQ(result.json()["interrupted"], true);
  EXPECT_EQ(Run("verify hard.csv out.csv").exit_code, 0);
}

TEST_F(PlanCommand, BadInputExitsWith2AndKeepsTheOutput) {
  Write("out.csv", "old");
  Write("backwards.csv", "id,lower,upper,size\n\x1b,5,4,1\n");
  for (const auto& [arguments, error] :
       std::vector<std::pair<std::string, std::string>>{
           {"backwards.csv",
            "backwards.csv: line 2: the lifetime of '\\x1b' is backwards"},
           {"absent.csv", "absent.csv: No such file"},
           {"out.csv", "the output would overwrite the input"},
           {"in.csv --capacity 4G", "could mean GB or GiB"},
           {"in.csv --time-limit soon", "'soon' is not a time"},
           {"in.csv --alignment 0", "--alignment must be at least 1"},
           {"in.csv --dim batch", "is not NAME=N"},
           {"in.csv --threads -1", "--threads"},
           {"in.csv --html ./out.csv", "name the same file"},
           {"in.csv --fast", "--fast"},
           {"", "required"},
       }) {
    const Result result = Run("plan --output out.csv " + arguments);
    EXPECT_EQ(result.exit_code, 2) << arguments;
    EXPECT_THAT(result.err, HasSubstr(error));
    EXPECT_EQ(Read("out.csv"), "old");
  }
}

TEST_F(PlanCommand, RefusesAModelsFlagsForOtherInputs) {
  Write("in.json", R"({"version": 1, "tensors": [], "kernels": []})");
  for (const std::string input : {"in.csv", "in.json"}) {
    ASSERT_EQ(Run("plan --output out.json " + input).exit_code, 0);
    for (const std::string flag :
         {"--dim n=1", "--dim 'x=int8[1]'", "--dim '*=max'", "--keep-order",
          "--no-in-place"}) {
      const Result result = Run(absl::StrCat("plan ", input, " ", flag));
      EXPECT_EQ(result.exit_code, 2) << input << " " << flag;
      EXPECT_THAT(result.err, HasSubstr(absl::StrCat(
                                  input, ": ", flag.substr(0, flag.find(' ')),
                                  " applies only to an ONNX model")));
    }
    EXPECT_EQ(Run("verify --dim n=1 " + input + " out.json").exit_code, 2);
  }
}

TEST_F(PlanCommand, NamesTheLinesOfFixedOffsetsThatClash) {
  Write("fixed.csv",
        "# A comment\nid,lower,upper,size,offset\nfree,0,9,4,\n"
        "high,1,2,4,3\n\n\"two\nlines\",0,9,4,64\nlow,0,2,4,0\n");
  const Result result = Run("plan fixed.csv");
  EXPECT_EQ(result.exit_code, 2);
  EXPECT_THAT(result.err,
              HasSubstr("fixed.csv: lines 8 and 4: fixed offsets contradict "
                        "each other: 'low' and 'high' both use"));
}

TEST_F(PlanCommand, ReportsAnUnwritableOutputBeforeItSearches) {
  const Result result =
      Run("plan hard.csv --time-limit inf --output absent/out.csv");
  EXPECT_EQ(result.exit_code, 2);
  EXPECT_THAT(result.err, HasSubstr("absent/out.csv: No such file"));
}

}  // namespace
}  // namespace tensorstow
