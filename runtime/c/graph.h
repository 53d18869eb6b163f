// Planned graphs in the C API. docs/graphs.md defines their JSON, and
// docs/runtime.md says how they behave.

#ifndef TENSORSTOW_RUNTIME_C_GRAPH_H_
#define TENSORSTOW_RUNTIME_C_GRAPH_H_

#include "tensorstow/runtime/c/base.h"
#include "tensorstow/runtime/c/plan.h"
#include "tensorstow/runtime/c/session.h"
#include "tensorstow/runtime/c/stream.h"

// NOLINTBEGIN(modernize-use-using,readability-identifier-naming): this is C.
TS_BEGIN_C

// Tensors and kernels are numbered from zero.
typedef struct ts_graph ts_graph;
typedef struct ts_run ts_run;

// Each constant is the session's variable of the same name. So is an input or
// output, if there is one.
typedef struct ts_graph_source {
  const char* graph_json;
  const char* plan_json;  // A saved plan. Null means plan it now.
  // The kind of each of the graph's memories. Any further one is the device's.
  const ts_memory* memories;
  size_t memory_count;
} ts_graph_source;

// Loads `count` graphs into `graphs`, or none. They share the memory that the
// largest needs, and so never run together. `options` may be null.
TS_API ts_status ts_graph_load(ts_session* session,
                               const ts_graph_source* sources, size_t count,
                               const ts_plan_options* options,
                               ts_graph** graphs);
// Its memory goes once its run, if any, has ended on the host and the device.
TS_API void ts_graph_release(ts_graph* graph);

// Its pointers last as long as the graph.
typedef struct ts_graph_info {
  int tensors;
  int kernels;
  const int* order;  // A legal order of the kernels.
  ts_plan_summary plan;
  uint64_t memory_bytes;  // What it has alone, or shares.
} ts_graph_info;

TS_API ts_status ts_graph_describe(const ts_graph* graph, ts_graph_info* info);
TS_API ts_status ts_graph_find_tensor(const ts_graph* graph, const char* name,
                                      int* tensor);
// Null if it is out of range.
TS_API const char* ts_graph_kernel_name(const ts_graph* graph, int kernel);
// Writes the plan as JSON.
TS_API ts_status ts_graph_save_plan(const ts_graph* graph, const char* path);

// Gives the address of an input or output. Not safe beside the look-ups.
TS_API ts_status ts_graph_bind(ts_graph* graph, int tensor, void* address);
// These take constant time. They give null for an empty tensor, one that is not
// bound yet, or an index out of range.
TS_API void* ts_graph_address(const ts_graph* graph, int tensor);
TS_API void* ts_graph_input(const ts_graph* graph, int kernel, int index);
TS_API void* ts_graph_output(const ts_graph* graph, int kernel, int index);
TS_API void* ts_graph_workspace(const ts_graph* graph, int kernel, int index);

// Holds the graph's memory for one run, or is TS_UNAVAILABLE during another.
// On a GPU the stream waits for the last run's work. The host ignores it.
TS_API ts_status ts_run_start(ts_graph* graph, ts_cuda_stream stream,
                              ts_run** run);
// Call it once all the run's work is on its stream.
TS_API void ts_run_end(ts_run* run);

// Refuses new sessions, graphs and runs, waits for other threads' runs and for
// the devices, and removes the sessions. Pools stay usable.
TS_API ts_status ts_runtime_shutdown(ts_runtime* runtime);

TS_END_C
// NOLINTEND(modernize-use-using,readability-identifier-naming)

#endif  // TENSORSTOW_RUNTIME_C_GRAPH_H_
