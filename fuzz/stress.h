// The stress harness that every component plugs into. Threads run programs of
// allocate, fill, hand over, check, resize and free against a shadow model.
//
//   EXPECT_OK(Stress([](Faults& faults) {
//     return std::make_unique<Mine>(faults);
//   }));
//
// By default it runs a few rounds. TENSORSTOW_STRESS_SECONDS makes it go on for
// that long, and TENSORSTOW_STRESS_SEED sets the first round's seed.

#ifndef TENSORSTOW_FUZZ_STRESS_H_
#define TENSORSTOW_FUZZ_STRESS_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensorstow/fuzz/program.h"

namespace tensorstow {

// Decides which of a subject's calls to the system fail. Thread-safe.
class Faults {
 public:
  bool Next();
  // One call in about `period` fails from now on. Zero means none.
  void set_period(uint64_t period) { period_ = period; }

 private:
  std::atomic<uint64_t> period_ = 0;
  std::atomic<uint64_t> calls_ = 0;
};

// Calls come from as many threads as the options say. Allocate and Resize may
// fail with kResourceExhausted; any other failure is a finding.
class StressSubject {
 public:
  virtual ~StressSubject() = default;

  virtual absl::StatusOr<void*> Allocate(size_t size, size_t alignment) = 0;
  virtual absl::Status Free(void* block, size_t size) = 0;
  // Keeps the contents. A failure leaves the block as it was.
  virtual absl::StatusOr<void*> Resize(void* block, size_t old_size,
                                       size_t size, size_t alignment) = 0;
  // Anything else that must leave live blocks alone: trimming, say.
  virtual absl::Status Disturb(Program& program) = 0;
  // Runs at the end, with every block freed and no more faults.
  virtual absl::Status CheckEmpty() = 0;
  // If not, only addresses are checked.
  virtual bool touchable() const { return true; }
};

struct StressOptions {
  int threads = 4;
  int rounds = 4;
  int64_t steps = 1500;  // For each thread in a round.
  int max_size_bits = 22;
  int max_alignment_bits = 22;
};

using SubjectFactory =
    absl::FunctionRef<std::unique_ptr<StressSubject>(Faults&)>;

// Runs at least `rounds` rounds, each with its seed, which a finding names.
absl::Status StressRounds(int rounds,
                          absl::FunctionRef<absl::Status(uint64_t seed)> round);

// Each round has a new subject.
absl::Status Stress(SubjectFactory make, const StressOptions& options = {});

// Runs one program on the calling thread, for fuzz targets.
absl::Status RunProgram(SubjectFactory make, Program& program,
                        const StressOptions& options = {});

}  // namespace tensorstow

#endif  // TENSORSTOW_FUZZ_STRESS_H_
