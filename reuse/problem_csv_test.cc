#include "tensorstow/reuse/problem_csv.h"

#include <vector>

#include "tensorstow/base/testing.h"
#include "tensorstow/reuse/testing/problems.h"

namespace tensorstow {
namespace {

TEST(ParseProblemCsv, ReadsEveryColumn) {
  ASSERT_OK_AND_ASSIGN(
      const Problem problem,
      ParseProblemCsv("id,lower,upper,size,alignment,hint,gaps,offset\n"
                      "a,0,9,8,2,-1,3-5@2:6 1-2,\n"
                      "b,-4,4,3,,5,-3--1,7\n"));
  EXPECT_EQ(problem,
            (Problem{.buffers = {{"a", 0, 9, 8, 2, {{1, 2}, {3, 5, 2, 6}}},
                                 {"b", -4, 4, 3, 1, {{-3, -1}}, 7, 5}}}));
}

TEST(ParseProblemCsv, EndMakesLifetimesAndGapsInclusive) {
  for (const std::string header : {"buffer,start", "buffer_id,begin"}) {
    EXPECT_EQ(*ParseProblemCsv(header + ",end,size,gaps\na,0,4,8,2-2\n"),
              (Problem{.buffers = {{"a", 0, 5, 8, 1, {{2, 3}}}}}));
  }
}

TEST(ParseProblemCsv, CombinesAlignments) {
  ASSERT_OK_AND_ASSIGN(
      const Problem problem,
      ParseProblemCsv("id,lower,upper,size,alignment\na,0,1,1,6\nb,0,1,1,\n",
                      4));
  EXPECT_EQ(problem.buffers[0].alignment, 12);
  EXPECT_EQ(problem.buffers[1].alignment, 4);
}

TEST(ParseProblemCsv, ErrorsNameTheLineAndTheCause) {
  EXPECT_THAT(ParseProblemCsv("id,lower,upper,size,align\n"),
              FailsWith("line 1: the column 'align' would be ignored"));
  EXPECT_THAT(ParseProblemCsv("id,lower,size\n"),
              FailsWith("line 1: the column 'upper' or 'end' is missing"));
  for (const auto& [row, error] :
       std::vector<std::pair<std::string, std::string>>{
           {"a,0,1,1", "duplicate id 'a', first used on line 2"},
           {",0,1,1", "the id is empty"},
           {"b,5,4,1", "the lifetime of 'b' is backwards"},
           {"b,0,1,-1", "size -1 is negative"},
           {"b,0,1,9223372036854775807", "sizes overflow at 'b'"},
           {"b,0,1,1,0", "the alignment of 'b' is not positive"},
           {"b,0,1,1,4,6", "the offset 6 of 'b' is not a multiple"},
           {"b,0,1,1,1,-1", "the offset of 'b' is negative"},
           {"b,0,9,1,,,2", "the gap '2' is not of the form"},
           {"b,0,9,1,,,2-1", "the gap [2, 1) of 'b' is backwards"},
           {"b,0,9,1,,,8-10", "the gap [8, 10) of 'b' lies outside"},
           {"b,0,9,1,,,1-4 3-5", "the gap [3, 5) of 'b' starts before"},
           {"b,0,9,1,,,1-4@0:2", "the gap [1, 4) of 'b' has a window"},
       }) {
    EXPECT_THAT(
        ParseProblemCsv("id,lower,upper,size,alignment,offset,gaps\na,0,1,1\n" +
                        row),
        FailsWith("line 3: " + error));
  }
}

TEST(ParseProblemCsv, ASpreadsheetsTotalIsNotABuffer) {
  const std::string table = "id,lower,upper,size\na,0,2,3\nb,1,3,4\n";
  EXPECT_THAT(ParseProblemCsv(table + "Total,1,5,7"),
              FailsWith("line 4: 'Total' looks like the sum"));
  EXPECT_OK(ParseProblemCsv(table + "total,1,5,4"));
}

TEST(FormatProblemCsv, ReadsBackTheSame) {
  const Draw draw = SeededDraw(1);
  for (int round = 0; round < 500; ++round) {
    Problem problem = RandomIntervals(draw, {});
    AddConstraints(draw, problem);
    EXPECT_EQ(ParseProblemCsv(FormatProblemCsv(problem))->buffers,
              problem.buffers);
  }
}

TEST(AddOffsetsToCsv, KeepsTheInputsColumnsInACleanTable) {
  const std::vector<int64_t> offsets = {0, 8};
  EXPECT_EQ(
      *AddOffsetsToCsv(
          "Title\nID;Start;End;Size;Op\na;0;1;8,0;Conv, 3x3\n=b;1;2;4\n",
          offsets),
      "id,start,end,size,Op,offset\na,0,1,8,\"Conv, 3x3\",0\n'=b,1,2,4,,8\n");
  EXPECT_EQ(*AddOffsetsToCsv(
                "offset,id,lower,upper,size\n,a,0,1,8\n8,b,0,1,4\n", offsets),
            "offset,id,lower,upper,size\n0,a,0,1,8\n8,b,0,1,4\n");
  EXPECT_THAT(AddOffsetsToCsv("id,lower,upper,size\na,0,1,8\n", offsets),
              FailsWith("one offset for each row"));
}

}  // namespace
}  // namespace tensorstow
