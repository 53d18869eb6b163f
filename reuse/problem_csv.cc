#include "tensorstow/reuse/problem_csv.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "tensorstow/base/csv.h"
#include "tensorstow/base/lifetime_csv.h"
#include "tensorstow/base/size.h"

namespace tensorstow {
namespace {

// Reads "A<separator>B". The separator may also be A's minus sign.
bool ParsePair(std::string_view text, char separator, int64_t& a, int64_t& b) {
  const size_t at = text.find(separator, 1);
  return at != std::string_view::npos &&
         absl::SimpleAtoi(text.substr(0, at), &a) &&
         absl::SimpleAtoi(text.substr(at + 1), &b);
}

std::optional<Gap> ParseGap(std::string_view text, bool inclusive) {
  Gap gap;
  const size_t at = text.find('@');
  if (!ParsePair(text.substr(0, at), '-', gap.lower, gap.upper)) return {};
  if (at != std::string_view::npos &&
      !ParsePair(text.substr(at + 1), ':', gap.window_lower,
                 gap.window_upper)) {
    return {};
  }
  const std::optional<int64_t> upper = CheckedAdd(gap.upper, inclusive ? 1 : 0);
  if (!upper) return {};
  gap.upper = *upper;
  return gap;
}

void AppendGap(std::string* out, const Gap& gap) {
  absl::StrAppend(out, gap.lower, "-", gap.upper);
  if (gap.window_upper > 0) {
    absl::StrAppend(out, "@", gap.window_lower, ":", gap.window_upper);
  }
}

struct OptionalColumns {
  std::optional<int> alignment, offset, hint, gaps;
};

absl::StatusOr<Buffer> ReadBuffer(const LifetimeCsvReader& reader,
                                  const OptionalColumns& columns,
                                  int64_t alignment) {
  const CsvReader& csv = reader.csv();
  const LifetimeRow& row = reader.row();
  Buffer buffer = {.id = row.id,
                   .lower = row.lower,
                   .upper = row.upper,
                   .size = row.size,
                   .alignment = alignment};
  ABSL_ASSIGN_OR_RETURN(buffer.offset, csv.OptionalInteger(columns.offset));
  ABSL_ASSIGN_OR_RETURN(buffer.hint, csv.OptionalInteger(columns.hint));
  if (buffer.hint < 0) buffer.hint.reset();
  ABSL_ASSIGN_OR_RETURN(const std::optional<int64_t> own,
                        csv.OptionalInteger(columns.alignment));
  if (own) {
    // CheckBuffer explains one that is not positive, or is too large.
    buffer.alignment =
        *own < 1 ? *own
                 : CheckedMultiply(*own / std::gcd(*own, alignment), alignment)
                       .value_or(INT64_MAX);
  }
  if (!columns.gaps) return buffer;
  for (const std::string_view text :
       absl::StrSplit(csv.cells()[*columns.gaps], ' ', absl::SkipEmpty())) {
    const std::optional<Gap> gap = ParseGap(text, reader.inclusive());
    if (!gap) {
      return csv.Error(absl::StrCat("the gap '", text,
                                    "' is not of the form 2-5 or 2-5@0:64"));
    }
    buffer.gaps.push_back(*gap);
  }
  std::ranges::stable_sort(buffer.gaps, {}, [](const Gap& gap) {
    return std::pair(gap.lower, gap.upper);
  });
  return buffer;
}

}  // namespace

absl::StatusOr<Problem> ParseProblemCsv(std::string_view text,
                                        int64_t alignment) {
  if (alignment < 1) {
    return absl::InvalidArgumentError("the alignment is not positive");
  }
  ABSL_ASSIGN_OR_RETURN(auto reader, LifetimeCsvReader::Open(text));
  const CsvReader& csv = reader.csv();
  // Ignoring a misspelt constraint would give a plan that breaks it.
  if (const auto column = csv.Find(
          {"align", "aligned", "alignments", "gap", "offsets", "hints"})) {
    return csv.Error(absl::StrCat("the column '", csv.header()[*column],
                                  "' would be ignored: the format's are "
                                  "alignment, offset, hint and gaps"));
  }
  const OptionalColumns columns = {csv.Find({"alignment"}),
                                   csv.Find({"offset"}), csv.Find({"hint"}),
                                   csv.Find({"gaps"})};
  Problem problem;
  int64_t total_bytes = 0;
  while (reader.Next()) {
    if (problem.buffers.size() == kMaxBuffers) {
      return csv.Error(absl::StrCat("over ", kMaxBuffers, " buffers"));
    }
    ABSL_ASSIGN_OR_RETURN(Buffer buffer,
                          ReadBuffer(reader, columns, alignment));
    const absl::Status status = CheckBuffer(buffer, total_bytes);
    if (!status.ok()) return csv.Error(status.message());
    problem.buffers.push_back(std::move(buffer));
  }
  ABSL_RETURN_IF_ERROR(reader.status());
  return problem;
}

std::string FormatProblemCsv(const Problem& problem,
                             std::span<const int64_t> offsets) {
  bool aligned = false;
  bool hinted = false;
  bool gapped = false;
  bool placed = !offsets.empty();
  for (const Buffer& buffer : problem.buffers) {
    aligned |= buffer.alignment != 1;
    hinted |= buffer.hint.has_value();
    gapped |= !buffer.gaps.empty();
    placed |= buffer.offset.has_value();
  }
  std::string text = absl::StrCat(
      "id,lower,upper,size", aligned ? ",alignment" : "", hinted ? ",hint" : "",
      gapped ? ",gaps" : "", placed ? ",offset" : "", "\n");
  std::vector<std::string> cells;
  for (size_t i = 0; i < problem.buffers.size(); ++i) {
    const Buffer& buffer = problem.buffers[i];
    cells = {buffer.id, absl::StrCat(buffer.lower), absl::StrCat(buffer.upper),
             absl::StrCat(buffer.size)};
    if (aligned) cells.push_back(absl::StrCat(buffer.alignment));
    if (hinted) cells.push_back(absl::StrCat(buffer.hint.value_or(-1)));
    if (gapped) cells.push_back(absl::StrJoin(buffer.gaps, " ", AppendGap));
    const auto offset = offsets.empty() ? buffer.offset : offsets[i];
    if (placed) cells.push_back(offset ? absl::StrCat(*offset) : "");
    AppendCsvRow(cells, text);
  }
  return text;
}

absl::StatusOr<std::string> AddOffsetsToCsv(std::string_view text,
                                            std::span<const int64_t> offsets) {
  ABSL_ASSIGN_OR_RETURN(auto reader, LifetimeCsvReader::Open(text));
  const CsvReader& csv = reader.csv();
  std::vector<std::string> cells = csv.header();
  // The format's own columns are written as MiniMalloc needs them: names in
  // lower case, and numbers in plain digits.
  std::vector<int> numeric = {reader.columns().lower, reader.columns().upper,
                              reader.columns().size};
  std::vector<int> known = {reader.columns().id};
  for (const std::string_view name : {"alignment", "hint", "offset", "gaps"}) {
    const std::optional<int> column = csv.Find({name});
    if (column) (name == "gaps" ? known : numeric).push_back(*column);
  }
  known.append_range(numeric);
  for (const int column : known) absl::AsciiStrToLower(&cells[column]);
  const int offset_column = csv.Find({"offset"}).value_or(cells.size());
  const size_t width = std::max<size_t>(cells.size(), offset_column + 1);
  cells.resize(width);
  cells[offset_column] = "offset";

  std::string out;
  AppendCsvRow(cells, out);
  size_t row = 0;
  for (; reader.Next() && row < offsets.size(); ++row) {
    cells = csv.cells();
    for (const int column : numeric) {
      ABSL_ASSIGN_OR_RETURN(const auto value, csv.OptionalInteger(column));
      if (value) cells[column] = absl::StrCat(*value);
    }
    cells.resize(width);
    cells[offset_column] = absl::StrCat(offsets[row]);
    AppendCsvRow(cells, out);
  }
  ABSL_RETURN_IF_ERROR(reader.status());
  if (row != offsets.size() || reader.rows() != row) {
    return absl::InvalidArgumentError("there must be one offset for each row");
  }
  return out;
}

}  // namespace tensorstow
