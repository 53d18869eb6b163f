// A tiny inference engine. It loads a perceptron's weights, plans its graph,
// computes at the planned addresses, and checks the answer.

#include <algorithm>
#include <cstdint>
#include <iostream>
#include <numeric>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "tensorstow/reuse/graph/builder.h"
#include "tensorstow/runtime/runtime.h"
#include "tensorstow/varmgr/checkpoint.h"

namespace {

namespace ts = tensorstow;

// y = w x, where w has one row for each y.
void MatVec(std::span<const float> w, std::span<const float> x,
            std::span<float> y) {
  for (size_t row = 0; row < y.size(); ++row) {
    y[row] = std::inner_product(x.begin(), x.end(), &w[row * x.size()], 0.0F);
  }
}

void Relu(std::span<const float> x, std::span<float> y) {
  std::ranges::transform(x, y.begin(),
                         [](float v) { return std::max(v, 0.0F); });
}

// The model computes exclusive or: its first layer has a - b and b - a.
absl::Status Infer(const std::string& checkpoint) {
  ts::Runtime runtime({.host_budget = 64 << 20});
  ABSL_ASSIGN_OR_RETURN(const auto session, runtime.CreateSession(0));
  ABSL_RETURN_IF_ERROR(ts::LoadCheckpoint(*session, checkpoint).status());

  ts::GraphBuilder builder;
  const int x = builder.Input("x", 2 * sizeof(float));
  const int w1 = builder.Constant("w1", 4 * sizeof(float));
  const int w2 = builder.Constant("w2", 2 * sizeof(float));
  const int sums =
      builder.AddKernel("fc1", {w1, x}).Output("sums", 2 * sizeof(float));
  const int hidden = builder.AddKernel("relu", {sums}).InPlace("hidden", sums);
  const int y =
      builder.AddKernel("fc2", {w2, hidden}).Output("y", sizeof(float));
  builder.Keep(y);
  const ts::KernelGraph& graph = builder.graph();
  ABSL_ASSIGN_OR_RETURN(const auto loaded,
                        runtime.LoadGraph(session, {&graph}));

  const auto floats = [&](int tensor) {
    return std::span(static_cast<float*>(loaded->addresses().Address(tensor)),
                     graph.tensors[tensor].size / sizeof(float));
  };
  for (std::vector<float> input :
       {std::vector<float>{0, 0}, {0, 1}, {1, 0}, {1, 1}}) {
    ABSL_ASSIGN_OR_RETURN(const ts::GraphRun run, loaded->StartRun());
    ABSL_RETURN_IF_ERROR(loaded->Bind(x, input.data()));
    for (const int index : loaded->plan().order) {
      const ts::Kernel& kernel = graph.kernels[index];
      if (kernel.name == "relu") {
        Relu(floats(kernel.inputs[0]), floats(kernel.outputs[0]));
      } else {
        MatVec(floats(kernel.inputs[0]), floats(kernel.inputs[1]),
               floats(kernel.outputs[0]));
      }
    }
    std::cout << input[0] << " xor " << input[1] << " = " << floats(y)[0]
              << "\n";
    if (floats(y)[0] != (input[0] != input[1] ? 1 : 0)) {
      return absl::InternalError("the answer is wrong");
    }
  }
  return runtime.Shutdown();
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 2
          ? Infer(argv[1])
          : absl::InvalidArgumentError("usage: example_engine CHECKPOINT");
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
