// The suite that every resource passes. To run it on one:
//
//   INSTANTIATE_TEST_SUITE_P(Mine, Conformance,
//   testing::Values(ResourceKind{...}));

#ifndef TENSORSTOW_POOL_CONFORMANCE_H_
#define TENSORSTOW_POOL_CONFORMANCE_H_

#include <functional>
#include <memory>
#include <ostream>
#include <string>

#include "gtest/gtest.h"
#include "tensorstow/fuzz/stress.h"
#include "tensorstow/pool/resource.h"

namespace tensorstow {

struct ResourceKind {
  std::string name;
  // The resource must hold 64 MiB. It fails system calls when `faults` says so.
  // Null skips the suite.
  std::function<std::shared_ptr<Resource>(Faults& faults)> make;
  bool touchable = true;

  friend std::ostream& operator<<(std::ostream& out, const ResourceKind& kind) {
    return out << kind.name;
  }
};

class Conformance : public testing::TestWithParam<ResourceKind> {
 protected:
  void SetUp() override {
    if (pool == nullptr) GTEST_SKIP() << "this machine lacks that memory";
  }
  void TearDown() override {
    if (pool != nullptr) EXPECT_EQ(pool->Stats().live_bytes, 0);
  }

  Faults faults;
  std::shared_ptr<Resource> pool = GetParam().make(faults);
};

}  // namespace tensorstow

#endif  // TENSORSTOW_POOL_CONFORMANCE_H_
