#include "tensorstow/runtime/testing/runtime_subject.h"

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/reuse/graph/builder.h"

namespace tensorstow {
namespace {

constexpr int kActsPerDisturbance = 4;
constexpr int kMaxKernels = 8;
// A run's seeds, one for each tensor.
constexpr uint64_t kSeedsPerRun = 2 * kMaxKernels + 1;
constexpr size_t kWord = sizeof(uint64_t);

// Tensor 0 is the weight.
KernelGraph RandomGraph(Program& program, const std::string& weight,
                        int64_t weight_bytes) {
  GraphBuilder builder;
  std::vector<int> made = {builder.Constant(weight, weight_bytes)};
  for (int k = 1 + program.Below(kMaxKernels); k > 0; --k) {
    auto kernel = builder.AddKernel(
        absl::StrCat("k", k), {made[program.Below(made.size())], made.back()});
    kernel.Workspace(kWord * program.Size(12));
    made.push_back(
        kernel.Output(absl::StrCat("t", k), kWord * program.Size(16)));
  }
  return builder.graph();
}

// What a lack of memory or a race with another thread may rightly cause.
bool Excused(const absl::Status& status) {
  return absl::IsResourceExhausted(status) || absl::IsAlreadyExists(status) ||
         absl::IsNotFound(status) || absl::IsFailedPrecondition(status) ||
         absl::IsUnavailable(status) || absl::IsAborted(status);
}

}  // namespace

// Two graphs that share their memory and a weight.
struct RuntimeSubject::Model {
  std::shared_ptr<Session> session;
  std::string weight;
  uint64_t seed = 0;  // Of the weight's pattern.
  std::array<KernelGraph, 2> graphs;
  std::vector<std::shared_ptr<LoadedGraph>> loaded;
};

RuntimeSubject::RuntimeSubject(std::unique_ptr<Rig> rig, uint64_t limit,
                               Faults& faults)
    : rig_(std::move(rig)), limit_(limit) {
  RuntimeOptions options = {limit, limit};
  if (rig_ != nullptr) {
    for (CUstream& stream : streams_) stream = rig_->NewStream();
  }
  if (SimulatedDriver* simulator = rig_ ? rig_->simulator() : nullptr) {
    options.driver = simulator->driver();
    objects_before_ = simulator->LiveObjects();
    simulator->SetFaults([&faults](std::string_view symbol) {
      return (symbol.starts_with("cuMem") || symbol.starts_with("cuEvent")) &&
             !Rig::sheltered() && faults.Next();
    });
  }
  runtime_ = std::make_unique<Runtime>(std::move(options));
  device_ = runtime_->GetDevice(rig_ ? 0 : kHostDevice).value();
  pool_.emplace(device_->GetPool(PoolKind::kDevice).value());
}

RuntimeSubject::~RuntimeSubject() {
  if (rig_ == nullptr) return;
  if (rig_->simulator() != nullptr) rig_->simulator()->SetFaults(nullptr);
  for (CUstream stream : streams_) rig_->Destroy(stream);
}

void RuntimeSubject::Fill(CUstream stream, void* block, size_t size,
                          uint64_t seed) {
  if (rig_ != nullptr) return rig_->Fill(stream, block, size, seed);
  for (uint64_t& word :
       std::span(static_cast<uint64_t*>(block), size / kWord)) {
    word = seed;
  }
}

void RuntimeSubject::Check(CUstream stream, void* block, size_t size,
                           uint64_t seed) {
  if (rig_ != nullptr)
    return rig_->Check(stream, block, size, seed, /*late=*/true);
  for (uint64_t word : std::span(static_cast<uint64_t*>(block), size / kWord)) {
    if (word != seed) corrupt_ = true;
  }
}

std::shared_ptr<RuntimeSubject::Model> RuntimeSubject::Pick(
    Program& program, std::optional<std::shared_ptr<Model>> replacement) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Model>& slot = models_[program.Below(models_.size())];
  return replacement ? std::exchange(slot, *std::move(replacement)) : slot;
}

