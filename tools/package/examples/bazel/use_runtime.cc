// Uses the assembled library: a pool under the runtime's budget.

#include <cstring>
#include <iostream>

#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "tensorstow/runtime/runtime.h"

namespace {

absl::Status Run() {
  tensorstow::Runtime runtime({.host_budget = 8 << 20});
  ABSL_ASSIGN_OR_RETURN(auto host, runtime.GetDevice(tensorstow::kHostDevice));
  ABSL_ASSIGN_OR_RETURN(auto pool, host->GetPool(tensorstow::PoolKind::kHost));
  ABSL_ASSIGN_OR_RETURN(void* block, pool->Allocate(6 << 20));
  std::memset(block, 1, 6 << 20);
  std::cout << pool->Allocate(6 << 20).status() << "\n";
  return pool->Free(block);
}

}  // namespace

int main() {
  const absl::Status status = Run();
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
