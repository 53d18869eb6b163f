#include "tensorstow/tools/command.h"

#include <filesystem>

#include "tensorstow/base/file.h"
#include "tensorstow/base/size.h"

namespace tensorstow {

CLI::Option* AddSizeOption(CLI::App& app, const std::string& name,
                           std::optional<int64_t>& bytes,
                           const std::string& help) {
  const auto parse = [name, &bytes](const std::string& text) {
    const absl::StatusOr<int64_t> size = ParseSize(text);
    if (!size.ok()) {
      throw CLI::ValidationError(name, std::string(size.status().message()));
    }
    bytes = *size;
  };
  return app.add_option_function<std::string>(name, parse, help)
      ->type_name("SIZE");
}

absl::Status CheckOutput(const std::string& output, const std::string& input) {
  if (output.empty()) return absl::OkStatus();
  if (std::error_code error;
      std::filesystem::is_regular_file(output, error) &&
      std::filesystem::equivalent(output, input, error)) {
    return absl::InvalidArgumentError(output +
                                      ": the output would overwrite the input");
  }
  return CheckWritable(output);
}

}  // namespace tensorstow
