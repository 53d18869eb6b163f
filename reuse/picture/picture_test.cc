// What the page does in a browser is tested by browser_test.py.

#include "tensorstow/reuse/picture/picture.h"

#include "absl/strings/str_split.h"
#include "nlohmann/json.hpp"
#include "tensorstow/base/testing.h"

namespace tensorstow {
namespace {

nlohmann::json DataOf(const Problem& problem,
                      const std::vector<int64_t>& offsets) {
  const std::string page = *DrawHtml(problem, offsets, {.title = "</script>"});
  const std::vector<std::string> parts =
      absl::StrSplit(page, "application/json\">");
  return nlohmann::json::parse(parts.at(1).substr(0, parts.at(1).find('<')));
}

TEST(DrawHtml, NamesCannotEndTheData) {
  const std::string id = "</script><!--<script>@DATA@\"";
  const nlohmann::json data = DataOf({.buffers = {{.id = id}}}, {0});
  EXPECT_EQ(data["title"], "</script>");
  EXPECT_EQ(data["buffers"]["id"][0], id);
}

TEST(DrawHtml, TimesCountFromTheFirst) {
  const int64_t start = 1'800'000'000'000'000'001;
  const nlohmann::json data =
      DataOf({.buffers = {{.lower = start,
                           .upper = start + 5,
                           .size = 8,
                           .gaps = {{start + 1, start + 2}}}}},
             {0});
  EXPECT_EQ(data["origin"], "1800000000000000001");
  EXPECT_EQ(data["buffers"]["gaps"]["0"].dump(), "[[1,2,0,0]]");
  EXPECT_EQ(data["live"].dump(), R"({"bytes":[8,0,8,0],"time":[0,1,2,5]})");
}

TEST(DrawHtml, NeedsAnOffsetForEachBuffer) {
  EXPECT_THAT(DrawHtml({.buffers = {{}}}, {}, {}), FailsWith("one offset"));
}

}  // namespace
}  // namespace tensorstow
