#include "tensorstow/base/csv.h"

#include <random>

#include "absl/status/status_macros.h"
#include "tensorstow/base/testing.h"

namespace tensorstow {
namespace {

using Rows = std::vector<std::pair<std::string, int64_t>>;

absl::StatusOr<Rows> Read(std::string_view text) {
  ABSL_ASSIGN_OR_RETURN(CsvReader csv,
                        CsvReader::Open(text, {{"name", "id"}, {"size"}}));
  Rows rows;
  while (csv.Next()) {
    ABSL_ASSIGN_OR_RETURN(const int64_t size, csv.Integer(*csv.Find({"size"})));
    rows.emplace_back(csv.cells()[*csv.Find({"name", "id"})], size);
  }
  ABSL_RETURN_IF_ERROR(csv.status());
  return rows;
}

TEST(CsvReader, SavedFormsEqualTheCleanOne) {
  for (const char* text : {
           "name,size\na,1\nb,2048\n",
           "\xEF\xBB\xBFname,size\r\na,1\r\nb,2048",
           "name,size\ra,1\rb,2048\r",
           "name,size\na,1E+00\nb,2.048000e+03\n",
           "Size;ID\n1,0;a\n2048;b\n",
           "name\tsize\t\na\t1\t\nb\t2048\t\n",
           "name | size\n a | 1\n b | +2048\n",
           "\"My size, table\nname\n\nname,size\n\na,1\n,\n# note\nb,2048\n\n",
           "\"name\",\"size\"\n\"a\", \"1.00\"\nb,\"2,048\"\n",
           "name,size,note\na,1\nb,2048,\"x\ny\",,\n",
       }) {
    ASSERT_OK_AND_ASSIGN(const Rows rows, Read(text));
    EXPECT_EQ(rows, (Rows{{"a", 1}, {"b", 2048}})) << text;
  }
}

TEST(CsvReader, ErrorsNameTheLineAndTheCause) {
  for (const auto& [text, error] :
       std::vector<std::pair<std::string, std::string>>{
           {"", "expected a header with the columns name,size"},
           {"title\nname,bytes\n", "line 2: the column 'size' is missing"},
           {"a,1\nname,size\nb,2\n", "line 1: this looks like a row of data"},
           {"name,size,Size\n", "line 1: the column 'Size' appears twice"},
           {"name,id,size\n", "keep only one column, 'name' or 'id'"},
           {"name,size\n\"a\nb\",1\nc,x\n", "line 4: size 'x' is not a whole"},
           {"name,size\na,1.000\n", "line 2: size '1.000' is not a whole"},
           {"name;size\na;1,000\n", "size '1,000' is not a whole"},
           {"name,size\na,1.05E+06\n", "is not a whole"},
           {"name,size\na,9223372036854775808\n", "overflows 64 bits"},
           {"name,size\na\n", "line 2: size is empty"},
           {"name,size\na,1,2\n", "line 2: 3 cells, but the header has 2"},
           {"name,size\n\"a,1\n", "line 2: a quoted cell does not end"},
           {"name,size\n" + std::string(2000, ','), "over 1024 cells"},
           {std::string("n\0a\0", 4), "save it as UTF-8"},
       }) {
    EXPECT_THAT(Read(text), FailsWith(error));
  }
}

TEST(AppendCsvRow, FormulasStayText) {
  std::string text;
  AppendCsvRow(std::vector<std::string>{"=1+1", "-1", "@a,b"}, text);
  EXPECT_EQ(text, "'=1+1,-1,\"'@a,b\"\n");
}

TEST(AppendCsvRow, AnyTextReadsBack) {
  std::mt19937 random(1);
  const std::string_view alphabet = "a1,;\"'=-# \t\r\n";
  std::string text = "name,size\n";
  Rows rows;
  for (int row = 0; row < 5000; ++row) {
    std::string name(random() % 6, ' ');
    for (char& c : name) c = alphabet[random() % alphabet.size()];
    AppendCsvRow(std::vector{name, std::to_string(row)}, text);
    rows.emplace_back(name, row);
  }
  EXPECT_EQ(*Read(text), rows);
}

}  // namespace
}  // namespace tensorstow
