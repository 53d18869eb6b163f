// A command's result: a short table for people, or one JSON object.

#ifndef TENSORSTOW_TOOLS_REPORT_H_
#define TENSORSTOW_TOOLS_REPORT_H_

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "nlohmann/json.hpp"

namespace tensorstow {

struct Report {
  // Labels and values. An empty label continues the row above.
  std::vector<std::pair<std::string, std::string>> rows;
  nlohmann::ordered_json json = nlohmann::ordered_json::object();

  // Writes one of the two forms to standard output.
  void Print(bool as_json) const;
};

// Escapes control characters, so that names from a file cannot drive a
// terminal.
std::string Printable(std::string_view text);

}  // namespace tensorstow

#endif  // TENSORSTOW_TOOLS_REPORT_H_
