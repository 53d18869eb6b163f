#include "tensorstow/base/lifetime_csv.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "tensorstow/base/size.h"

namespace tensorstow {
namespace {

ColumnNames Lower() { return {"lower", "begin", "start"}; }
ColumnNames Upper() { return {"upper", "end"}; }
ColumnNames Size() { return {"size"}; }

bool IsTotalLabel(std::string_view id) {
  return absl::EqualsIgnoreCase(id, "total") ||
         absl::EqualsIgnoreCase(id, "grand total");
}

}  // namespace

ColumnNames IdColumn() { return {"id", "buffer", "buffer_id"}; }

absl::StatusOr<LifetimeCsvReader> LifetimeCsvReader::Open(
    std::string_view text) {
  ABSL_ASSIGN_OR_RETURN(
      CsvReader csv,
      CsvReader::Open(text, {IdColumn(), Lower(), Upper(), Size()}));
  return LifetimeCsvReader(std::move(csv));
}

LifetimeCsvReader::LifetimeCsvReader(CsvReader csv)
    : csv_(std::move(csv)),
      columns_{*csv_.Find(IdColumn()), *csv_.Find(Lower()), *csv_.Find(Upper()),
               *csv_.Find(Size())},
      inclusive_(csv_.Find({"end"}).has_value()) {}

bool LifetimeCsvReader::Next() {
  if (!status_.ok()) return false;
  const bool more = csv_.Next();
  status_ = more ? ReadRow() : csv_.status();
  return more && status_.ok();
}

absl::Status LifetimeCsvReader::ReadRow() {
  row_.id = csv_.cells()[columns_.id];
  ABSL_ASSIGN_OR_RETURN(row_.lower, csv_.Integer(columns_.lower));
  ABSL_ASSIGN_OR_RETURN(const int64_t upper, csv_.Integer(columns_.upper));
  ABSL_ASSIGN_OR_RETURN(row_.size, csv_.Integer(columns_.size));
  if (row_.id.empty()) return csv_.Error("the id is empty");
  if (upper < row_.lower) {
    return csv_.Error(absl::StrFormat(
        "the lifetime of '%s' is backwards: %s %d is before %s %d", row_.id,
        csv_.header()[columns_.upper], upper, csv_.header()[columns_.lower],
        row_.lower));
  }
  const auto half_open = CheckedAdd(upper, inclusive_ ? 1 : 0);
  if (!half_open) return csv_.Error("the lifetime's end overflows 64 bits");
  row_.upper = *half_open;
  if (row_.size < 0) {
    return csv_.Error(absl::StrFormat("size %d is negative", row_.size));
  }
  if (rows() >= 2 && row_.size == total_size_ && IsTotalLabel(row_.id)) {
    return csv_.Error(
        absl::StrFormat("'%s' looks like the sum of the rows above: remove it, "
                        "or rename it if it is a buffer",
                        row_.id));
  }
  total_size_ = CheckedAdd(total_size_, row_.size).value_or(INT64_MAX);
  const auto [first, fresh] = line_of_id_.try_emplace(row_.id, csv_.line());
  if (fresh) return absl::OkStatus();
  return csv_.Error(absl::StrFormat("duplicate id '%s', first used on line %d",
                                    row_.id, first->second));
}

}  // namespace tensorstow
