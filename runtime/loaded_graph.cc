#include "tensorstow/runtime/loaded_graph.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/base/size.h"
#include "tensorstow/reuse/graph/planner.h"
#include "tensorstow/reuse/graph/verifier.h"
#include "tensorstow/varmgr/zero_fill.h"

namespace tensorstow {
namespace {

// Far above the ids that a caller gives to graphs of its own.
GraphId NextGraphId() {
  static std::atomic<GraphId> next = GraphId{1} << 62;
  return next++;
}

absl::StatusOr<GraphPlan> PlanOf(const GraphSource& source,
                                 const SolveOptions& options) {
  if (source.graph == nullptr) {
    return absl::InvalidArgumentError("a source has no graph");
  }
  if (source.memories.size() > source.graph->memories.size() ||
      std::ranges::any_of(source.memories, [](MemoryKind kind) {
        return static_cast<int>(kind) >= kMemoryKinds;
      })) {
    return absl::InvalidArgumentError(
        "the kinds of memory do not match the graph's memories");
  }
  if (source.plan == nullptr) return PlanGraph(*source.graph, options);
  ABSL_RETURN_IF_ERROR(VerifyGraphPlan(*source.graph, *source.plan));
  return *source.plan;
}

MemoryKind KindOf(const GraphSource& source, int memory) {
  return memory < source.memories.size() ? source.memories[memory]
                                         : MemoryKind::kDevice;
}

PlanNeeds NeedsOf(const GraphSource& source, const GraphPlan& plan) {
  PlanNeeds needs = {.alignment =
                         static_cast<uint64_t>(source.graph->alignment)};
  for (const auto& [memory, bytes] : plan.chunks) {
    needs.chunks.push_back(
        {KindOf(source, memory), static_cast<uint64_t>(bytes)});
  }
  return needs;
}

// Whether a GPU's graph can use memory of the one kind for the other.
bool Serves(MemoryKind kind, MemoryKind wanted) {
  if (kind == MemoryKind::kDevice) return wanted != MemoryKind::kHost;
  return kind != MemoryKind::kHost || wanted == MemoryKind::kHost ||
         wanted == MemoryKind::kPinned;
}

absl::Status CheckVariable(const GraphSource& source, int index,
                           const Variable& variable, bool on_gpu) {
  const GraphTensor& tensor = source.graph->tensors[index];
  if (variable.size() != tensor.size) {
    return absl::InvalidArgumentError(absl::StrCat(
        "tensor \"", tensor.name, "\" has ", FormatSize(tensor.size),
        ", but its variable is ", ToString(variable.descriptor()), " with ",
        FormatSize(variable.size())));
  }
  if (!on_gpu || tensor.size == 0) return absl::OkStatus();
  const int first = std::max(tensor.memory, 0);
  const int end = tensor.memory >= 0
                      ? first + 1
                      : std::max<int>(source.graph->memories.size(), 1);
  for (int memory = first; memory < end; ++memory) {
    if (Serves(variable.kind(), KindOf(source, memory)))
      return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "tensor \"", tensor.name, "\" belongs in ",
      MemoryKindName(KindOf(source, first)), " memory, but its variable is in ",
      MemoryKindName(variable.kind()), " memory"));
}

}  // namespace

GraphRun::~GraphRun() {
  if (graph_ == nullptr) return;
  graph_->memory_->End(stream_);
  graph_->gate_->Leave();
}

absl::StatusOr<std::vector<std::shared_ptr<LoadedGraph>>> LoadedGraph::Load(
    const std::shared_ptr<Session>& session,
    const std::shared_ptr<CudaDevice>& cuda,
    const std::shared_ptr<RunGate>& gate, std::span<const GraphSource> sources,
    const GraphLoadOptions& options) {
  std::shared_ptr<PlanMemory> memory;
  if (options.share_with != nullptr) {
    memory = options.share_with->memory_;
    if (memory->cuda() != cuda || options.share_with->gate_ != gate) {
      return absl::InvalidArgumentError(
          "only graphs on one device of one runtime can share memory");
    }
  }
  std::vector<std::shared_ptr<LoadedGraph>> graphs;
  std::vector<PlanNeeds> needs;
  for (const GraphSource& source : sources) {
    ABSL_ASSIGN_OR_RETURN(GraphPlan plan, PlanOf(source, options.solve));
    needs.push_back(NeedsOf(source, plan));
    graphs.emplace_back(new LoadedGraph(session, gate, std::move(plan)));
  }
  if (memory == nullptr) {
    ABSL_ASSIGN_OR_RETURN(memory, PlanMemory::Create(*session, cuda, needs));
  }
  std::vector<Variable> used;
  for (size_t i = 0; i < sources.size(); ++i) {
    ABSL_RETURN_IF_ERROR(graphs[i]->Place(sources[i], needs[i], memory));
    ABSL_RETURN_IF_ERROR(graphs[i]->BindExternals(sources[i]));
    used.append_range(graphs[i]->variables_);
  }
  // Last, and for all the graphs at once, because it changes the session.
  ABSL_RETURN_IF_ERROR(varmgr::FillDeclared(*session, used));
  for (size_t i = 0; i < sources.size(); ++i) {
    ABSL_RETURN_IF_ERROR(graphs[i]->TakeVariables(sources[i]));
  }
  return graphs;
}

