// The CSV that RMM's logging_resource_adaptor writes, as a trace.

#ifndef TENSORSTOW_POOL_RMM_LOG_H_
#define TENSORSTOW_POOL_RMM_LOG_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "tensorstow/pool/trace.h"

namespace tensorstow {

// Whether the header is Thread,Time,Action,Pointer,Size,Stream.
bool IsRmmLog(std::string_view csv);

// Each row is an event. Failed and empty allocations are left out, and so are
// frees of blocks from before the log. Blocks that are never freed last to the
// end. Errors name the line.
absl::StatusOr<Trace> ParseRmmLog(std::string_view csv);

}  // namespace tensorstow

#endif  // TENSORSTOW_POOL_RMM_LOG_H_
