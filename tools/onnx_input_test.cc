#include <regex>
#include <string>

#include "tensorstow/base/file.h"
#include "tensorstow/base/testing.h"
#include "tensorstow/tools/testing/command_fixture.h"

namespace tensorstow {
namespace {

using testing::HasSubstr;

class OnnxInput : public CommandTest {
 protected:
  OnnxInput() {
    Write("m.onnx", ReadFile("reuse/onnx/testdata/mobilenet_v2.onnx").value());
  }
};

TEST_F(OnnxInput, SaysHowMuchMemoryAModelNeeds) {
  const nlohmann::json report =
      Run("plan m.onnx --dim batch=1 --output p.json --json").json();
  EXPECT_EQ(report["arena_bytes"], 6'021'120);
  EXPECT_EQ(report["input_bytes"], 3 * 224 * 224 * 4);
  EXPECT_EQ(report["output_bytes"], 4000);
  EXPECT_EQ(report["total_bytes"], 6'021'120 + 13'951'544 + 602'112 + 4000);
  EXPECT_EQ(report["peak_tensors"].size(), 2);
  EXPECT_EQ(Run("verify m.onnx p.json --dim batch=1").exit_code, 0);
  EXPECT_EQ(Run("verify m.onnx p.json --dim batch=2").exit_code, 1);
}

TEST_F(OnnxInput, AsksNothingOfKernelsWhenToldNotTo) {
  const nlohmann::json report =
      Run("plan m.onnx --dim batch=1 --no-in-place --keep-order --json").json();
  EXPECT_EQ(report["arena_bytes"], 9'633'792);
  EXPECT_EQ(report["in_place"], 0);
  EXPECT_EQ(report["reordered"], false);
}

TEST_F(OnnxInput, RefusesAnUnboundDimensionAndKeepsTheOutput) {
  Write("p.json", "old");
  const Result result = Run("plan m.onnx --output p.json");
  EXPECT_EQ(result.exit_code, 2);
  EXPECT_THAT(result.err, HasSubstr("m.onnx: the dimension 'batch'"));
  EXPECT_EQ(Read("p.json"), "old");
}

TEST_F(OnnxInput, RefusesACutFileAndKeepsTheOutput) {
  const std::string model = Read("m.onnx");
  Write("p.json", "old");
  for (const size_t size :
       {size_t{0}, size_t{2}, model.size() / 2, model.size() - 1}) {
    Write("cut.onnx", model.substr(0, size));
    const Result result = Run("plan cut.onnx --dim batch=1 --output p.json");
    EXPECT_EQ(result.exit_code, 2) << size;
    EXPECT_THAT(result.err, HasSubstr("cut.onnx: "));
  }
  EXPECT_EQ(Read("p.json"), "old");
}

TEST_F(OnnxInput, VerifiesATableMadeWithAnyOptions) {
  for (const std::string flags :
       {"", "--no-in-place --keep-order", "--alignment 4096"}) {
    const Result planned =
        Run("plan m.onnx --dim batch=1 --output p.csv --json " + flags);
    EXPECT_EQ(
        Run("verify m.onnx p.csv --dim batch=1 --json").json()["arena_bytes"],
        planned.json()["arena_bytes"])
        << flags;
  }
  EXPECT_EQ(Run("verify m.onnx p.csv --dim batch=2").exit_code, 1);
  Write("p.csv",
        std::regex_replace(Read("p.csv"), std::regex(",[0-9]+\n"), ",0\n"));
  const Result overlap = Run("verify m.onnx p.csv --dim batch=1");
  EXPECT_EQ(overlap.exit_code, 1);
  EXPECT_THAT(overlap.out, HasSubstr("may still need"));
}

TEST_F(OnnxInput, NamesTheTensorsThatDoNotFit) {
  const Result result = Run("plan m.onnx --dim batch=1 --capacity 1MiB");
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(result.out, HasSubstr("Conv_output_0"));
}

}  // namespace
}  // namespace tensorstow
