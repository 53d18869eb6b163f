#include "tensorstow/pool/cuda/testing/rig.h"

#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "absl/log/absl_check.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_join.h"

namespace tensorstow {

extern const char kPatternPtx[];

namespace {

constexpr uint64_t kLateCycles = 2'000'000;  // About a millisecond.
constexpr unsigned kThreads = 256;
// Few enough that the kernels of several streams run side by side.
constexpr unsigned kBlocks = 16;

thread_local bool in_shelter = false;

// The simulator finds races by itself, so a sample of the words will do.
simulator::Work SimulatePattern(void** arguments) {
  constexpr uint64_t kStride = 16411;
  const PatternCall call = *static_cast<PatternCall*>(arguments[0]);
  const Range range = {reinterpret_cast<uint64_t>(call.words),
                       call.count * sizeof(PatternWord)};
  simulator::Work work;
  if (range.size != 0) {
    (call.mismatch != nullptr ? work.reads : work.writes).push_back(range);
  }
  work.effect = [=](simulator::Bytes bytes) {
    for (uint64_t i = 0; i < call.count; i += kStride) {
      const auto word = bytes(range.start + i * sizeof(PatternWord));
      const PatternWord value = call.seed + i;
      if (word.empty()) return;
      if (call.mismatch == nullptr) {
        std::memcpy(word.data(), &value, sizeof(value));
      } else if (std::memcmp(word.data(), &value, sizeof(value)) != 0) {
        *call.mismatch = 1;
      }
    }
  };
  return work;
}

}  // namespace

std::unique_ptr<Rig> Rig::Simulated(SimulatorOptions options) {
  const auto simulator = SimulatedDriver::Create(options);
  simulator->DefineKernel("Pattern", SimulatePattern);
  return std::unique_ptr<Rig>(
      new Rig(CudaDevice::Open(0, simulator->driver()).value(), simulator));
}

std::unique_ptr<Rig> Rig::Gpu() {
  // Held for good, since making a context takes a good part of a second.
  static const auto& device = *new auto(CudaDevice::Open(0));
  if (absl::IsUnavailable(device.status())) return nullptr;
  return std::unique_ptr<Rig>(new Rig(device.value(), nullptr));
}

Rig::Rig(std::shared_ptr<CudaDevice> device,
         std::shared_ptr<SimulatedDriver> simulator)
    : device_(std::move(device)),
      simulator_(std::move(simulator)),
      driver_(device_->driver()) {
  void* flag = nullptr;
  Do([&]() -> absl::Status {
    ABSL_RETURN_IF_ERROR(driver_.module_load_data(&module_, kPatternPtx));
    ABSL_RETURN_IF_ERROR(
        driver_.module_get_function(&kernel_, module_, "Pattern"));
    return driver_.mem_host_alloc(&flag, sizeof(PatternWord),
                                  CU_MEMHOSTALLOC_PORTABLE);
  });
  mismatch_ = new (flag) PatternWord(0);
}

Rig::~Rig() {
  Do([&]() -> absl::Status {
    ABSL_RETURN_IF_ERROR(driver_.ctx_synchronize());
    ABSL_RETURN_IF_ERROR(driver_.mem_free_host(mismatch_));
    return driver_.module_unload(module_);
  });
}

absl::Status Rig::Sheltered(absl::FunctionRef<absl::Status()> calls) {
  in_shelter = true;
  absl::Status status = calls();
  in_shelter = false;
  return status;
}

bool Rig::sheltered() { return in_shelter; }

void Rig::Do(absl::FunctionRef<absl::Status()> calls) {
  ABSL_CHECK_OK(Sheltered([&] { return device_->Run(calls); }));
}

CUstream Rig::NewStream(unsigned flags) {
  CUstream stream = nullptr;
  Do([&] { return driver_.stream_create(&stream, flags); });
  return stream;
}

void Rig::Destroy(CUstream stream) {
  Do([&] { return driver_.stream_destroy(stream); });
}

void Rig::Follow(CUstream later, CUstream earlier) {
  Do([&]() -> absl::Status {
    CUevent event = nullptr;
    ABSL_RETURN_IF_ERROR(driver_.event_create(&event, CU_EVENT_DISABLE_TIMING));
    ABSL_RETURN_IF_ERROR(driver_.event_record(event, earlier));
    ABSL_RETURN_IF_ERROR(driver_.stream_wait_event(later, event, 0));
    return driver_.event_destroy(event);
  });
}

void Rig::Synchronize(CUstream stream) {
  Do([&] { return driver_.stream_synchronize(stream); });
}

void Rig::Enqueue(CUstream stream, PatternCall call) {
  void* arguments[] = {&call};
  Do([&] {
    return driver_.launch_kernel(kernel_, kBlocks, 1, 1, kThreads, 1, 1, 0,
                                 stream, arguments, nullptr);
  });
}

void Rig::Fill(CUstream stream, void* block, size_t size, uint64_t seed) {
  Enqueue(stream, {static_cast<PatternWord*>(block), size / sizeof(PatternWord),
                   seed << 32, 0, nullptr});
}

void Rig::Check(CUstream stream, void* block, size_t size, uint64_t seed,
                bool late) {
  Enqueue(stream, {static_cast<PatternWord*>(block), size / sizeof(PatternWord),
                   seed << 32, late ? kLateCycles : 0, mismatch_});
}

CUgraphExec Rig::Capture(CUstream stream, absl::FunctionRef<void()> enqueue) {
  Do([&] {
    return driver_.stream_begin_capture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  });
  enqueue();
  CUgraphExec exec = nullptr;
  Do([&]() -> absl::Status {
    CUgraph graph = nullptr;
    ABSL_RETURN_IF_ERROR(driver_.stream_end_capture(stream, &graph));
    ABSL_RETURN_IF_ERROR(driver_.graph_instantiate(&exec, graph, 0));
    return driver_.graph_destroy(graph);
  });
  return exec;
}

void Rig::Launch(CUgraphExec graph, CUstream stream) {
  Do([&] { return driver_.graph_launch(graph, stream); });
}

void Rig::Destroy(CUgraphExec graph) {
  Do([&] { return driver_.graph_exec_destroy(graph); });
}

absl::Status Rig::Verdict() {
  Do([&] { return driver_.ctx_synchronize(); });
  std::vector<std::string> findings;
  if (simulator_ != nullptr) findings = simulator_->TakeViolations();
  if (std::exchange(*mismatch_, 0) != 0) {
    findings.emplace_back("a kernel found a wrong word");
  }
  return findings.empty() ? absl::OkStatus()
                          : absl::DataLossError(absl::StrJoin(findings, "; "));
}

}  // namespace tensorstow
