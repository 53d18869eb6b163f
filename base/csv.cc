#include "tensorstow/base/csv.h"

#include <algorithm>
#include <charconv>
#include <memory>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace tensorstow {
namespace {

bool IsDigits(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, absl::ascii_isdigit);
}

// Apostrophes are skipped so that guarding a cell can always be undone.
bool IsFormula(std::string_view cell) {
  const size_t start = cell.find_first_not_of('\'');
  return start != std::string_view::npos &&
         absl::StrContains("=+-@", cell[start]) &&
         !IsDigits(cell.substr(start + 1));
}

// "1.0240e+03" is 1024, but "1.05E+06" has been rounded and is left alone.
std::optional<std::string> WithoutExponent(std::string_view cell) {
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(cell, absl::MaxSplits(absl::ByAnyChar("eE"), 1));
  const std::pair<std::string_view, std::string_view> digits =
      absl::StrSplit(parts.first, absl::MaxSplits('.', 1));
  size_t shift = 0;
  if (!absl::SimpleAtoi(parts.second, &shift) || shift > digits.second.size() ||
      digits.second.find_first_not_of('0', shift) != std::string_view::npos) {
    return std::nullopt;
  }
  return absl::StrCat(digits.first, digits.second.substr(0, shift));
}

// Takes off what spreadsheets add to a whole number: "+", ".00", and the commas
// of "1,048,576". "1.000" is left alone, since it is 1000 in some countries; so
// is "1,000" outside comma-separated files, which those countries do not write.
std::string PlainInteger(std::string_view cell, char separator) {
  if (!absl::StartsWith(cell, "+-")) absl::ConsumePrefix(&cell, "+");
  if (auto plain = WithoutExponent(cell)) return *std::move(plain);
  const size_t point = cell.find_last_of(separator == ',' ? "." : ".,");
  if (point != std::string_view::npos && cell.size() - point != 4 &&
      cell.find_first_not_of('0', point + 1) == std::string_view::npos) {
    cell = cell.substr(0, point);
  }
  std::string plain(cell);
  for (auto at = std::ssize(plain) - 4;
       separator == ',' && at > 0 && plain[at] == ','; at -= 4) {
    plain.erase(at, 1);
  }
  return plain;
}

std::errc ParseInteger(std::string_view text, int64_t& value) {
  const char* end = std::to_address(text.end());
  const auto result =
      std::from_chars(std::to_address(text.begin()), end, value);
  return result.ptr == end ? result.ec : std::errc::invalid_argument;
}

std::string Describe(const ColumnNames& names) {
  return absl::StrCat("'", absl::StrJoin(names, "' or '"), "'");
}

}  // namespace

absl::StatusOr<CsvReader> CsvReader::Open(
    std::string_view text, const std::vector<ColumnNames>& required) {
  absl::ConsumePrefix(&text, "\xEF\xBB\xBF");
  if (text.contains('\0')) {
    return absl::InvalidArgumentError(
        "it holds NUL bytes, so it is binary or UTF-16: save it as UTF-8 CSV");
  }
  const std::string_view whole = text;
  std::optional<CsvReader> best;
  int best_found = 0;
  for (int line = 1; line <= kMaxLinesAboveHeader + 1 && !text.empty() &&
                     best_found < std::ssize(required);
       ++line) {
    for (const char separator : {',', ';', '\t', '|'}) {
      CsvReader reader(text, separator);
      reader.next_line_ = line;
      if (!reader.ReadRecord()) continue;
      reader.header_ = reader.cells_;
      const int found = std::ranges::count_if(required, [&](auto& names) {
        return reader.Find(names).has_value();
      });
      if (found <= best_found) continue;
      best_found = found;
      best = std::move(reader);
    }
    text.remove_prefix(std::min(text.find_first_of("\r\n"), text.size() - 1));
    if (!absl::ConsumePrefix(&text, "\r\n")) text.remove_prefix(1);
  }
  if (!best) {
    const auto first = [](std::string* out, auto& names) { *out += names[0]; };
    return absl::InvalidArgumentError(
        absl::StrCat("line 1: expected a header with the columns ",
                     absl::StrJoin(required, ",", first)));
  }
  ABSL_RETURN_IF_ERROR(best->CheckHeader(required));
  // Sorting a file can leave rows above its header, and they must not be lost.
  CsvReader above(whole, best->separator_);
  while (above.next_line_ < best->line_ && above.ReadRecord()) {
    if (above.cells_.size() >= required.size() &&
        std::ranges::count_if(above.cells_, IsDigits) + 1 >=
            std::max<int>(required.size(), 2)) {
      return above.Error(absl::StrCat(
          "this looks like a row of data, but the header is on line ",
          best->line_));
    }
  }
  return *std::move(best);
}