LoadedGraph::LoadedGraph(std::shared_ptr<Session> session,
                         std::shared_ptr<RunGate> gate, GraphPlan plan)
    : id_(NextGraphId()),
      session_(std::move(session)),
      gate_(std::move(gate)),
      plan_(std::move(plan)) {}

LoadedGraph::~LoadedGraph() {
  // Kernels may yet read a variable that the caller's memory is bound to.
  if (bound_ && memory_->cuda() != nullptr) {
    Insist([&] { return memory_->cuda()->Synchronize(); });
  }
  session_->RemoveGraph(id_).IgnoreError();  // Its session may have closed.
}

absl::Status LoadedGraph::Place(const GraphSource& source,
                                const PlanNeeds& needs,
                                std::shared_ptr<PlanMemory> memory) {
  memory_ = std::move(memory);
  ABSL_ASSIGN_OR_RETURN(blocks_, memory_->Serve(needs));
  std::vector<void*> chunks;
  chunks.reserve(blocks_.size());
  for (const GraphBlock& block : blocks_) chunks.push_back(block.data);
  ABSL_ASSIGN_OR_RETURN(bound_,
                        BoundPlan::Create(*source.graph, plan_, chunks));
  return absl::OkStatus();
}

absl::Status LoadedGraph::BindExternals(const GraphSource& source) {
  std::map<std::string, void*> unused = source.addresses;
  std::vector<std::string> names;
  for (int index = 0; index < plan_.places.size(); ++index) {
    if (plan_.places[index].within != index) continue;
    const GraphTensor& tensor = source.graph->tensors[index];
    if (const auto given = unused.extract(tensor.name)) {
      ABSL_RETURN_IF_ERROR(Bind(index, given.mapped()));
    } else if (const Variable variable = session_->Find(tensor.name)) {
      ABSL_RETURN_IF_ERROR(
          CheckVariable(source, index, variable, memory_->cuda() != nullptr));
      names.push_back(tensor.name);
      variable_tensors_.push_back(index);
      variables_.push_back(variable);
    } else if (tensor.space == TensorSpace::kConstant && tensor.size != 0) {
      return absl::NotFoundError(absl::StrCat(
          "constant \"", tensor.name, "\" has no variable and no address"));
    }
  }
  if (!unused.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat("no constant, input or output is called \"",
                     unused.begin()->first, "\""));
  }
  return session_->AddGraph(id_, std::move(names));
}

absl::Status LoadedGraph::TakeVariables(const GraphSource& source) {
  ABSL_ASSIGN_OR_RETURN(variables_, session_->LoadGraph(id_));
  for (size_t i = 0; i < variables_.size(); ++i) {
    const int tensor = variable_tensors_[i];
    // Another thread may have changed it before the graph was added.
    ABSL_RETURN_IF_ERROR(CheckVariable(source, tensor, variables_[i],
                                       memory_->cuda() != nullptr));
    ABSL_RETURN_IF_ERROR(Bind(tensor, variables_[i].data()));
  }
  return absl::OkStatus();
}

absl::StatusOr<GraphRun> LoadedGraph::StartRun(CUstream stream) {
  ABSL_RETURN_IF_ERROR(gate_->Enter());
  absl::Status started =
      session_->NeedsRebuild(id_)
          ? absl::FailedPreconditionError(
                "a variable of the graph has changed its form or been freed: "
                "load the graph again")
          : memory_->Begin(stream);
  if (started.ok()) return GraphRun(shared_from_this(), stream);
  gate_->Leave();
  return started;
}

}  // namespace tensorstow
