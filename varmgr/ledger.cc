#include "tensorstow/varmgr/ledger.h"

#include "absl/strings/str_cat.h"
#include "tensorstow/arena/range_index.h"
#include "tensorstow/base/size.h"
#include "tensorstow/varmgr/variable.h"

namespace tensorstow::varmgr {

absl::Status Charge::Resize(std::string_view name, uint64_t size) {
  const uint64_t bytes = AlignUp(size, VariableAlignment(kind_));
  Budget& budget = *ledger_->budget;
  if (bytes <= bytes_) {
    budget.Refund(bytes_ - bytes);
  } else if (!budget.TryCharge(bytes - bytes_)) {
    return absl::ResourceExhaustedError(absl::StrCat(
        Named(name), " needs ", FormatSize(bytes),
        ", and the variable budget of ", FormatSize(budget.limit()), " has ",
        FormatSize(budget.available() + bytes_), " left"));
  }
  ledger_->used[static_cast<int>(kind_)] += bytes - bytes_;
  bytes_ = bytes;
  return absl::OkStatus();
}

}  // namespace tensorstow::varmgr
