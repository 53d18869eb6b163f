// The four columns that placement problems and allocation traces share, in
// MiniMalloc's format: id, lower, upper and size.

#ifndef TENSORSTOW_BASE_LIFETIME_CSV_H_
#define TENSORSTOW_BASE_LIFETIME_CSV_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensorstow/base/csv.h"

namespace tensorstow {

ColumnNames IdColumn();

struct LifetimeRow {
  std::string id;     // Unique in its file.
  int64_t lower = 0;  // Live during [lower, upper), with lower <= upper.
  int64_t upper = 0;
  int64_t size = 0;  // Not negative.
};

// Reads and checks those columns; other columns are read through csv().
class LifetimeCsvReader {
 public:
  struct Columns {
    int id, lower, upper, size;
  };

  // `text` must outlive the reader.
  static absl::StatusOr<LifetimeCsvReader> Open(std::string_view text);

  // Moves to the next row. False at the end, and after an error.
  bool Next();
  const absl::Status& status() const { return status_; }
  const LifetimeRow& row() const { return row_; }
  const CsvReader& csv() const { return csv_; }
  const Columns& columns() const { return columns_; }
  size_t rows() const { return line_of_id_.size(); }  // Read so far.

  // Whether the file has `end` in place of `upper`, and so inclusive times.
  // row() is half-open either way.
  bool inclusive() const { return inclusive_; }

 private:
  explicit LifetimeCsvReader(CsvReader csv);
  absl::Status ReadRow();

  CsvReader csv_;
  Columns columns_;
  bool inclusive_;
  absl::flat_hash_map<std::string, int64_t> line_of_id_;
  int64_t total_size_ = 0;
  LifetimeRow row_;
  absl::Status status_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_BASE_LIFETIME_CSV_H_
