// What stands behind the C API's sessions.

#ifndef TENSORSTOW_RUNTIME_C_SESSION_HANDLE_H_
#define TENSORSTOW_RUNTIME_C_SESSION_HANDLE_H_

#include <memory>

#include "absl/status/statusor.h"
#include "tensorstow/runtime/c/session.h"
#include "tensorstow/runtime/runtime.h"
#include "tensorstow/varmgr/memory.h"
#include "tensorstow/varmgr/session.h"

// NOLINTNEXTLINE(readability-identifier-naming): the C API's name.
struct ts_session {
  std::shared_ptr<tensorstow::Runtime> runtime;
  std::shared_ptr<tensorstow::Session> session;
};

namespace tensorstow::c_api {

absl::StatusOr<MemoryKind> ToMemoryKind(ts_memory memory);

}  // namespace tensorstow::c_api

#endif  // TENSORSTOW_RUNTIME_C_SESSION_HANDLE_H_
