// What the user knows of a model's sizes, beyond what its file says.

#ifndef TENSORSTOW_REUSE_ONNX_DIMS_H_
#define TENSORSTOW_REUSE_ONNX_DIMS_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace tensorstow {

struct ModelDims {
  struct Range {
    int64_t lo = 0;  // Both ends included.
    int64_t hi = 0;
    bool operator==(const Range&) const = default;
  };
  struct Shape {
    int element_type = 0;  // As ONNX numbers them.
    std::vector<Range> dims;
    bool operator==(const Shape&) const = default;
  };

  // Adds one of these, as `--dim` takes them:
  //   NAME=N, NAME<=N, NAME=LO..HI    a range
  //   TENSOR=float32[1,0..8]          a shape
  //   *=max                           worst_case
  absl::Status Add(std::string_view text);

  // By the name of a dimension, by TENSOR[AXIS], by the name of a small integer
  // tensor for its values, or by OUTPUT:trips for a Loop.
  std::map<std::string, Range, std::less<>> ranges = {};
  // For tensors whose shapes nothing else gives.
  std::map<std::string, Shape, std::less<>> shapes = {};
  // Gives the result of NonZero and its like room for the most that any data
  // could need, where `ranges` has no bound for it.
  bool worst_case = false;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_ONNX_DIMS_H_
