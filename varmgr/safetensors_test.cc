#include "tensorstow/varmgr/safetensors.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tensorstow/base/testing.h"

namespace tensorstow::varmgr {
namespace {

std::string Entry(std::string_view name, std::string_view dtype,
                  std::string_view shape, std::string_view offsets) {
  return absl::StrCat("\"", name, R"(":{"dtype":")", dtype, R"(","shape":[)",
                      shape, R"(],"data_offsets":[)", offsets, "]}");
}

TEST(Safetensors, RefusesBadHeadersByCause) {
  const std::string a = Entry("a", "F32", "2", "0,8");
  const std::vector<std::pair<std::string, std::string>> cases = {
      {Entry("a", "F32", "3", "0,12"), "cut short"},
      {Entry("a", "F32", "1", "0,4"), "the last 4 bytes"},
      {Entry("a", "F32", "1", "4,8"), "4 bytes before"},
      {a + "," + Entry("b", "F32", "1", "4,8"), "\"b\" overlaps tensor \"a\""},
      {a + "," + Entry("a", "F32", "0", "8,8"), "listed twice"},
      {Entry("a", "F16", "2", "0,8"), "F16[2] has 4 bytes"},
      {Entry("a", "F33", "2", "0,8"), "unknown dtype \"F33\""},
      {Entry("a", "F4", "17", "0,8"), "whole byte"},
      {Entry("a", "F32", "-2", "0,8"), "whole numbers"},
      {Entry("a", "F32", "2.0", "0,8"), "whole numbers"},
      {Entry("a", "F32", "[2]", "0,8"), "whole numbers"},
      {Entry("a", "F32", "2", "0,18446744073709551615"), "whole numbers"},
      {Entry("a", "F32", "4611686018427387906", "0,8"), "over the limit"},
      {Entry("a", "F32", "2", "8,0"), "in order"},
      {Entry("a", "F32", "2", "0"), "a start and an end"},
      {Entry("\xff", "F32", "2", "0,8"), "UTF-8"},
      {R"("a":{"dtype":"F32"})", "needs dtype, shape"},
      {R"("a":{"shape":[],"shape":[]})", "given twice"},
      {R"("a":[])", "not an object"},
      {R"("__metadata__":{"k":1})", "object of strings"},
      {R"("a":{"x":)" + std::string(100'000, '['), "nests deeper"},
      {a + ",", "not JSON"},
  };
  for (const auto& [members, cause] : cases) {
    EXPECT_THAT(ParseHeader("{" + members + "}", 8), FailsWith(cause));
  }
  EXPECT_THAT(ParseHeader("[]", 0), FailsWith("not a JSON object"));
  EXPECT_THAT(ParseHeader({"{}\0junk", 7}, 0), FailsWith("a zero byte"));
  EXPECT_THAT(ParseHeader("", 0), FailsWith("not JSON"));
}

TEST(Safetensors, AcceptsWhatTheFormatAllows) {
  EXPECT_OK(ParseHeader(R"( {"__metadata__":null}  )", 0));
  ASSERT_OK_AND_ASSIGN(
      const SafetensorsHeader header,
      ParseHeader(
          absl::StrCat("{", Entry("scalar", "F64", "", "1,9"), ",",
                       Entry("empty", "F32", "0,5", "1,1"), ",",
                       R"("b":{"extra":{"dtype":[1]},"data_offsets":[0,1],)",
                       R"("shape":[1],"dtype":"BOOL"}})"),
          9));
  EXPECT_THAT(
      header.tensors,
      testing::ElementsAre(TensorEntry{"b", {Dtype::kBool, {1}}, 0, 1},
                           TensorEntry{"empty", {Dtype::kF32, {0, 5}}, 1, 0},
                           TensorEntry{"scalar", {Dtype::kF64, {}}, 1, 8}));
}

TEST(Safetensors, KeepsShardsWithinTheFolder) {
  for (const char* shard : {"../a", "/a", "b/../../a", "", "a\\u0000b"}) {
    EXPECT_THAT(
        ParseIndex(absl::StrCat(R"({"weight_map":{"w":")", shard, "\"}}")),
        FailsWith("not in the index's folder"));
  }
  EXPECT_THAT(ParseIndex("{}"), FailsWith("no weight_map"));
  EXPECT_THAT(ParseIndex(R"({"weight_map":{"w":1}})"), FailsWith("file names"));
}

}  // namespace
}  // namespace tensorstow::varmgr
