#include "tensorstow/tools/open_input.h"

#include <string_view>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/tools/command.h"
#include "tensorstow/tools/csv_input.h"
#include "tensorstow/tools/graph_input.h"
#include "tensorstow/tools/onnx_input.h"

namespace tensorstow {
namespace {

// A flag that was given and that only a model can use, or else nothing.
std::string_view ModelFlag(const InputOptions& options) {
  const ModelDims& dims = options.dims;
  if (!dims.ranges.empty() || !dims.shapes.empty() || dims.worst_case)
    return "--dim";
  if (options.keep_order) return "--keep-order";
  return options.no_in_place ? "--no-in-place" : "";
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
           for (const std::string& text : texts) {
             const absl::Status status = options.dims.Add(text);
             if (status.ok()) continue;
             throw CLI::ValidationError("--dim", std::string(status.message()));
           }
         },
         "A model's dimension, or with NAME<=N its upper bound; repeatable")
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
  if (absl::EndsWithIgnoreCase(options.path, ".onnx"))
    return OpenOnnxInput(options);
  const bool graph = absl::EndsWithIgnoreCase(options.path, ".json");
  if (const std::string_view flag = ModelFlag(options); !flag.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        options.path, ": ", flag,
        " applies only to an ONNX model (.onnx), and this is read as ",
        graph ? "a kernel graph" : "a table of buffers"));
  }
  return graph ? OpenGraphInput(options) : OpenCsvInput(options);
}

PlanFormat FormatOf(const std::string& path) {
  return absl::EndsWithIgnoreCase(path, ".json") ? PlanFormat::kJson
                                                 : PlanFormat::kCsv;
}

}  // namespace tensorstow
