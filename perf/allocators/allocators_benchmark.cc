// Usage: allocators_benchmark PEER_PREFIX [TRACE_FOLDER] [--benchmark_...]
//
// Times the pool beside other allocators, each case in a process of its own.
// PEER_PREFIX is what `tools/environment allocators` prints.

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <functional>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "benchmark/benchmark.h"
#include "tensorstow/base/file.h"
#include "tensorstow/perf/allocators/peers.h"
#include "tensorstow/perf/allocators/workloads.h"
#include "tensorstow/pool/trace.h"

namespace tensorstow {
namespace {

using Workload = std::function<Figures(Contender)>;

// The traces that fit in a host's memory.
constexpr const char* kHostTraces[] = {
    "bert_base_infer_dyn_cpu", "maskrcnn_infer_cpu",  "resnet50_train_b8_cpu",
    "moe_train_cpu",           "bert_base_infer_dyn", "llama1b_generate"};

// A new process gives each case a cold allocator, and a peak RSS of its own.
std::optional<Figures> RunInChild(const std::string& name,
                                  const std::string& prefix,
                                  const Workload& workload) {
  static auto* shared = static_cast<Figures*>(
      mmap(nullptr, sizeof(Figures), PROT_READ | PROT_WRITE,
           MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  const pid_t child = fork();
  if (child == 0) {
    const absl::StatusOr<Contender> contender = LoadContender(name, prefix);
    if (contender.ok()) {
      *shared = workload(*contender);
    } else {
      std::cerr << contender.status() << "\n";
    }
    std::_Exit(contender.ok() ? 0 : 1);
  }
  int status = 1;
  if (child > 0) waitpid(child, &status, 0);
  return status == 0 ? std::optional(*shared) : std::nullopt;
}

void Record(const Figures& figures, benchmark::State& state) {
  if (figures.cold_seconds == 0) {
    state.SetIterationTime(figures.mean_ns * 1e-9);
    state.counters = {{"p50_ns", figures.p50_ns},
                      {"p99_ns", figures.p99_ns},
                      {"p99.9_ns", figures.p999_ns}};
  } else {
    state.SetIterationTime(figures.cold_seconds);
    state.counters = {{"cold_s", figures.cold_seconds},
                      {"warm_s", figures.warm_seconds},
                      {"rss_over_live", figures.rss_over_live},
                      {"warm_faults", figures.warm_faults}};
  }
}

void Register(const std::string& work, const std::string& prefix,
              const Workload& workload,
              const std::vector<std::string>& names = ContenderNames()) {
  for (const std::string& name : names) {
    const auto run = [=](benchmark::State& state) {
      while (state.KeepRunning()) {
        if (const auto figures = RunInChild(name, prefix, workload)) {
          Record(*figures, state);
        } else {
          state.SkipWithError("the child failed");
        }
      }
    };
    benchmark::RegisterBenchmark(absl::StrCat(work, "/", name), run)
        ->UseManualTime()
        ->Iterations(1);
  }
}

void RegisterPairs(const std::string& prefix) {
  for (uint32_t size = 64; size <= 64 << 20; size *= 16) {
    for (const int threads : {1, 2, 4, 16}) {
      Register(absl::StrCat("size/", threads, "/", size), prefix,
               [=](Contender contender) {
                 return PairsOfSize(contender, size, threads);
               });
    }
  }
  for (const int threads : {1, 2, 16}) {
    Register(absl::StrCat("hot/", threads), prefix,
             [=](Contender contender) { return HotPairs(contender, threads); });
    Register(absl::StrCat("hot_sized/", threads), prefix,
             [=](Contender peer) { return SizedHotPairs(peer, threads); },
             {"tcmalloc"});
    Register(absl::StrCat("hot_sized/", threads), prefix,
             [=](Contender) { return InlinedHotPairs(threads); },
             {"tensorstow"});
    if (threads == 1) continue;
    Register(absl::StrCat("handed_over/", threads), prefix,
             [=](Contender contender) {
               return HandedOverPairs(contender, threads);
             });
  }
}

absl::Status RegisterTraces(const std::string& prefix,
                            const std::string& folder) {
  for (const char* name : kHostTraces) {
    ABSL_ASSIGN_OR_RETURN(const std::string text,
                          ReadFile(absl::StrCat(folder, "/", name, ".csv")));
    ABSL_ASSIGN_OR_RETURN(Trace parsed, ParseTrace(text));
    const auto trace = std::make_shared<const Trace>(std::move(parsed));
    for (const int threads : {1, 2, 16}) {
      Register(absl::StrCat("untouched/", threads, "/", name), prefix,
               [=](Contender contender) {
                 return UntouchedTrace(contender, *trace, threads);
               });
    }
    Register(absl::StrCat("touched/", name), prefix, [=](Contender contender) {
      return TouchedTrace(contender, *trace);
    });
  }
  return absl::OkStatus();
}
}  // namespace
}  // namespace tensorstow

int main(int argc, char** argv) {
  // jemalloc has too much thread-local data to be loaded late without this.
  constexpr char kTunables[] = "GLIBC_TUNABLES";
  // NOLINTBEGIN(concurrency-mt-unsafe): no other thread has started.
  if (std::getenv(kTunables) == nullptr) {
    setenv(kTunables, "glibc.rtld.optional_static_tls=16384", 1);
    execv("/proc/self/exe", argv);
  }
  // NOLINTEND(concurrency-mt-unsafe)
  benchmark::Initialize(&argc, argv);
  if (argc != 2 && argc != 3) {
    std::cerr << "usage: allocators_benchmark PEER_PREFIX [TRACE_FOLDER] "
                 "[--benchmark_filter=...]\n";
    return 2;
  }
  tensorstow::RegisterPairs(argv[1]);
  const absl::Status status = argc == 3
                                  ? tensorstow::RegisterTraces(argv[1], argv[2])
                                  : absl::OkStatus();
  if (!status.ok()) {
    std::cerr << status << "\n";
    return 2;
  }
  benchmark::RunSpecifiedBenchmarks();
  return 0;
}
