#include "tensorstow/tools/open_input.h"

#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "tensorstow/tools/command.h"
#include "tensorstow/tools/csv_input.h"

namespace tensorstow {
namespace {

void AddDim(const std::string& text, std::map<std::string, int64_t>& dims) {
  const size_t equals = text.rfind('=');
  int64_t value = 0;
  if (equals == 0 || equals == std::string::npos ||
      !absl::SimpleAtoi(text.substr(equals + 1), &value) || value < 0) {
    throw CLI::ValidationError(
        "--dim", "'" + text + "' is not NAME=N, with N zero or more");
  }
  const auto [entry, fresh] = dims.emplace(text.substr(0, equals), value);
  if (entry->second != value) {
    throw CLI::ValidationError("--dim", entry->first + " is given two values");
  }
}

}  // namespace

void AddInputOptions(CLI::App& app, InputOptions& options) {
  app.add_option("INPUT,--input", options.path,
                 "An ONNX model (.onnx), a kernel graph (.json) or a table of "
                 "buffers (.csv)")
      ->type_name("FILE")
      ->required();
  app.add_option_function<std::vector<std::string>>(
         "--dim",
         [&options](const std::vector<std::string>& texts) {
           for (const std::string& text : texts) AddDim(text, options.dims);
         },
         "The value of a model's dimension; repeatable")
      ->type_name("NAME=N")
      ->allow_extra_args(false);
  AddSizeOption(app, "--capacity", options.capacity,
                "The arena must fit in this, such as 1048576 or 512MiB");
  AddSizeOption(app, "--alignment", options.alignment,
                "Every offset is a multiple of this (default: 1 for CSV, 64 "
                "for graphs)");
}

absl::StatusOr<std::unique_ptr<Input>> OpenInput(const InputOptions& options) {
  if (options.alignment == 0) {
    return absl::InvalidArgumentError("--alignment must be at least 1");
  }
  return OpenCsvInput(options);
}

PlanFormat FormatOf(const std::string& path) {
  return absl::EndsWithIgnoreCase(path, ".json") ? PlanFormat::kJson
                                                 : PlanFormat::kCsv;
}

}  // namespace tensorstow