absl::Status CsvReader::CheckHeader(
    const std::vector<ColumnNames>& required) const {
  absl::flat_hash_set<std::string> seen;
  for (const std::string& name : header_) {
    if (!name.empty() && !seen.insert(absl::AsciiStrToLower(name)).second) {
      return Error(absl::StrCat("the column '", name, "' appears twice"));
    }
  }
  for (const ColumnNames& names : required) {
    ColumnNames present = names;
    std::erase_if(present, [&](auto name) { return !seen.contains(name); });
    if (present.empty()) {
      return Error(absl::StrCat("the column ", Describe(names), " is missing"));
    }
    if (present.size() > 1) {
      return Error(absl::StrCat("keep only one column, ", Describe(present)));
    }
  }
  return absl::OkStatus();
}

std::optional<int> CsvReader::Find(const ColumnNames& names) const {
  const auto found = std::ranges::find_first_of(
      header_, names,
      [](auto& a, auto& b) { return absl::EqualsIgnoreCase(a, b); });
  if (found == header_.end()) return std::nullopt;
  return found - header_.begin();
}

bool CsvReader::ReadQuoted(std::string& cell) {
  while (true) {
    const size_t quote = rest_.find('"');
    if (quote == std::string_view::npos) return false;
    cell += rest_.substr(0, quote);
    rest_.remove_prefix(quote + 1);
    if (!absl::ConsumePrefix(&rest_, "\"")) break;
    cell += '"';
  }
  next_line_ += std::ranges::count(cell, '\n');
  return true;
}

bool CsvReader::ReadRecord() {
  const auto take_to_cell_end = [&] {
    const auto end = std::ranges::find_if(rest_, [&](char c) {
      return c == separator_ || c == '\n' || c == '\r';
    });
    const std::string_view taken(rest_.begin(), end);
    rest_.remove_prefix(taken.size());
    return absl::StripAsciiWhitespace(taken);
  };
  line_ = next_line_++;
  cells_.clear();
  do {
    if (cells_.size() == kMaxColumns) return false;
    std::string& cell = cells_.emplace_back();
    while (absl::ConsumePrefix(&rest_, " ")) continue;
    if (!absl::ConsumePrefix(&rest_, "\"")) {
      cell = take_to_cell_end();
    } else if (!ReadQuoted(cell) || !take_to_cell_end().empty()) {
      return false;
    }
    if (cell.starts_with('\'') && IsFormula(cell)) cell.erase(0, 1);
  } while (absl::ConsumePrefix(&rest_, {&separator_, 1}));
  absl::ConsumePrefix(&rest_, "\r");
  absl::ConsumePrefix(&rest_, "\n");
  return true;
}

bool CsvReader::Next() {
  while (status_.ok() && !rest_.empty()) {
    if (!ReadRecord()) {
      status_ = Error(cells_.size() == kMaxColumns
                          ? absl::StrCat("over ", kMaxColumns, " cells")
                          : "a quoted cell does not end at its closing quote");
      break;
    }
    while (!cells_.empty() && cells_.back().empty()) cells_.pop_back();
    if (cells_.empty()) continue;
    if (cells_.size() == 1 && cells_[0].starts_with('#')) continue;
    if (cells_.size() > header_.size()) {
      status_ = Error(absl::StrFormat("%d cells, but the header has %d",
                                      cells_.size(), header_.size()));
      break;
    }
    cells_.resize(header_.size());
    return true;
  }
  return false;
}

absl::StatusOr<int64_t> CsvReader::Integer(int column) const {
  const std::string& cell = cells_[column];
  int64_t value = 0;
  std::errc error = ParseInteger(cell, value);
  if (error == std::errc::invalid_argument) {
    error = ParseInteger(PlainInteger(cell, separator_), value);
  }
  if (error == std::errc()) return value;
  if (cell.empty()) return Error(absl::StrCat(header_[column], " is empty"));
  return Error(
      absl::StrFormat("%s '%.40s' %s", header_[column], cell,
                      error == std::errc::result_out_of_range
                          ? "overflows 64 bits"
                          : "is not a whole number: write it in plain digits"));
}

absl::StatusOr<std::optional<int64_t>> CsvReader::OptionalInteger(
    std::optional<int> column) const {
  if (!column || cells_[*column].empty()) return std::nullopt;
  return Integer(*column);
}

absl::Status CsvReader::Error(std::string_view cause) const {
  return absl::InvalidArgumentError(absl::StrCat("line ", line_, ": ", cause));
}

void AppendCsvRow(std::span<const std::string> cells, std::string& out) {
  std::string_view separator;
  for (const std::string& cell : cells) {
    const std::string_view guard = IsFormula(cell) ? "'" : "";
    if (cell.find_first_of(",\"\r\n") == std::string::npos &&
        absl::StripAsciiWhitespace(cell).size() == cell.size()) {
      absl::StrAppend(&out, separator, guard, cell);
    } else {
      absl::StrAppend(&out, separator, "\"", guard,
                      absl::StrReplaceAll(cell, {{"\"", "\"\""}}), "\"");
    }
    separator = ",";
  }
  out += '\n';
}

}  // namespace tensorstow
