#include "tensorstow/reuse/graph/simulator.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/reuse/graph/schedule.h"

namespace tensorstow {
namespace {

class Machine {
 public:
  Machine(const KernelGraph& graph, const GraphPlan& plan)
      : graph_(graph), plan_(plan), values_(graph.tensors.size()) {}

  void Write(int t) {
    const GraphTensor& tensor = graph_.tensors[t];
    std::vector<int>& value = values_[t];
    for (int64_t i = 0; i < tensor.size; ++i) {
      const TensorAlias& view = tensor.view_of;
      value.push_back(view ? values_[view.tensor][view.offset + i]
                           : ++last_value_);
    }
    if (tensor.view_of) return;
    std::vector<bool> kept(tensor.size);
    for (int part = 0; part < values_.size(); ++part) {
      const TensorAlias& alias = graph_.tensors[part].part_of;
      if (alias.tensor != t) continue;
      std::ranges::copy(values_[part], value.begin() + alias.offset);
      std::fill_n(kept.begin() + alias.offset, values_[part].size(), true);
    }
    for (int64_t i = 0; i < tensor.size; ++i) {
      if (!kept[i]) Byte(t, i) = value[i];
    }
  }

  void Start(const Kernel& kernel) {
    for (const int t : kernel.workspaces) Write(t);
    for (const int t : kernel.outputs) Write(t);
    for (int64_t i = 0; i < kernel.guard; ++i) {
      for (const auto* list : {&kernel.inputs, &kernel.outputs}) {
        if (list->empty()) continue;
        Byte(list->front(), -1 - i) = 0;
        Byte(list->back(),
             graph_.Padded(graph_.tensors[list->back()].size) + i) = 0;
      }
    }
  }

  // An input may hold, by now, what the kernel wrote over it in place.
  absl::Status Check(int t, const std::vector<int>& outputs = {}) {
    for (int64_t i = 0; i < values_[t].size(); ++i) {
      const auto overwritten = [&](int output) {
        return graph_.tensors[output].overwrites &&
               std::ranges::contains(values_[output], Byte(t, i));
      };
      if (Byte(t, i) == values_[t][i] ||
          std::ranges::any_of(outputs, overwritten)) {
        continue;
      }
      return absl::DataLossError(
          absl::StrCat(graph_.tensors[t].name, " was lost"));
    }
    return absl::OkStatus();
  }

 private:
  int& Byte(int t, int64_t i) {
    const TensorPlace& place = plan_.places[t];
    return memory_[{place.within, place.chunk, place.offset + i}];
  }

  const KernelGraph& graph_;
  const GraphPlan& plan_;
  std::vector<std::vector<int>> values_;
  std::map<std::tuple<int, int, int64_t>, int> memory_;
  int last_value_ = 0;
};

}  // namespace

absl::Status Simulate(const KernelGraph& graph, const GraphPlan& plan,
                      Chooser choose) {
  ABSL_ASSIGN_OR_RETURN(const KernelSchedule schedule,
                        KernelSchedule::Create(graph));
  Machine machine(graph, plan);
  for (int t = 0; t < graph.tensors.size(); ++t) {
    if (schedule.producer[t] < 0) machine.Write(t);
  }
  std::vector<int> events(
      graph.kernels.size());  // 1 once started, 2 once ended.
  for (int left = 2 * events.size(); left > 0; --left) {
    std::vector<int> ready;
    for (int k = 0; k < events.size(); ++k) {
      const auto ended = [&](int other) { return events[other] == 2; };
      if (!ended(k) && std::ranges::all_of(schedule.waits_for[k], ended))
        ready.push_back(k);
    }
    const int k = ready[choose(ready.size())];
    const Kernel& kernel = graph.kernels[k];
    if (++events[k] == 1) {
      for (const int t : kernel.inputs) ABSL_RETURN_IF_ERROR(machine.Check(t));
      machine.Start(kernel);
      continue;
    }
    for (const int t : kernel.inputs)
      ABSL_RETURN_IF_ERROR(machine.Check(t, kernel.outputs));
    for (const int t : kernel.outputs) ABSL_RETURN_IF_ERROR(machine.Check(t));
    for (const int t : kernel.workspaces)
      ABSL_RETURN_IF_ERROR(machine.Check(t));
  }
  for (int t = 0; t < graph.tensors.size(); ++t) {
    if (graph.tensors[t].until_end ||
        graph.tensors[t].space == TensorSpace::kOutput) {
      ABSL_RETURN_IF_ERROR(machine.Check(t));
    }
  }
  return absl::OkStatus();
}

}  // namespace tensorstow
