// A variable's value, in its original form, where the CPU can read it.

#ifndef TENSORSTOW_VARMGR_HOST_VALUE_H_
#define TENSORSTOW_VARMGR_HOST_VALUE_H_

#include <cstddef>
#include <span>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "tensorstow/varmgr/scratch.h"
#include "tensorstow/varmgr/variable.h"

namespace tensorstow::varmgr {

// The variable's own bytes if they will do, so it must outlive this.
struct HostValue {
  static absl::StatusOr<HostValue> Of(const Variable& variable) {
    if (variable.host_accessible() && variable.stored_as_original()) {
      return HostValue{
          {static_cast<const std::byte*>(variable.data()), variable.size()}};
    }
    ABSL_RETURN_IF_ERROR(variable.CheckRange(0, 0));
    ABSL_ASSIGN_OR_RETURN(Scratch scratch,
                          Scratch::Allocate(variable.original_size()));
    ABSL_RETURN_IF_ERROR(variable.Read(scratch.bytes()));
    return HostValue{scratch.bytes(), std::move(scratch)};
  }

  std::span<const std::byte> bytes;
  Scratch copy = {};
};

}  // namespace tensorstow::varmgr

#endif  // TENSORSTOW_VARMGR_HOST_VALUE_H_
