#include "tensorstow/reuse/graph/schedule.h"

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"

namespace tensorstow {
namespace {

void AddEdges(const KernelGraph& graph, KernelSchedule& schedule) {
  absl::flat_hash_map<int, int> dense;
  std::vector<int> first;
  std::vector<int> last;
  for (int k = 0; k < graph.kernels.size(); ++k) {
    const auto [entry, is_new] =
        dense.try_emplace(graph.kernels[k].stream, dense.size());
    const int s = entry->second;
    if (is_new) {
      first.push_back(k);
      last.push_back(k);
      schedule.stream_length.push_back(0);
    } else {
      schedule.waits_for[k].push_back(last[s]);
    }
    last[s] = k;
    schedule.stream.push_back(s);
    schedule.position.push_back(schedule.stream_length[s]++);
  }
  for (const std::vector<int>& streams : graph.stream_orders) {
    int previous = -1;
    for (const int stream : streams) {
      const auto entry = dense.find(stream);
      if (entry == dense.end()) continue;
      const int s = entry->second;
      if (previous >= 0) schedule.waits_for[first[s]].push_back(previous);
      previous = last[s];
    }
  }
  std::vector<int> seen_by(graph.kernels.size(), -1);
  for (int k = 0; k < graph.kernels.size(); ++k) {
    auto& waits = schedule.waits_for[k];
    const auto add = [&](int other) {
      if (other < 0 || seen_by[other] == k) return;
      seen_by[other] = k;
      waits.push_back(other);
    };
    for (const int other : std::exchange(waits, {})) add(other);
    for (const int t : graph.kernels[k].inputs) add(schedule.producer[t]);
    for (const int other : graph.kernels[k].after) add(other);
  }
}

}  // namespace

absl::StatusOr<KernelSchedule> KernelSchedule::Create(
    const KernelGraph& graph) {
  ABSL_RETURN_IF_ERROR(CheckGraph(graph));
  const int kernels = graph.kernels.size();
  KernelSchedule schedule;
  schedule.producer.assign(graph.tensors.size(), -1);
  for (int k = 0; k < kernels; ++k) {
    for (const int t : graph.kernels[k].outputs) schedule.producer[t] = k;
    for (const int t : graph.kernels[k].workspaces) schedule.producer[t] = k;
  }
  schedule.waits_for.resize(kernels);
  AddEdges(graph, schedule);
  ABSL_ASSIGN_OR_RETURN(schedule.order,
                        TopologicalOrder(schedule.waits_for, [&](int k) {
                          return graph.kernels[k].name;
                        }));
  return schedule;
}

}  // namespace tensorstow
