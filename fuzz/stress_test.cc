#include "tensorstow/fuzz/stress.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "gtest/gtest.h"
#include "tensorstow/base/testing.h"

namespace tensorstow {
namespace {

enum class Flaw { kNone, kOverlaps, kMisaligns, kLosesContents };

// Bumps a pointer, and never reuses anything.
class Bump : public StressSubject {
 public:
  explicit Bump(Flaw flaw) : flaw_(flaw) {}

  absl::StatusOr<void*> Allocate(size_t size, size_t alignment) override {
    void* start = &memory_[used_];
    size_t room = memory_.size() - used_;
    std::align(alignment, size, start, room);
    used_ = memory_.size() - room +
            (flaw_ == Flaw::kOverlaps ? size / 2 : size + 1);
    return static_cast<char*>(start) + (flaw_ == Flaw::kMisaligns);
  }
  absl::Status Free(void*, size_t) override { return absl::OkStatus(); }
  absl::StatusOr<void*> Resize(void* block, size_t old_size, size_t size,
                               size_t alignment) override {
    void* moved = *Allocate(size, alignment);
    if (flaw_ != Flaw::kLosesContents)
      std::memmove(moved, block, std::min(size, old_size));
    return moved;
  }
  absl::Status Disturb(Program&) override { return absl::OkStatus(); }
  absl::Status CheckEmpty() override { return absl::OkStatus(); }

 private:
  Flaw flaw_;
  std::vector<char> memory_ = std::vector<char>(1 << 20);
  size_t used_ = 0;
};

absl::Status StressBump(Flaw flaw) {
  return Stress([&](Faults&) { return std::make_unique<Bump>(flaw); },
                {.threads = 1, .max_size_bits = 8, .max_alignment_bits = 6});
}

TEST(StressTest, PassesASoundAllocatorAndFindsEachFlaw) {
  EXPECT_OK(StressBump(Flaw::kNone));
  EXPECT_THAT(StressBump(Flaw::kOverlaps), FailsWith("overlaps a live one"));
  EXPECT_THAT(StressBump(Flaw::kMisaligns), FailsWith("is not aligned"));
  EXPECT_THAT(StressBump(Flaw::kLosesContents), FailsWith("has changed"));
}

TEST(StressTest, FaultsComeAtAboutTheirPeriod) {
  Faults faults;
  EXPECT_FALSE(faults.Next());
  faults.set_period(10);
  int failed = 0;
  for (int i = 0; i < 10'000; ++i) failed += faults.Next();
  EXPECT_NEAR(failed, 1000, 150);
}

}  // namespace
}  // namespace tensorstow
