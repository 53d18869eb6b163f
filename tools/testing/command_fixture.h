// Runs the built `tensorstow` command in a scratch folder, as a user would.

#ifndef TENSORSTOW_TOOLS_TESTING_COMMAND_FIXTURE_H_
#define TENSORSTOW_TOOLS_TESTING_COMMAND_FIXTURE_H_

#include <filesystem>
#include <string>
#include <string_view>

#include "gtest/gtest.h"
#include "nlohmann/json.hpp"

namespace tensorstow {

class CommandTest : public testing::Test {
 protected:
  struct Result {
    int exit_code = 0;
    std::string out, err;

    nlohmann::json json() const { return nlohmann::json::parse(out); }
  };

  CommandTest();
  ~CommandTest() override;

  // Runs "LAUNCHER tensorstow ARGUMENTS" through the shell.
  Result Run(std::string_view arguments, std::string_view launcher = "") const;

  void Write(const std::string& name, std::string_view contents) const;
  std::string Read(const std::string& name) const;

 private:
  const std::filesystem::path folder_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_TOOLS_TESTING_COMMAND_FIXTURE_H_
