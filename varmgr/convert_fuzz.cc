// Any road gives the bytes that moving one element at a time does, and is the
// road that its readers and writers lead a compiler to choose.

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/log/absl_check.h"
#include "tensorstow/fuzz/program.h"
#include "tensorstow/varmgr/conversion_model.h"
#include "tensorstow/varmgr/road.h"

namespace tensorstow::varmgr {
namespace {

void Run(Program program) {
  const Road road = RandomRoad(program, 13);
  ABSL_CHECK_OK(CheckConversion(road, program.Below(256)));

  const Descriptor& end = road.to();
  ABSL_CHECK(ParseDtype(DtypeName(end.type)).value() == end.type);
  ABSL_CHECK(ParseLayout(LayoutName(end.layout)).value() == end.layout);

  std::vector readers = {road.steps(), road.steps()};
  readers[1].resize(program.Below(road.steps().size() + 1));
  const std::vector<std::vector<RoadStep>> writers = {road.Inverse().steps()};
  ABSL_CHECK(ChooseRoad(road.from(), readers, writers)->steps() == readers[1]);
}

}  // namespace
}  // namespace tensorstow::varmgr

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tensorstow::varmgr::Run(tensorstow::Program({data, size}));
  return 0;
}
