// The --html option of the commands that have one.

#ifndef TENSORSTOW_TOOLS_PAGE_H_
#define TENSORSTOW_TOOLS_PAGE_H_

#include <cstdint>
#include <span>
#include <string>

#include "CLI/App.hpp"
#include "absl/status/status.h"
#include "tensorstow/reuse/picture/picture.h"
#include "tensorstow/reuse/problem.h"
#include "tensorstow/tools/report.h"

namespace tensorstow {

// `path` must outlive the parse.
void AddHtmlOption(CLI::App& app, std::string& path);

// The page is titled by the input's name, and its facts are the report's.
absl::Status WritePage(const std::string& path, const std::string& input,
                       const Report& report, const Problem& problem,
                       std::span<const int64_t> offsets,
                       PictureOptions options);

}  // namespace tensorstow

#endif  // TENSORSTOW_TOOLS_PAGE_H_
