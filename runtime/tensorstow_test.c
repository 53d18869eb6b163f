// Drives libtensorstow.so as a C program would.

#include "tensorstow.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition)                                       \
  if (!(condition)) {                                           \
    fprintf(stderr, "line %d: %s (%s)\n", __LINE__, #condition, \
            ts_last_error());                                   \
    exit(1);                                                    \
  }
#define OK(call) EXPECT((call) == TS_OK)

static const char kGraph[] =
    "{\"version\": 1, \"tensors\": ["
    "{\"name\": \"w\", \"size\": 12, \"space\": \"constant\"},"
    "{\"name\": \"x\", \"size\": 8, \"space\": \"input\"},"
    "{\"name\": \"y\", \"size\": 1024}, {\"name\": \"s\", \"size\": 64}],"
    "\"kernels\": [{\"name\": \"k\", \"inputs\": [\"w\", \"x\"],"
    "\"outputs\": [\"y\"], \"workspaces\": [\"s\"]}]}";
static const float kValues[6] = {1, 2, 3, 4, 5, 6};
static const int64_t kShape[2] = {2, 3};
static const ts_descriptor kMatrix = {
    .type = "F32", .rank = 2, .shape = kShape};

static void Count(void* calls) { ++*(int*)calls; }

static const char* ReadText(const char* path, char* text, size_t room) {
  FILE* file = fopen(path, "r");
  text[fread(text, 1, room - 1, file)] = 0;
  fclose(file);
  return text;
}

static void TestPools(ts_runtime* runtime) {
  ts_pool* pool;
  void* block;
  ts_pool_stats stats;
  OK(ts_runtime_pool(runtime, TS_HOST, TS_MEMORY_HOST, &pool));
  OK(ts_allocate(pool, sizeof kValues, 0, &block));
  memcpy(block, kValues, sizeof kValues);
  OK(ts_reallocate(pool, 1 << 20, 0, &block));
  EXPECT(memcmp(block, kValues, sizeof kValues) == 0);
  OK(ts_pool_get_stats(pool, &stats));
  EXPECT(stats.live_blocks == 1 && stats.live_bytes >= 1 << 20);
  EXPECT(ts_runtime_set_budget(runtime, TS_HOST, 1) == TS_OUT_OF_MEMORY);
  OK(ts_free(pool, block, 0));
  EXPECT(ts_free(pool, block, 0) == TS_INVALID_ARGUMENT);
  EXPECT(ts_allocate(pool, 1 << 30, 0, &block) == TS_OUT_OF_MEMORY);
  EXPECT(ts_allocate(pool, 1, 0, NULL) == TS_INVALID_ARGUMENT);
  EXPECT(ts_pool_sleep(pool, false) == TS_FAILED_PRECONDITION);
  ts_pool_release(pool);

  ts_stream* stream;
  ts_budget budget;
  OK(ts_pool_create(runtime, 0, TS_MEMORY_DEVICE, &pool));
  OK(ts_stream_register(pool, NULL, &stream));
  OK(ts_stream_allocate(pool, stream, 4 << 20, &block));
  OK(ts_pool_sleep(pool, true));
  OK(ts_runtime_budget(runtime, 0, &budget));
  EXPECT(budget.used == 0 && budget.peak >= 4 << 20);
  OK(ts_pool_wake(pool));
  OK(ts_free(pool, block, 0));
  OK(ts_stream_retire(pool, stream));
  ts_pool_release(pool);
}

static void TestTrace(ts_runtime* runtime, const char* path) {
  ts_pool* pool;
  void* block;
  char text[256];
  OK(ts_pool_create(runtime, TS_HOST, TS_MEMORY_HOST, &pool));
  OK(ts_pool_start_trace(pool));
  OK(ts_allocate(pool, 12345, 0, &block));
  OK(ts_pool_start_trace(pool));
  EXPECT(ts_pool_stop_trace(pool, "no/such/folder") != TS_OK);
  OK(ts_pool_stop_trace(pool, path));
  ts_pool_release(pool);
  EXPECT(strstr(ReadText(path, text, sizeof text), ",12345"));
}

static void TestPlan(void) {
  const int64_t lower[] = {0, 1, 2}, upper[] = {2, 3, 4},
                size[] = {100, 80, 60};
  const int64_t fixed[] = {80, -1, -1};
  ts_problem problem = {3, lower, upper, size, .offset = fixed};
  int64_t offsets[3];
  ts_plan_summary plan;
  OK(ts_plan_buffers(&problem, NULL, offsets, &plan));
  EXPECT(plan.arena_bytes == 180 && offsets[0] == 80 && offsets[1] == 0);
  problem.lower = upper;
  problem.upper = lower;
  EXPECT(ts_plan_buffers(&problem, NULL, offsets, &plan) ==
         TS_INVALID_ARGUMENT);
}

