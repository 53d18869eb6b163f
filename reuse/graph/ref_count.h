// The reference-counting mode, for graphs whose sizes are known only as they
// run. It says what to allocate before each kernel, and what to free after it.
//
//   RefCountRun run(graph);  // One for each execution in flight.
//   for (int block : run.BeginStep()) Allocate(block);
//   for (int k : graph.order()) {
//     for (int block : *run.Start(k)) Allocate(block);
//     Launch(k);
//     for (int block : *run.Finish(k)) Free(block);
//   }
//   for (int block : run.EndStep()) Free(block);
//
// A block is a tensor together with those that must lie in or beside it.

#ifndef TENSORSTOW_REUSE_GRAPH_REF_COUNT_H_
#define TENSORSTOW_REUSE_GRAPH_REF_COUNT_H_

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "tensorstow/reuse/graph/graph.h"

namespace tensorstow {

// Immutable, thread-safe and cheap to copy.
class RefCountGraph {
 public:
  struct Member {
    int tensor = 0;
    int64_t offset = 0;
  };
  struct Allocation {
    int64_t bytes = 0;  // At the graph's alignment. May be 0.
    int memory = -1;    // The one that it asks for, if any.
    std::vector<Member> members;
  };

  // Fails as PlanGraph does. The graph's sizes serve only to check that its
  // aliases and lists agree, so any typical ones will do.
  static absl::StatusOr<RefCountGraph> Create(KernelGraph graph);

  const KernelGraph& graph() const;
  std::span<const int> order() const;  // One legal order of the kernels.
  int blocks() const;

  // Lays a block out for this step's sizes, in time linear in its members. All
  // of their sizes must be known by now, save those of aliases: answer 0 for
  // one that is not.
  absl::StatusOr<Allocation> LayOut(
      int block, absl::FunctionRef<int64_t(int tensor)> size) const;

 private:
  friend class RefCountRun;
  struct Shared;
  explicit RefCountGraph(std::shared_ptr<const Shared> shared)
      : shared_(std::move(shared)) {}

  std::shared_ptr<const Shared> shared_;
};

// The counters of one execution. Not thread-safe, but any number may run at
// once on one graph. A returned list is valid until the next call. Start and
// Finish take time linear in the kernel's edges, and change nothing on failure.
class RefCountRun {
 public:
  explicit RefCountRun(const RefCountGraph& graph);

  // The blocks that are needed from the step's start.
  std::span<const int> BeginStep();
  // The blocks to allocate before launching the kernel. Fails unless all that
  // it waits for have been started.
  absl::StatusOr<std::span<const int>> Start(int kernel);
  // The blocks to free. Call it once the kernel has completed, or right after
  // its launch if the allocator orders reuse after the streams that used them.
  absl::StatusOr<std::span<const int>> Finish(int kernel);
  // All blocks still held: the tensors that stay, and more if the step was
  // abandoned. Resets the counters for the next step.
  std::span<const int> EndStep();

 private:
  enum class State : char { kWaiting, kStarted, kFinished };

  void Reset();
  std::span<const int> Hold(std::span<const int> blocks);
  absl::Status Expect(int kernel, State state) const;

  std::shared_ptr<const RefCountGraph::Shared> shared_;
  std::vector<State> states_;   // By kernel.
  std::vector<int> uses_left_;  // These two are by block.
  std::vector<bool> held_;
  std::vector<int> answer_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_GRAPH_REF_COUNT_H_