absl::Status RuntimeSubject::Load(Program& program) {
  const auto model = std::make_shared<Model>();
  const int64_t id = program.Below(kSessions);
  model->session = runtime_->FindSession(id);
  if (model->session == nullptr) {
    ABSL_ASSIGN_OR_RETURN(
        model->session,
        runtime_->CreateSession(id, {.device_id = device_->id()}));
  }
  model->seed = seeds_++;
  model->weight = absl::StrCat("w", model->seed);
  const int64_t rows = program.Size(16);
  ABSL_ASSIGN_OR_RETURN(
      const Variable weight,
      model->session->Assign(
          model->weight, {Dtype::kF32, {rows, 2}},
          {program.Below(4) == 0 ? MemoryKind::kRemote : MemoryKind::kDevice}));
  Fill(streams_[0], weight.data(), weight.size(), model->seed);
  if (rig_ != nullptr) rig_->Synchronize(streams_[0]);

  std::vector<GraphSource> sources;
  for (KernelGraph& graph : model->graphs) {
    graph = RandomGraph(program, model->weight, weight.size());
    sources.push_back({&graph});
  }
  ABSL_ASSIGN_OR_RETURN(
      model->loaded,
      runtime_->LoadGraphs(model->session, sources, {{.threads = 1}}));
  Pick(program, model);
  return absl::OkStatus();
}

absl::Status RuntimeSubject::Run(Program& program) {
  const std::shared_ptr<Model> model = Pick(program);
  if (model == nullptr) return absl::OkStatus();
  const int which = program.Below(model->graphs.size());
  const KernelGraph& graph = model->graphs[which];
  LoadedGraph& loaded = *model->loaded[which];
  CUstream stream = streams_[program.Below(streams_.size())];
  ABSL_ASSIGN_OR_RETURN(const GraphRun run, loaded.StartRun(stream));
  const uint64_t first = seeds_.fetch_add(kSeedsPerRun);
  const auto each = [&](const std::vector<int>& tensors, auto kernel) {
    for (const int tensor : tensors) {
      (this->*kernel)(stream, loaded.addresses().Address(tensor),
                      graph.tensors[tensor].size,
                      tensor == 0 ? model->seed : first + tensor);
    }
  };
  for (const int index : loaded.plan().order) {
    const Kernel& kernel = graph.kernels[index];
    each(kernel.outputs, &RuntimeSubject::Fill);
    each(kernel.workspaces, &RuntimeSubject::Fill);
    each(kernel.inputs, &RuntimeSubject::Check);
  }
  return absl::OkStatus();
}

absl::Status RuntimeSubject::ChangeWeight(Program& program) {
  const std::shared_ptr<Model> model = Pick(program);
  if (model == nullptr) return absl::OkStatus();
  if (program.Below(2) == 0) return model->session->Free(model->weight);
  ABSL_ASSIGN_OR_RETURN(const Variable weight,
                        model->session->Get(model->weight));
  ABSL_ASSIGN_OR_RETURN(Road road, Road::From(weight.original()));
  ABSL_RETURN_IF_ERROR(road.Transpose(Extents{1, 0}));
  return model->session->Convert(model->weight, road).status();
}

absl::Status RuntimeSubject::Act(Program& program) {
  switch (program.Below(16)) {
    case 0:
      return runtime_->RemoveSession(program.Below(kSessions));
    case 1:
      runtime_->Trim();
      return absl::OkStatus();
    case 2:
      return pool_->Disturb(program);
    case 3:
      return device_->SetBudget(limit_ >> program.Below(2));
    case 4:
      return ChangeWeight(program);
    case 5:
      Pick(program, nullptr);
      return absl::OkStatus();
    case 6:
    case 7:
    case 8:
      return Load(program);
    default:
      return Run(program);
  }
}

absl::Status RuntimeSubject::Disturb(Program& program) {
  for (int i = 0; i < kActsPerDisturbance; ++i) {
    if (absl::Status status = Act(program); !status.ok() && !Excused(status)) {
      return status;
    }
  }
  return absl::OkStatus();
}

absl::Status RuntimeSubject::CheckEmpty() {
  ABSL_RETURN_IF_ERROR(runtime_->Shutdown());
  models_ = {};
  ABSL_RETURN_IF_ERROR(pool_->CheckEmpty());
  runtime_->Trim();
  if (corrupt_) return absl::DataLossError("a kernel found a wrong word");
  if (device_->budget().used() != 0 || device_->budget().peak() > limit_) {
    return absl::InternalError("the budget is still charged, or was passed");
  }
  pool_.reset();
  device_.reset();
  runtime_.reset();
  if (rig_ == nullptr) return absl::OkStatus();
  if (rig_->simulator() &&
      rig_->simulator()->LiveObjects() != objects_before_) {
    return absl::InternalError("objects of the driver have leaked");
  }
  return rig_->Verdict();
}

}  // namespace tensorstow
