#include "tensorstow/varmgr/session_registry.h"

#include "absl/base/no_destructor.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace tensorstow {

SessionRegistry& SessionRegistry::Global() {
  static absl::NoDestructor<SessionRegistry> registry;
  return *registry;
}

void SessionRegistry::SetDefaults(SessionOptions defaults) {
  const std::lock_guard lock(mutex_);
  std::swap(defaults_, defaults);
}

absl::StatusOr<std::shared_ptr<Session>> SessionRegistry::Create(
    int64_t id, const SessionOptions& options) {
  const std::lock_guard lock(mutex_);
  if (sessions_.Find(id)) {
    return absl::AlreadyExistsError(
        absl::StrCat("session ", id, " exists already"));
  }
  return Obtain(id, options);
}

absl::StatusOr<std::shared_ptr<Session>> SessionRegistry::GetOrCreate(
    int64_t id, const SessionOptions& options) {
  if (auto session = Find(id)) return session;
  const std::lock_guard lock(mutex_);
  return Obtain(id, options);
}

absl::StatusOr<std::shared_ptr<Session>> SessionRegistry::Obtain(
    int64_t id, const SessionOptions& options) {
  if (id < 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("session id ", id, " is negative"));
  }
  const auto make = [&] {
    return std::make_shared<Session>(options.Over(defaults_), id);
  };
  ABSL_ASSIGN_OR_RETURN(const auto session, sessions_.GetOrCreate(id, make));
  return session.Share();
}

std::shared_ptr<Session> SessionRegistry::Find(int64_t id) const {
  return sessions_.Find(id).Share();
}

std::vector<int64_t> SessionRegistry::Ids() const {
  std::vector<int64_t> ids;
  sessions_.ForEach([&](int64_t id, Session&) { ids.push_back(id); });
  return ids;
}

absl::Status SessionRegistry::Remove(int64_t id) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Session> session = Find(id);
  if (session == nullptr) {
    return absl::NotFoundError(absl::StrCat("there is no session ", id));
  }
  sessions_.Erase(id);
  lock.unlock();
  session->Close();
  return absl::OkStatus();
}

void SessionRegistry::Clear() {
  for (const int64_t id : Ids()) Remove(id).IgnoreError();
}

}  // namespace tensorstow
