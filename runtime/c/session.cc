#include "tensorstow/runtime/c/session.h"

#include <memory>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/runtime/c/handles.h"
#include "tensorstow/runtime/c/session_handle.h"

namespace tensorstow::c_api {

static_assert(TS_MEMORY_PINNED == static_cast<int>(MemoryKind::kPinned) &&
              TS_MEMORY_DEVICE == static_cast<int>(MemoryKind::kDevice) &&
              TS_MEMORY_REMOTE == static_cast<int>(MemoryKind::kRemote));

absl::StatusOr<MemoryKind> ToMemoryKind(ts_memory memory) {
  if (static_cast<unsigned>(memory) < kMemoryKinds) {
    return static_cast<MemoryKind>(memory);
  }
  return absl::InvalidArgumentError(
      "variables and graphs take host, pinned, device or remote memory");
}

extern "C" {

ts_status ts_session_create(ts_runtime* runtime, int64_t id, int device,
                            const ts_session_options* options,
                            ts_session** session) {
  const auto create = [&]() -> absl::Status {
    const ts_session_options given = options ? *options : ts_session_options{};
    ABSL_ASSIGN_OR_RETURN(
        auto made, runtime->runtime->CreateSession(
                       id, {.device_id = device,
                            .job_id = given.job_id,
                            .variable_budget = LimitOf(given.variable_budget),
                            .graph_budget = LimitOf(given.graph_budget)}));
    *session = new ts_session{runtime->runtime, std::move(made)};
    return absl::OkStatus();
  };
  return Call(create, runtime, session);
}

ts_status ts_session_find(ts_runtime* runtime, int64_t id,
                          ts_session** session) {
  const auto find = [&] {
    std::shared_ptr<Session> found = runtime->runtime->FindSession(id);
    if (found == nullptr) {
      return absl::NotFoundError(absl::StrCat("there is no session ", id));
    }
    *session = new ts_session{runtime->runtime, std::move(found)};
    return absl::OkStatus();
  };
  return Call(find, runtime, session);
}

ts_status ts_session_remove(ts_runtime* runtime, int64_t id) {
  return Call([&] { return runtime->runtime->RemoveSession(id); }, runtime);
}

void ts_session_release(ts_session* session) { delete session; }

ts_status ts_session_budgets(ts_session* session, ts_budget* variables,
                             ts_budget* graphs) {
  const auto read = [&] {
    if (variables) *variables = Describe(*session->session->variable_budget());
    if (graphs) *graphs = Describe(*session->session->graph_budget());
    return absl::OkStatus();
  };
  return Call(read, session);
}

ts_status ts_session_translate(ts_session* session, uint64_t logical_address,
                               uint64_t size, void** address) {
  const auto translate = [&] {
    return Give(session->session->Translate(logical_address, size), address);
  };
  return Call(translate, session, address);
}

}  // extern "C"
}  // namespace tensorstow::c_api
