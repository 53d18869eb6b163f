// Uses one component: the solver.

#include <iostream>

#include "tensorstow/reuse/problem.h"
#include "tensorstow/reuse/solver.h"

int main() {
  const auto plan = tensorstow::Solve(
      {.buffers = {{.id = "a", .lower = 0, .upper = 2, .size = 100},
                   {.id = "b", .lower = 1, .upper = 3, .size = 80},
                   {.id = "c", .lower = 2, .upper = 4, .size = 100}}});
  if (!plan.ok()) {
    std::cerr << plan.status() << "\n";
    return 1;
  }
  std::cout << "arena: " << plan->arena_bytes << " bytes\n";
}
