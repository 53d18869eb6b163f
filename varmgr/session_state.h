// What the parts of Session share.

#ifndef TENSORSTOW_VARMGR_SESSION_STATE_H_
#define TENSORSTOW_VARMGR_SESSION_STATE_H_

#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensorstow/varmgr/graph_table.h"
#include "tensorstow/varmgr/ledger.h"
#include "tensorstow/varmgr/logical_space.h"
#include "tensorstow/varmgr/session.h"
#include "tensorstow/varmgr/variable_table.h"

namespace tensorstow {

struct Session::State {
  using Copies = varmgr::VariableTable::Copies;
  using Record = varmgr::Record;

  // A change to one name, which may take long. Other changes to the name wait
  // for it, and the session stays unlocked until Publish.
  class Change {
   public:
    Change(State& state, std::string_view name);
    Change(const Change&) = delete;
    Change& operator=(const Change&) = delete;
    ~Change();

    // The name as it was when the change began.
    const varmgr::VariableTable::Entry& before() const { return before_; }
    absl::StatusOr<Variable> Current() const;
    // Empty if there is no such copy.
    Variable CopyOf(const Descriptor& stored) const;
    Copies Without(const Variable& copy) const;

    // Locks the session until the change ends. Fails if Close, which waits for
    // no change, has overtaken it.
    absl::Status Lock();
    // After Lock: makes `record` the current copy, in place of `old`, if any.
    // It gets a logical address if it has none.
    absl::StatusOr<Variable> Publish(Record record, const Variable& old);
    // After Lock.
    void Set(const Copies& copies) { state_.Set(name_, copies, garbage_); }
    varmgr::VariableTable::Entry& after() {
      return *state_.variables.EntryOf(name_);
    }

   private:
    State& state_;
    const std::string name_;
    varmgr::VariableTable::Entry before_;
    varmgr::Garbage garbage_;
    std::unique_lock<std::mutex> lock_;
  };

  State(const SessionOptions& session_options, int64_t session_id);

  // These need no lock.
  absl::StatusOr<std::shared_ptr<VariableMemory>> Memory(MemoryKind kind);
  // Checks its arguments, and takes nothing.
  static absl::StatusOr<Record> Describe(std::string_view name,
                                         const Descriptor& descriptor,
                                         MemoryKind kind);
  absl::Status GiveCharge(Record& record) const;
  absl::Status GiveMemory(Record& record, bool zero);
  // Declare, Assign and Bind. `provide` completes the new or existing record.
  absl::StatusOr<Variable> Place(
      std::string_view name, const Descriptor& descriptor,
      const AssignOptions& assign,
      absl::FunctionRef<absl::Status(Record&)> provide);

  absl::Status CopyBroadcast(GraphId graph, std::string_view name,
                             const GraphBlock& block, bool to_input);
  absl::Status CheckOpen() const;

  // These need the mutex.
  absl::StatusOr<std::vector<Variable>> VariablesOf(GraphId graph);
  absl::Status CheckAddresses(const Record& record, uint64_t count) const;
  absl::StatusOr<varmgr::GraphTable::Graph*> GraphOf(GraphId graph);
  void Set(std::string_view name, const Copies& copies,
           varmgr::Garbage& garbage);

  const int64_t id;
  const SessionOptions options;
  const std::shared_ptr<varmgr::Ledger> ledger;
  const std::shared_ptr<Budget> graph_budget;

  // A slow provider holds up only those who want the same kind.
  struct LazyMemory {
    std::mutex mutex;
    std::shared_ptr<VariableMemory> memory;
  };
  std::array<LazyMemory, kMemoryKinds> memories;
  std::atomic<bool> closed = false;

  alignas(64) varmgr::VariableTable variables;
  alignas(64) std::mutex mutex;
  std::condition_variable change_ended;
  absl::flat_hash_set<std::string> changing;
  varmgr::LogicalSpace addresses;
  varmgr::GraphTable graphs;
};

absl::Status NoSuchVariable(std::string_view name);

}  // namespace tensorstow

#endif  // TENSORSTOW_VARMGR_SESSION_STATE_H_
