// An ONNX model reduced to what memory planning needs: sized tensors and a flat
// list of steps, with subgraphs and functions spelled out.

#ifndef TENSORSTOW_REUSE_ONNX_LOWERED_MODEL_H_
#define TENSORSTOW_REUSE_ONNX_LOWERED_MODEL_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tensorstow/reuse/graph/graph.h"

namespace tensorstow {

struct ModelTensor {
  std::string name;
  TensorSpace space = TensorSpace::kArena;
  int64_t size = 0;  // The most that it takes in any run.
  std::string_view element_type;
  std::vector<int64_t> shape;  // The upper bound of each dimension.
  int producer = -1;           // A step.
  bool stored = false;         // A constant that the file holds, not derives.
};

// A node, or a point at which control enters or leaves a subgraph.
struct ModelStep {
  enum class Reuse {
    kNone,
    kView,       // The first output has the candidate's bytes, unchanged.
    kOverwrite,  // It may be written over any one of the candidates.
    kParts,      // It holds each candidate, unchanged, at that one's offset.
  };

  std::string name;
  int node = 0;    // The top-level node that it belongs to.
  int region = 0;  // Steps of one region run together: 0, or a subgraph's own.
  std::vector<int> inputs;
  std::vector<int> outputs;
  Reuse reuse = Reuse::kNone;
  std::vector<TensorAlias> candidates;
};

struct LoweredModel {
  std::vector<ModelTensor> tensors;
  std::vector<ModelStep> steps;  // Those of one node are consecutive.
  // The top-level nodes in the file's order, or the nearest legal one.
  std::vector<int> order;
};

// What a model needs beside its arena.
struct ModelBytes {
  int64_t weights = 0;
  // Those that a runtime computes once and keeps: what is derived from weights
  // and shapes alone, and is read as the model runs.
  int64_t derived_constants = 0;
  int64_t inputs = 0;
  int64_t outputs = 0;

  int64_t Total() const {
    return weights + derived_constants + inputs + outputs;
  }
};

// The model must have been planned, which checks that its sizes add up.
ModelBytes CountBytes(const LoweredModel& model);

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_ONNX_LOWERED_MODEL_H_
