// Writes a random kernel graph as JSON, to time `tensorstow plan` on.
//
// Usage: pipeline KERNELS STREAMS CROSS_EVERY SEED

#include <iostream>

#include "absl/strings/numbers.h"
#include "tensorstow/reuse/graph/graph_json.h"
#include "tensorstow/reuse/graph/random_graph.h"

int main(int argc, char** argv) {
  int numbers[4] = {};
  for (int i = 0; i < 4; ++i) {
    if (argc == 5 && absl::SimpleAtoi(argv[i + 1], &numbers[i]) &&
        numbers[i] > 0)
      continue;
    std::cerr
        << "Usage: pipeline KERNELS STREAMS CROSS_EVERY SEED, all positive\n";
    return 2;
  }
  std::cout << tensorstow::FormatGraph(tensorstow::RandomPipeline(
      numbers[0], numbers[1], numbers[2], numbers[3]));
}
