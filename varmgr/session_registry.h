// Sessions by id.
//
//   ABSL_ASSIGN_OR_RETURN(auto session, SessionRegistry::Global().Create(7));

#ifndef TENSORSTOW_VARMGR_SESSION_REGISTRY_H_
#define TENSORSTOW_VARMGR_SESSION_REGISTRY_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensorstow/lazy_array/lazy_array.h"
#include "tensorstow/varmgr/session.h"
#include "tensorstow/varmgr/session_options.h"

namespace tensorstow {

// Thread-safe, and Find takes no lock. Removing a session closes it: those who
// still hold it get errors, and their variable handles stay valid.
class SessionRegistry {
 public:
  explicit SessionRegistry(SessionOptions defaults = {})
      : defaults_(std::move(defaults)) {}
  ~SessionRegistry() { Clear(); }

  // One for the process, which is never destroyed.
  static SessionRegistry& Global();

  // For sessions made from now on.
  void SetDefaults(SessionOptions defaults);

  // Ids are not negative. One in use is kAlreadyExists.
  absl::StatusOr<std::shared_ptr<Session>> Create(
      int64_t id, const SessionOptions& options = {});
  // The options count only if the session is new.
  absl::StatusOr<std::shared_ptr<Session>> GetOrCreate(
      int64_t id, const SessionOptions& options = {});
  // Null if there is none.
  std::shared_ptr<Session> Find(int64_t id) const;
  // In rising order.
  std::vector<int64_t> Ids() const;

  absl::Status Remove(int64_t id);
  void Clear();

 private:
  // Needs the mutex.
  absl::StatusOr<std::shared_ptr<Session>> Obtain(
      int64_t id, const SessionOptions& options);

  std::mutex mutex_;  // Never held while a session's own lock is taken.
  SessionOptions defaults_;
  LazyArray<Session> sessions_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_VARMGR_SESSION_REGISTRY_H_
