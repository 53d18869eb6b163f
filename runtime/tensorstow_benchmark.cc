// What the calls of an engine's inner loop cost through libtensorstow.so.

#include <cstdint>
#include <string>

#include "absl/log/absl_check.h"
#include "absl/strings/str_cat.h"
#include "benchmark/benchmark.h"
#include "tensorstow.h"

namespace {

void Require(ts_status status) {
  ABSL_CHECK(status == TS_OK) << ts_last_error();
}

// Kernels in a row, each with a weight of its own.
class Chain {
 public:
  explicit Chain(int64_t kernels) {
    Require(ts_runtime_create(nullptr, &runtime_));
    Require(ts_session_create(runtime_, 0, TS_HOST, nullptr, &session));
    std::string tensors = R"({"name": "t0", "size": 64, "space": "input"})";
    std::string calls;
    const ts_descriptor scalar = {"F32"};
    for (int64_t k = 1; k <= kernels; ++k) {
      Require(ts_variable_assign(session, absl::StrCat("w", k).c_str(), &scalar,
                                 TS_MEMORY_HOST, nullptr));
      absl::StrAppend(&tensors, R"(, {"name": "w)", k,
                      R"(", "size": 4, "space": "constant"}, {"name": "t)", k,
                      R"(", "size": )", 64 * (1 + k * 7919 % 1000), "}");
      absl::StrAppend(&calls, k == 1 ? "" : ",", R"({"name": "k)", k,
                      R"(", "inputs": ["w)", k, R"(", "t)", k - 1,
                      R"("], "outputs": ["t)", k, R"("]})");
    }
    json_ = absl::StrCat(R"({"version": 1, "tensors": [)", tensors,
                         R"(], "kernels": [)", calls, "]}");
  }
  ~Chain() {
    ts_session_release(session);
    ts_runtime_destroy(runtime_);
  }

  ts_graph* Load() const {
    const ts_graph_source source = {json_.c_str()};
    ts_graph* graph = nullptr;
    Require(ts_graph_load(session, &source, 1, nullptr, &graph));
    return graph;
  }

  ts_session* session = nullptr;

 private:
  ts_runtime* runtime_ = nullptr;
  std::string json_;
};

void AllocateAndFree(benchmark::State& state) {
  ts_pool* pool = nullptr;
  Require(
      ts_runtime_pool(ts_runtime_default(), TS_HOST, TS_MEMORY_HOST, &pool));
  const size_t size = state.range(0);
  for (auto _ : state) {
    void* block = nullptr;
    Require(ts_allocate(pool, size, 0, &block));
    Require(ts_free(pool, block, size));
  }
  ts_pool_release(pool);
}
BENCHMARK(AllocateAndFree)->Arg(4096)->Arg(4 << 20);

void LoadGraph(benchmark::State& state) {
  const Chain chain(state.range(0));
  for (auto _ : state) ts_graph_release(chain.Load());
}
BENCHMARK(LoadGraph)
    ->Arg(1000)
    ->Arg(100'000)
    ->Unit(benchmark::kMillisecond)
    ->UseRealTime();

void StartAndEndRun(benchmark::State& state) {
  const Chain chain(1000);
  ts_graph* graph = chain.Load();
  for (auto _ : state) {
    ts_run* run = nullptr;
    Require(ts_run_start(graph, nullptr, &run));
    ts_run_end(run);
  }
  ts_graph_release(graph);
}
BENCHMARK(StartAndEndRun);

void OutputAddress(benchmark::State& state) {
  const Chain chain(1024);
  ts_graph* graph = chain.Load();
  unsigned kernel = 0;
  for (auto _ : state) {
    benchmark::DoNotOptimize(ts_graph_output(graph, ++kernel % 1024, 0));
  }
  ts_graph_release(graph);
}
BENCHMARK(OutputAddress);

void FindVariable(benchmark::State& state) {
  const Chain chain(1000);
  for (auto _ : state) {
    ts_variable* variable = nullptr;
    Require(ts_variable_find(chain.session, "w500", &variable));
    ts_variable_release(variable);
  }
}
BENCHMARK(FindVariable);

}  // namespace
