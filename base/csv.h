// Tables as people and spreadsheets save them.
//
//   ABSL_ASSIGN_OR_RETURN(auto csv,
//                         CsvReader::Open(text, {{"size", "bytes"}}));
//   const int size = *csv.Find({"size", "bytes"});
//   while (csv.Next()) {
//     ABSL_ASSIGN_OR_RETURN(int64_t n, csv.Integer(size));
//   }
//   return csv.status();

#ifndef TENSORSTOW_BASE_CSV_H_
#define TENSORSTOW_BASE_CSV_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace tensorstow {

// The names that one column may go by, in lower case. Errors use the first.
using ColumnNames = std::vector<std::string_view>;

// Reads rows one at a time, with RFC 4180 quoting. Cells may be separated by
// commas, semicolons, tabs or bars. Spaces around cells, the header's letter
// case, lines above the header, empty rows and "#" comments are ignored.
// Errors begin with the line. Thread-compatible.
class CsvReader {
 public:
  static constexpr int kMaxLinesAboveHeader = 100;
  static constexpr int kMaxColumns = 1024;

  // The header is the first line that has every required column. `text` must
  // outlive the reader.
  static absl::StatusOr<CsvReader> Open(
      std::string_view text, const std::vector<ColumnNames>& required);

  const std::vector<std::string>& header() const { return header_; }
  std::optional<int> Find(const ColumnNames& names) const;

  // Moves to the next row. False at the end, and after an error.
  bool Next();
  const absl::Status& status() const { return status_; }

  // The current row, with as many cells as the header.
  const std::vector<std::string>& cells() const { return cells_; }
  int64_t line() const { return line_; }
  absl::StatusOr<int64_t> Integer(int column) const;
  // Empty where the table lacks the column or the cell is blank.
  absl::StatusOr<std::optional<int64_t>> OptionalInteger(
      std::optional<int> column) const;
  // An error about the current row.
  absl::Status Error(std::string_view cause) const;

 private:
  CsvReader(std::string_view text, char separator)
      : rest_(text), separator_(separator) {}

  // Splits the next record into `cells_`. False if its quoting is broken.
  bool ReadRecord();
  bool ReadQuoted(std::string& cell);
  absl::Status CheckHeader(const std::vector<ColumnNames>& required) const;

  std::string_view rest_;
  char separator_;
  int64_t line_ = 0;
  int64_t next_line_ = 1;
  std::vector<std::string> header_;
  std::vector<std::string> cells_;
  absl::Status status_;
};

// Appends one comma-separated row. Text that a spreadsheet would run as a
// formula gets a leading apostrophe, which CsvReader takes off again.
void AppendCsvRow(std::span<const std::string> cells, std::string& out);

}  // namespace tensorstow

#endif  // TENSORSTOW_BASE_CSV_H_
