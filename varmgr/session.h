// Named variables that outlive graphs, and that a session's graphs share.
//
//   Session session({.variable_budget = 1 << 30});
//   ABSL_ASSIGN_OR_RETURN(Variable w,
//                         session.Assign("w", {Dtype::kF32, {768, 768}}));
//   float* values = static_cast<float*>(session.Find("w").data());

#ifndef TENSORSTOW_VARMGR_SESSION_H_
#define TENSORSTOW_VARMGR_SESSION_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensorstow/arena/budget.h"
#include "tensorstow/varmgr/descriptor.h"
#include "tensorstow/varmgr/graph_records.h"
#include "tensorstow/varmgr/memory.h"
#include "tensorstow/varmgr/road.h"
#include "tensorstow/varmgr/session_options.h"
#include "tensorstow/varmgr/variable.h"

namespace tensorstow {

struct AssignOptions {
  MemoryKind kind = MemoryKind::kHost;
  std::optional<GraphId> graph = {};  // The graph that asks.
  bool zero = true;  // If false, new memory holds whatever it held before.
};

// A name has one copy for each descriptor, and one of them is current.
//
// Thread-safe. Find, Locate and Translate take no lock, and no call holds the
// session's lock while it allocates, copies or frees. A call that fails changes
// nothing. An exceeded budget is kResourceExhausted.
class Session {
 public:
  // Logical addresses start here, above every graph offset and every pointer.
  static constexpr uint64_t kLogicalBase = uint64_t{1} << 62;
  static constexpr size_t kMaxNameBytes = 1 << 16;
  static constexpr size_t kMaxCopies = 64;  // Of one name.

  explicit Session(const SessionOptions& options = {}, int64_t id = 0);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  int64_t id() const;
  int device_id() const;
  int64_t job_id() const;
  int version() const;
  const std::shared_ptr<Budget>& variable_budget() const;
  // The session charges nothing here: whoever loads a graph does.
  const std::shared_ptr<Budget>& graph_budget() const;
  // The part of the variable budget that one kind of memory takes.
  uint64_t used_bytes(MemoryKind kind) const;
  // Asks the provider, the first time.
  absl::StatusOr<std::shared_ptr<VariableMemory>> Memory(MemoryKind kind);

  // Frees every variable and forgets every graph. From then on look-ups find
  // nothing, and changes are kFailedPrecondition. Handles stay valid.
  void Close();
  absl::Status CheckOpen() const;

  // Variables ----------------------------------------------------------------

  // Charges the budget and gives a logical address, but takes no memory.
  // Like Assign, it makes the copy current, and accepts one that exists.
  absl::StatusOr<uint64_t> Declare(std::string_view name,
                                   const Descriptor& descriptor,
                                   const AssignOptions& options = {});
  // Declares the copy, and gives it memory if it has none.
  absl::StatusOr<Variable> Assign(std::string_view name,
                                  const Descriptor& descriptor,
                                  const AssignOptions& options = {});
  // Makes the caller's `size` bytes a new or declared copy's memory, at no
  // charge. `owner` is dropped after the last handle.
  absl::StatusOr<Variable> Bind(std::string_view name,
                                const Descriptor& descriptor, void* data,
                                uint64_t size,
                                const AssignOptions& options = {},
                                std::shared_ptr<void> owner = nullptr);

  // Together these add filled variables, all or none. Stage gives memory, with
  // any contents, that no look-up sees yet. The name must be new, or only
  // declared with this original form: it then keeps its kind and its road.
  absl::StatusOr<Variable> Stage(std::string_view name,
                                 const Descriptor& descriptor, MemoryKind kind);
  absl::Status Commit(std::span<const Variable> staged);

  // The current copy, or an empty handle.
  Variable Find(std::string_view name) const;
  Variable Find(std::string_view name, const Descriptor& stored) const;
  // Find, with kNotFound in place of an empty handle.
  absl::StatusOr<Variable> Get(std::string_view name) const;
  // The current copies, or all, in order of name.
  std::vector<Variable> List(bool every_copy = false) const;

  // Frees every copy of the name.
  absl::Status Free(std::string_view name);
  // Frees one. If it was current, the one before it becomes so.
  absl::Status Free(std::string_view name, const Descriptor& stored);

  // Logical addresses --------------------------------------------------------

  // The copy that holds the address, or an empty handle. No address is given
  // twice, so one that was freed or converted finds nothing.
  Variable Locate(uint64_t logical_address) const;
  // Fails unless all `size` bytes lie in one copy that has memory. The result
  // is valid while the session or a handle holds that copy.
  absl::StatusOr<void*> Translate(uint64_t logical_address,
                                  uint64_t size) const;

  // Forms --------------------------------------------------------------------

  // Gives the current copy another shape or layout of the same size and type.
  // Its bytes and addresses stay.
  absl::StatusOr<Variable> Relabel(std::string_view name,
                                   const Descriptor& descriptor);
  // Replaces the current copy with one at the road's end, at a new logical
  // address. Both are charged while the data moves. A variable is converted
  // once: the same road again does nothing, and another is refused.
  absl::StatusOr<Variable> Convert(std::string_view name, const Road& road,
                                   std::optional<GraphId> graph = {});
  // Fills `name` with `source`'s value cast to `type`, the first time only. If
  // `name` is new, it goes in `source`'s kind of memory.
  absl::StatusOr<Variable> Derive(std::string_view name,
                                  std::string_view source, Dtype type);
  absl::StatusOr<VariableHistory> History(std::string_view name) const;

  // Graphs -------------------------------------------------------------------

  // The variables need not exist yet. From now on, the graph needs rebuilding
  // when the current copy of one is converted, relabelled, displaced or freed.
  absl::Status AddGraph(GraphId graph, std::vector<std::string> variables);
  // Also removes its broadcast records.
  absl::Status RemoveGraph(GraphId graph);
  // False for an unknown graph.
  bool NeedsRebuild(GraphId graph) const;
  std::vector<GraphId> GraphsToRebuild() const;
  absl::Status FinishBuild(GraphId graph);
  // Gives zeroed memory to those of the graph's variables that have none, and
  // returns them all, in AddGraph's order. Fails if it needs rebuilding.
  absl::StatusOr<std::vector<Variable>> LoadGraph(GraphId graph);

  // Replaces any record of the same variable. The graph must use the variable,
  // and both sizes must be its stored size.
  absl::Status SetBroadcast(GraphId graph, BroadcastRecord record);
  // In order of variable.
  absl::StatusOr<std::vector<BroadcastRecord>> Broadcasts(GraphId graph) const;
  // From the variable to the op's input, and from the op's output back.
  absl::Status CopyToBroadcast(GraphId graph, std::string_view name,
                               const GraphBlock& block);
  absl::Status CopyFromBroadcast(GraphId graph, std::string_view name,
                                 const GraphBlock& block);

 private:
  struct State;

  const std::unique_ptr<State> state_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_VARMGR_SESSION_H_
