#include "tensorstow/tools/report.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"

namespace tensorstow {

void Report::Print(bool as_json) const {
  if (as_json) {
    absl::PrintF("%s\n", json.dump(-1, ' ', /*ensure_ascii=*/false,
                                   nlohmann::json::error_handler_t::replace));
    return;
  }
  int width = 0;
  for (const auto& row : rows) width = std::max<int>(width, row.first.size());
  for (const auto& [label, value] : rows) {
    absl::PrintF("%-*s  %s\n", width, Printable(label), Printable(value));
  }
}

std::string Printable(std::string_view text) {
  std::string printable;
  for (const char c : text) {
    if (absl::ascii_iscntrl(c)) {
      absl::StrAppendFormat(&printable, "\\x%02x", c);
    } else {
      printable += c;
    }
  }
  return printable;
}

}  // namespace tensorstow
