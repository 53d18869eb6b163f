#include "tensorstow/base/file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "tensorstow/base/testing.h"

namespace tensorstow {
namespace {

namespace fs = std::filesystem;

class FileTest : public testing::Test {
 protected:
  FileTest() { fs::create_directories(folder); }
  ~FileTest() override { fs::remove_all(folder); }

  const fs::path folder = fs::path(testing::TempDir()) / "files";
  const std::string path = folder / "file";
};

TEST_F(FileTest, ReadsWhatWasWritten) {
  const std::string contents(200'000, 'x');
  ASSERT_OK(WriteFile(path, contents));
  EXPECT_EQ(*ReadFile(path), contents);
  EXPECT_THAT(ReadFile(path, 199'999), FailsWith("over the limit"));
}

TEST_F(FileTest, RefusesAnEndlessDevice) {
  EXPECT_THAT(ReadFile("/dev/zero", 1000), FailsWith("over the limit"));
}

TEST_F(FileTest, ErrorsNameThePath) {
  EXPECT_THAT(ReadFile(path), FailsWith(path + ": No such file"));
  EXPECT_THAT(ReadFile(folder), FailsWith("Is a directory"));
  EXPECT_THAT(CheckWritable(folder), FailsWith("Is a directory"));
  EXPECT_THAT(WriteFile(path + "/below", ""), FailsWith("No such file"));
}

TEST_F(FileTest, KeepsLinksAndPermissions) {
  ASSERT_OK(WriteFile(path, "old"));
  const fs::perms owner = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(path, owner);
  fs::create_symlink(path, folder / "link");
  ASSERT_OK(WriteFile(folder / "link", "new"));
  EXPECT_EQ(*ReadFile(path), "new");
  EXPECT_EQ(fs::status(path).permissions(), owner);
}

TEST_F(FileTest, FollowsALinkToAFileThatIsNotThereYet) {
  fs::create_symlink("file", folder / "link");
  ASSERT_OK(WriteFile(folder / "link", "new"));
  EXPECT_EQ(*ReadFile(path), "new");
}

TEST_F(FileTest, AppendsToAnOpenFileAndNeverReplacesIt) {
  ASSERT_OK(WriteFile(path, "log "));
  const int fd = open(path.c_str(), O_WRONLY | O_APPEND);
  fs::create_symlink("/proc/self/fd/" + std::to_string(fd), folder / "link");
  ASSERT_OK(WriteFile(folder / "link", "one "));
  ASSERT_OK(WriteFile(folder / "link", "two"));
  close(fd);
  EXPECT_EQ(*ReadFile(path), "log one two");
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
}

TEST_F(FileTest, AFailedWriteLeavesOnlyTheOldFile) {
  ASSERT_OK(WriteFile(path, "old"));
  rlimit before = {};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small = {.rlim_cur = 10, .rlim_max = before.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const absl::Status status = WriteFile(path, std::string(100, 'x'));
  setrlimit(RLIMIT_FSIZE, &before);
  EXPECT_THAT(status, FailsWith("File too large"));
  EXPECT_EQ(*ReadFile(path), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
}

}  // namespace
}  // namespace tensorstow
