#include "tensorstow/pool/cuda/use_map.h"

#include <random>
#include <set>
#include <vector>

#include "tensorstow/base/testing.h"

namespace tensorstow {
namespace {

TEST(UseMapTest, AgreesWithAnArrayAndKeepsEqualNeighboursTogether) {
  std::mt19937 random(1);
  const auto any_range = [&] {
    return Range{random() % 50, 1 + random() % 14};
  };
  UseMap map;
  std::vector<uint64_t> epochs(64);
  for (int step = 0; step < 5000; ++step) {
    const Range range = any_range();
    const uint64_t epoch = random() % 4;
    map.Assign(range, epoch == 0 ? Uses() : Uses{{nullptr, epoch}});
    std::fill_n(epochs.begin() + range.start, range.size, epoch);
    size_t runs = 0;
    for (size_t i = 0; i < epochs.size(); ++i) {
      runs += epochs[i] != 0 && (i == 0 || epochs[i - 1] != epochs[i]);
    }
    ASSERT_EQ(map.size(), runs);

    const Range probe = any_range();
    std::set<uint64_t> expected(epochs.begin() + probe.start,
                                epochs.begin() + probe.end());
    ASSERT_EQ(map.Covering(probe) != nullptr,
              expected.size() == 1 && !expected.contains(0));
    expected.erase(0);
    std::set<uint64_t> seen;
    ASSERT_OK(map.Visit(probe, [&](const Use& use) {
      seen.insert(use.epoch);
      return absl::OkStatus();
    }));
    ASSERT_EQ(seen, expected);
  }
}

}  // namespace
}  // namespace tensorstow
