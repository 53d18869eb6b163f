// What `plan` and `verify` need of an input file, whatever its format.

#ifndef TENSORSTOW_TOOLS_INPUT_H_
#define TENSORSTOW_TOOLS_INPUT_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "tensorstow/reuse/onnx/dims.h"
#include "tensorstow/reuse/picture/picture.h"
#include "tensorstow/reuse/problem.h"
#include "tensorstow/reuse/solver.h"
#include "tensorstow/tools/report.h"

namespace tensorstow {

struct InputOptions {
  std::string path;
  ModelDims dims;
  std::optional<int64_t> alignment;
  std::optional<int64_t> capacity;
  bool keep_order = false;
  bool no_in_place = false;
};

enum class PlanFormat { kCsv, kJson };

// The pointers lead into the input. Several memories lie one above the other.
struct PlannedArena {
  const Problem* problem = nullptr;
  const Plan* plan = nullptr;
  // If the plan breaks a limit that is not the problem's capacity: which.
  std::string misfit = {};
  bool misfit_proved = false;
};

// Errors leave out the path of the file at fault, which the command adds.
class Input {
 public:
  virtual ~Input() = default;

  // Plans that exceed their problem's capacity are results, not errors.
  virtual absl::StatusOr<PlannedArena> Solve(const SolveOptions& options) = 0;
  // After Solve: adds what is particular to this kind of input.
  virtual void Describe(Report& report) const = 0;
  // After Solve: what to call the times on its page.
  virtual PictureOptions Labels() const { return {}; }
  // After Solve: the contents of the output file.
  virtual absl::StatusOr<std::string> Format(PlanFormat format) const = 0;

  // Checks a plan file's contents, and returns its arena's bytes. An invalid
  // plan is a FailedPrecondition; any other error means a malformed file.
  virtual absl::StatusOr<int64_t> Verify(std::string_view contents,
                                         PlanFormat format) = 0;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_TOOLS_INPUT_H_
