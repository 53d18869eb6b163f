#include "tensorstow/base/size.h"

#include <limits>

#include "tensorstow/base/testing.h"

namespace tensorstow {
namespace {

TEST(ParseSize, ReadsEveryForm) {
  EXPECT_EQ(*ParseSize("1048576"), 1048576);
  EXPECT_EQ(*ParseSize("512MiB"), 512 << 20);
  EXPECT_EQ(*ParseSize(" 512 mib "), 512 << 20);
  EXPECT_EQ(*ParseSize("1.5GB"), 1'500'000'000);
  EXPECT_EQ(*ParseSize("0.1KiB"), 102);
  EXPECT_EQ(*ParseSize("5 * 1024*1024*1024"), int64_t{5} << 30);
  EXPECT_EQ(*ParseSize("3*2KiB"), 6144);
  EXPECT_EQ(*ParseSize("010"), 10);
  EXPECT_EQ(*ParseSize("0"), 0);
  EXPECT_EQ(*ParseSize("9223372036854775807"),
            std::numeric_limits<int64_t>::max());
}

TEST(ParseSize, NamesTheCause) {
  for (const char* text : {"", "2**3", "*2", "2*", "-1", "1.2.3", "MiB", "."}) {
    EXPECT_THAT(ParseSize(text), FailsWith("expected a form")) << text;
  }
  EXPECT_THAT(ParseSize("1.5"), FailsWith("needs a unit"));
  EXPECT_THAT(ParseSize("4G"), FailsWith("could mean GB or GiB"));
  EXPECT_THAT(ParseSize("4 pages"), FailsWith("not a unit"));
  EXPECT_THAT(ParseSize("1073741824*17179869184"), FailsWith("more than"));
  EXPECT_THAT(ParseSize("8192PiB"), FailsWith("more than"));
}

TEST(FormatSize, GivesExactAndRoundedBytes) {
  EXPECT_EQ(FormatSize(512), "512 B");
  EXPECT_EQ(FormatSize(3 << 19), "1,572,864 B (1.50 MiB)");
  EXPECT_EQ(FormatCount(-123456), "-123,456");
}

TEST(CheckedArithmetic, ReportsOverflow) {
  EXPECT_EQ(CheckedAdd(SIZE_MAX - 1, 1), SIZE_MAX);
  EXPECT_EQ(CheckedAdd(SIZE_MAX, 1), std::nullopt);
  EXPECT_EQ(CheckedMultiply(int64_t{1} << 32, 1 << 30), int64_t{1} << 62);
  EXPECT_EQ(CheckedMultiply(int64_t{1} << 33, 1 << 30), std::nullopt);
}

}  // namespace
}  // namespace tensorstow
