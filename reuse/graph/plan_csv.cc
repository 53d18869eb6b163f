#include "tensorstow/reuse/graph/plan_csv.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tensorstow/base/csv.h"
#include "tensorstow/reuse/graph/chunks.h"
#include "tensorstow/reuse/graph/verifier.h"
#include "tensorstow/reuse/problem_csv.h"

namespace tensorstow {

absl::StatusOr<std::string> SavePlanCsv(const KernelGraph& graph,
                                        const GraphSolution& solution) {
  const GraphProblem& lowered = solution.lowered;
  const GraphPlan& plan = solution.plan;
  std::string table =
      FormatProblemCsv(lowered.problem, solution.placement.offsets);
  if (plan.chunks.size() == 1 && graph.memories.size() == 1) return table;
  ABSL_ASSIGN_OR_RETURN(CsvReader csv, CsvReader::Open(table, {{"id"}}));
  std::vector<std::string> cells = csv.header();
  cells.insert(cells.end(), {"chunk", "memory"});
  std::string text;
  AppendCsvRow(cells, text);
  for (int b = 0; csv.Next(); ++b) {
    const TensorBlock& block = lowered.blocks[lowered.origins[b].block];
    const int chunk = plan.places[block.members[0].tensor].chunk;
    cells = csv.cells();
    cells.push_back(absl::StrCat(chunk));
    cells.push_back(graph.memories[plan.chunks[chunk].memory].name);
    AppendCsvRow(cells, text);
  }
  ABSL_RETURN_IF_ERROR(csv.status());
  return text;
}

absl::StatusOr<PlanTable> PlanTable::Parse(std::string_view text) {
  ABSL_ASSIGN_OR_RETURN(Problem problem, ParseProblemCsv(text));
  ABSL_ASSIGN_OR_RETURN(CsvReader csv, CsvReader::Open(text, {{"size"}}));
  const std::optional<int> chunk_column = csv.Find({"chunk"});
  const std::optional<int> memory_column = csv.Find({"memory"});
  PlanTable table;
  for (Buffer& buffer : problem.buffers) {
    if (!csv.Next() || !buffer.offset) return csv.Error("there is no offset");
    ABSL_ASSIGN_OR_RETURN(const auto chunk, csv.OptionalInteger(chunk_column));
    if (chunk && (*chunk < 0 || *chunk >= kMaxPlanChunks)) {
      return csv.Error(
          absl::StrCat("a chunk is a number below ", kMaxPlanChunks));
    }
    table.alignment_ = std::max(table.alignment_, buffer.alignment);
    table.rows_.push_back({std::move(buffer),
                           static_cast<int>(chunk.value_or(0)),
                           memory_column ? csv.cells()[*memory_column] : ""});
  }
  return table;
}

absl::StatusOr<std::vector<int>> PlanTable::Match(
    const GraphProblem& lowered) const {
  absl::flat_hash_map<std::string_view, int> by_id;
  for (int r = 0; r < rows_.size(); ++r) by_id[rows_[r].buffer.id] = r;
  std::vector<int> rows;
  for (const Buffer& needed : lowered.problem.buffers) {
    const auto found = by_id.find(needed.id);
    if (found == by_id.end()) {
      return absl::FailedPreconditionError(
          absl::StrCat("the plan lacks '", needed.id, "'"));
    }
    const Buffer& given = rows_[rows.emplace_back(found->second)].buffer;
    if (given.size < needed.size || given.lower != needed.lower ||
        given.upper != needed.upper) {
      return absl::FailedPreconditionError(absl::StrFormat(
          "'%s' needs %d bytes from %d to %d, but has %d from %d to %d in the "
          "plan",
          needed.id, needed.size, needed.lower, needed.upper, given.size,
          given.lower, given.upper));
    }
  }
  if (rows.size() == rows_.size()) return rows;
  return absl::FailedPreconditionError(absl::StrFormat(
      "the plan has %d rows for %d buffers", rows_.size(), rows.size()));
}

// Each chunk reaches from the top of the one before it to its own top.
absl::StatusOr<std::vector<PlanChunk>> PlanTable::Chunks(
    const KernelGraph& graph) const {
  std::vector<PlanChunk> chunks(1);
  std::vector<const Row*> firsts(1);
  for (const Row& row : rows_) {
    chunks.resize(std::max<size_t>(chunks.size(), row.chunk + 1));
    firsts.resize(chunks.size());
    PlanChunk& chunk = chunks[row.chunk];
    chunk.bytes = std::max(chunk.bytes, *row.buffer.offset + row.buffer.size);
    if (firsts[row.chunk] == nullptr) {
      firsts[row.chunk] = &row;
      if (row.memory.empty()) continue;
      chunk.memory =
          std::ranges::find(graph.memories, row.memory, &GraphMemory::name) -
          graph.memories.begin();
    }
    if (chunk.memory == graph.memories.size() ||
        row.memory != firsts[row.chunk]->memory) {
      return absl::FailedPreconditionError(absl::StrFormat(
          "chunk %d cannot be in the memory '%s'", row.chunk, row.memory));
    }
  }
  int64_t base = 0;
  for (PlanChunk& chunk : chunks) {
    chunk.bytes = std::max<int64_t>(chunk.bytes - base, 0);
    base += chunk.bytes;
  }
  return chunks;
}

absl::StatusOr<GraphPlan> PlanTable::Load(const KernelGraph& graph,
                                          const GraphProblem& lowered) const {
  ABSL_ASSIGN_OR_RETURN(const std::vector<int> rows, Match(lowered));
  GraphPlan plan = {.fingerprint = Fingerprint(graph), .order = lowered.order};
  ABSL_ASSIGN_OR_RETURN(plan.chunks, Chunks(graph));
  std::vector<int64_t> bases = {0};
  for (const PlanChunk& chunk : plan.chunks) {
    bases.push_back(bases.back() + chunk.bytes);
  }
  std::vector<TensorPlace> places;
  places.reserve(rows.size());
  for (const int r : rows) {
    const Row& row = rows_[r];
    places.push_back(
        {.chunk = row.chunk, .offset = *row.buffer.offset - bases[row.chunk]});
  }
  // A block is placed as one, so the verifier would not see a row that strays.
  for (const Tie& tie : lowered.problem.ties) {
    TensorPlace wanted = places[tie.base];
    wanted.offset += tie.distance;
    if (places[tie.buffer] == wanted) continue;
    return absl::FailedPreconditionError(
        absl::StrFormat("'%s' must lie %d bytes from '%s'",
                        lowered.problem.buffers[tie.buffer].id, tie.distance,
                        lowered.problem.buffers[tie.base].id));
  }
  plan.places = PlaceTensors(graph, lowered, places);
  ABSL_RETURN_IF_ERROR(VerifyGraphPlan(graph, plan));
  return plan;
}

}  // namespace tensorstow
