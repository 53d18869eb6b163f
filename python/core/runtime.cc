// Runtimes and their budgets.

#include <cstdio>
#include <cstdlib>

#include "python/core/bindings.h"

namespace tensorstow::python {
namespace {

// Python's exit handlers cannot change the exit status. This one is registered
// before the frameworks' own, and so runs after them.
bool failed = false;
void ReportFailure(int status, void*) {
  if (!failed || status != 0) return;
  std::fflush(nullptr);
  std::_Exit(2);
}

RuntimeHandle Create(uint64_t host_budget, uint64_t device_budget,
                     int simulated_devices) {
  const ts_runtime_options options = {host_budget, device_budget,
                                      simulated_devices};
  ts_runtime* runtime = nullptr;
  Check(ts_runtime_create(&options, &runtime));
  return {Own(runtime, ts_runtime_destroy)};
}

int DeviceCount(const RuntimeHandle& self) {
  int count = 0;
  Check(Unlocked(
      [&] { return ts_runtime_device_count(self.runtime.get(), &count); }));
  return count;
}

nb::tuple GetBudget(const RuntimeHandle& self, int device) {
  ts_budget budget = {};
  Check(Unlocked(
      [&] { return ts_runtime_budget(self.runtime.get(), device, &budget); }));
  return nb::make_tuple(budget.limit, budget.used, budget.peak);
}

void SetBudget(const RuntimeHandle& self, int device, uint64_t limit) {
  Check(Unlocked([&] {
    return ts_runtime_set_budget(self.runtime.get(), device, limit);
  }));
}

uint64_t Trim(const RuntimeHandle& self) {
  uint64_t bytes = 0;
  Check(Unlocked([&] { return ts_runtime_trim(self.runtime.get(), &bytes); }));
  return bytes;
}

}  // namespace

uint64_t ParseSize(const char* text) {
  uint64_t bytes = 0;
  Check(ts_parse_size(text, &bytes));
  return bytes;
}

void BindRuntime(nb::module_& module) {
  on_exit(ReportFailure, nullptr);
  module.def("fail_at_exit", [] { failed = true; });
  module.attr("VERSION") = ts_version();
  module.def("parse_size", ParseSize);
  nb::class_<RuntimeHandle>(module, "Runtime")
      .def("device_count", DeviceCount)
      .def("budget", GetBudget)
      .def("set_budget", SetBudget)
      .def("trim", Trim);
  module.def("create_runtime", Create);
  module.def("default_runtime", [] {
    return RuntimeHandle{Own(ts_runtime_default(), ts_runtime_destroy)};
  });
}

}  // namespace tensorstow::python