static void TestVariables(ts_session* session, const char* path) {
  ts_variable* variable;
  ts_variable_info info;
  float values[6];
  int releases = 0;
  const int64_t axes[] = {1, 0};
  const ts_conversion road = {.axes = axes, .type = "BF16"};
  OK(ts_variable_assign(session, "w", &kMatrix, TS_MEMORY_DEVICE, &variable));
  OK(ts_variable_write(variable, kValues, sizeof kValues));
  ts_variable_release(variable);
  OK(ts_variable_convert(session, "w", &road, &variable));
  OK(ts_variable_describe(variable, &info));
  EXPECT(strcmp(info.stored.type, "BF16") == 0 && info.stored.shape[0] == 3);
  EXPECT(strcmp(info.original.layout, "plain") == 0 && info.size == 12);
  ts_variable_release(variable);

  const ts_metadata metadata = {"step", "7"};
  const ts_save_options save = {.metadata = &metadata, .metadata_count = 1};
  ts_checkpoint_info* loaded;
  OK(ts_checkpoint_save(session, path, &save, NULL));
  OK(ts_variable_free(session, "w"));
  EXPECT(ts_variable_find(session, "w", NULL) == TS_NOT_FOUND);
  const ts_load_options load = {.memory = TS_MEMORY_DEVICE};
  OK(ts_checkpoint_load(session, path, &load, &loaded));
  EXPECT(loaded->bytes == 24 && strcmp(loaded->metadata[0].value, "7") == 0);
  ts_checkpoint_info_release(loaded);
  OK(ts_variable_convert(session, "w", &road, NULL));

  ts_borrowed borrowed = {values, 1, Count, &releases};
  EXPECT(ts_variable_bind(session, "own", &kMatrix, TS_MEMORY_HOST, &borrowed,
                          NULL) != TS_OK);
  borrowed.size = sizeof values;
  OK(ts_variable_bind(session, "own", &kMatrix, TS_MEMORY_HOST, &borrowed,
                      NULL));
  ts_variable** all;
  size_t count;
  OK(ts_session_list(session, &all, &count));
  OK(ts_variable_free(session, "own"));
  EXPECT(count == 2 && releases == 0);
  OK(ts_variable_read(all[1], values, sizeof values));
  EXPECT(memcmp(values, kValues, sizeof values) == 0);
  ts_variable_list_release(all, count);
  EXPECT(releases == 1);
}

static void TestLogicalAddresses(ts_runtime* runtime) {
  ts_session* session;
  ts_variable* variable;
  uint64_t logical;
  void* address;
  EXPECT(ts_session_find(runtime, 2, &session) == TS_NOT_FOUND);
  OK(ts_session_find(runtime, 1, &session));
  OK(ts_variable_declare(session, "v", &kMatrix, TS_MEMORY_HOST, &logical));
  EXPECT(ts_session_translate(session, logical, 4, &address) != TS_OK);
  OK(ts_variable_assign(session, "v", &kMatrix, TS_MEMORY_HOST, &variable));
  OK(ts_variable_write(variable, kValues, sizeof kValues));
  OK(ts_session_translate(session, logical + 20, 4, &address));
  EXPECT(*(float*)address == 6);
  EXPECT(ts_session_translate(session, logical + 20, 5, &address) != TS_OK);
  ts_variable_release(variable);
  ts_session_release(session);
}

static void TestSavedPlan(ts_session* session, const char* path) {
  char plan[4096];
  ts_graph_source source = {kGraph};
  ts_graph* graph;
  OK(ts_graph_load(session, &source, 1, NULL, &graph));
  OK(ts_graph_save_plan(graph, path));
  ts_graph_release(graph);
  source.plan_json = ReadText(path, plan, sizeof plan);
  OK(ts_graph_load(session, &source, 1, NULL, &graph));
  ts_graph_release(graph);
}

static void TestGraphs(ts_runtime* runtime, ts_session* session) {
  const ts_graph_source sources[] = {{kGraph}, {kGraph}, {"{"}};
  ts_graph* graphs[3];
  ts_graph_info info;
  ts_run* run;
  int x;
  EXPECT(ts_graph_load(session, sources, 3, NULL, graphs) ==
         TS_INVALID_ARGUMENT);
  OK(ts_graph_load(session, sources, 2, NULL, graphs));
  OK(ts_graph_describe(graphs[0], &info));
  EXPECT(info.kernels == 1 && info.memory_bytes == 1088);
  EXPECT(strcmp(ts_graph_kernel_name(graphs[0], info.order[0]), "k") == 0);
  OK(ts_graph_find_tensor(graphs[0], "x", &x));
  OK(ts_graph_bind(graphs[0], x, &info));
  EXPECT(ts_graph_input(graphs[0], 0, 1) == &info);
  EXPECT(ts_graph_output(graphs[0], 0, 0) == ts_graph_address(graphs[1], 2));
  EXPECT(ts_graph_workspace(graphs[0], 0, 0) &&
         !ts_graph_workspace(graphs[0], 0, 1));
  OK(ts_run_start(graphs[0], NULL, &run));
  ts_graph_release(graphs[0]);
  EXPECT(ts_run_start(graphs[1], NULL, &run) == TS_UNAVAILABLE);
  ts_run_end(run);
  OK(ts_runtime_shutdown(runtime));
  EXPECT(ts_run_start(graphs[1], NULL, &run) == TS_FAILED_PRECONDITION);
  ts_graph_release(graphs[1]);
}

int main(void) {
  char path[4096];
  snprintf(path, sizeof path, "%s/file", getenv("TEST_TMPDIR"));
  ts_runtime_options options = {.simulated_devices = 1};
  ts_runtime* runtime;
  ts_session* session;
  OK(ts_parse_size("64MiB", &options.host_budget));
  OK(ts_runtime_create(&options, &runtime));
  OK(ts_session_create(runtime, 1, 0, NULL, &session));
  TestPools(runtime);
  TestTrace(runtime, path);
  TestPlan();
  TestVariables(session, path);
  TestLogicalAddresses(runtime);
  TestSavedPlan(session, path);
  TestGraphs(runtime, session);
  ts_runtime_destroy(runtime);
  ts_session_release(session);
  return 0;
}
