#include "tensorstow/tools/page.h"

#include <filesystem>

#include "absl/status/status_macros.h"
#include "tensorstow/base/file.h"

namespace tensorstow {

void AddHtmlOption(CLI::App& app, std::string& path) {
  app.add_option("--html", path,
                 "Draw addresses against time, as one offline page")
      ->type_name("FILE");
}

absl::Status WritePage(const std::string& path, const std::string& input,
                       const Report& report, const Problem& problem,
                       std::span<const int64_t> offsets,
                       PictureOptions options) {
  options.title = std::filesystem::path(input).filename();
  // Rows without a label list buffers, which the page does itself.
  for (const auto& row : report.rows) {
    if (!row.first.empty()) options.facts.push_back(row);
  }
  ABSL_ASSIGN_OR_RETURN(const std::string page,
                        DrawHtml(problem, offsets, options));
  return WriteFile(path, page);
}

}  // namespace tensorstow
