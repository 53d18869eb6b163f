#include "tensorstow/runtime/c/graph.h"

#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/base/file.h"
#include "tensorstow/reuse/graph/graph_json.h"
#include "tensorstow/reuse/graph/plan_json.h"
#include "tensorstow/runtime/c/handles.h"
#include "tensorstow/runtime/c/session_handle.h"
#include "tensorstow/runtime/c/solve_options.h"
#include "tensorstow/runtime/loaded_graph.h"

// NOLINTBEGIN(readability-identifier-naming): these are the C API's names.
struct ts_graph {
  std::shared_ptr<tensorstow::Runtime> runtime;
  tensorstow::KernelGraph kernels;
  absl::flat_hash_map<std::string_view, int> tensors;  // By name.
  std::shared_ptr<tensorstow::LoadedGraph> loaded;
};

struct ts_run {
  tensorstow::GraphRun run;
};
// NOLINTEND(readability-identifier-naming)

namespace tensorstow::c_api {
namespace {

// The result points into `graph` and `plan`.
absl::StatusOr<GraphSource> ToSource(const ts_graph_source& given,
                                     ts_graph& graph, GraphPlan& plan) {
  if (given.graph_json == nullptr ||
      (given.memories == nullptr && given.memory_count != 0)) {
    return absl::InvalidArgumentError("a source's graph or memories is null");
  }
  ABSL_ASSIGN_OR_RETURN(graph.kernels, ParseGraph(given.graph_json));
  for (int index = 0; const GraphTensor& tensor : graph.kernels.tensors) {
    graph.tensors.emplace(tensor.name, index++);
  }
  GraphSource source = {&graph.kernels};
  if (given.plan_json != nullptr) {
    ABSL_ASSIGN_OR_RETURN(plan, LoadPlan(graph.kernels, given.plan_json));
    source.plan = &plan;
  }
  for (const ts_memory memory : std::span(given.memories, given.memory_count)) {
    ABSL_ASSIGN_OR_RETURN(source.memories.emplace_back(), ToMemoryKind(memory));
  }
  return source;
}

}  // namespace

extern "C" {

ts_status ts_graph_load(ts_session* session, const ts_graph_source* sources,
                        size_t count, const ts_plan_options* options,
                        ts_graph** graphs) {
  const auto load = [&]() -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const SolveOptions solve, ToSolveOptions(options));
    std::vector<std::unique_ptr<ts_graph>> handles(count);
    std::vector<GraphPlan> plans(count);
    std::vector<GraphSource> parsed(count);
    for (size_t i = 0; i < count; ++i) {
      handles[i] = std::make_unique<ts_graph>(session->runtime);
      ABSL_ASSIGN_OR_RETURN(parsed[i],
                            ToSource(sources[i], *handles[i], plans[i]));
    }
    ABSL_ASSIGN_OR_RETURN(auto loaded, session->runtime->LoadGraphs(
                                           session->session, parsed, {solve}));
    for (size_t i = 0; i < count; ++i) {
      handles[i]->loaded = std::move(loaded[i]);
      graphs[i] = handles[i].release();
    }
    return absl::OkStatus();
  };
  return Call(load, session, sources, graphs);
}

void ts_graph_release(ts_graph* graph) { delete graph; }

ts_status ts_graph_describe(const ts_graph* graph, ts_graph_info* info) {
  const auto describe = [&] {
    const GraphPlan& plan = graph->loaded->plan();
    *info = {.tensors = static_cast<int>(plan.places.size()),
             .kernels = static_cast<int>(plan.order.size()),
             .order = plan.order.data(),
             .plan = {plan.ArenaBytes(), plan.lower_bound_bytes},
             .memory_bytes = graph->loaded->memory_bytes()};
    return absl::OkStatus();
  };
  return Call(describe, graph, info);
}

ts_status ts_graph_find_tensor(const ts_graph* graph, const char* name,
                               int* tensor) {
  const auto find = [&] {
    const auto found = graph->tensors.find(name);
    if (found == graph->tensors.end()) {
      return absl::NotFoundError(
          absl::StrCat("the graph has no tensor \"", name, "\""));
    }
    *tensor = found->second;
    return absl::OkStatus();
  };
  return Call(find, graph, name, tensor);
}

const char* ts_graph_kernel_name(const ts_graph* graph, int kernel) {
  return graph && static_cast<size_t>(kernel) < graph->kernels.kernels.size()
             ? graph->kernels.kernels[kernel].name.c_str()
             : nullptr;
}

ts_status ts_graph_save_plan(const ts_graph* graph, const char* path) {
  const auto save = [&] {
    return WriteFile(path, SavePlan(graph->kernels, graph->loaded->plan()));
  };
  return Call(save, graph, path);
}

ts_status ts_graph_bind(ts_graph* graph, int tensor, void* address) {
  return Call([&] { return graph->loaded->Bind(tensor, address); }, graph);
}

void* ts_graph_address(const ts_graph* graph, int tensor) {
  return graph ? graph->loaded->addresses().Address(tensor) : nullptr;
}

void* ts_graph_input(const ts_graph* graph, int kernel, int index) {
  return graph ? graph->loaded->addresses().Input(kernel, index) : nullptr;
}

void* ts_graph_output(const ts_graph* graph, int kernel, int index) {
  return graph ? graph->loaded->addresses().Output(kernel, index) : nullptr;
}

void* ts_graph_workspace(const ts_graph* graph, int kernel, int index) {
  return graph ? graph->loaded->addresses().Workspace(kernel, index) : nullptr;
}

ts_status ts_run_start(ts_graph* graph, ts_cuda_stream stream, ts_run** run) {
  const auto start = [&]() -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(GraphRun started, graph->loaded->StartRun(stream));
    *run = new ts_run{std::move(started)};
    return absl::OkStatus();
  };
  return Call(start, graph, run);
}

void ts_run_end(ts_run* run) { delete run; }

ts_status ts_runtime_shutdown(ts_runtime* runtime) {
  return Call([&] { return runtime->runtime->Shutdown(); }, runtime);
}

}  // extern "C"
}  // namespace tensorstow::c_api
