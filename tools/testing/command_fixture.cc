#include "tensorstow/tools/testing/command_fixture.h"

#include <sys/wait.h>

#include <cstdlib>

#include "absl/strings/str_format.h"
#include "tensorstow/base/file.h"
#include "tensorstow/base/testing.h"

namespace tensorstow {

namespace fs = std::filesystem;

CommandTest::CommandTest() : folder_(fs::path(testing::TempDir()) / "command") {
  fs::create_directories(folder_);
}

CommandTest::~CommandTest() { fs::remove_all(folder_); }

CommandTest::Result CommandTest::Run(std::string_view arguments,
                                     std::string_view launcher) const {
  const std::string command = absl::StrFormat(
      "cd '%s' && %s '%s' %s >.out 2>.err", folder_.string(), launcher,
      fs::absolute("tools/tensorstow").string(), arguments);
  // NOLINTNEXTLINE(bugprone-command-processor,concurrency-mt-unsafe)
  const int status = std::system(command.c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, Read(".out"),
          Read(".err")};
}

void CommandTest::Write(const std::string& name,
                        std::string_view contents) const {
  ASSERT_OK(WriteFile(folder_ / name, contents));
}

std::string CommandTest::Read(const std::string& name) const {
  return ReadFile(folder_ / name).value_or("(no such file)");
}

}  // namespace tensorstow
