#include "tensorstow/varmgr/checkpoint.h"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <set>
#include <string>
#include <thread>

#include "absl/strings/str_cat.h"
#include "tensorstow/arena/cuda/simulator/simulated_driver.h"
#include "tensorstow/base/file.h"
#include "tensorstow/base/testing.h"
#include "tensorstow/varmgr/arena_memory.h"
#include "tensorstow/varmgr/testing.h"

namespace {

// The nth call from now that changes the disk finds it full, or is killed.
std::atomic<int64_t> disk_fault_in = 0;
bool disk_fault_kills = false;

template <typename... Arguments>
int64_t DiskCall(int number, Arguments... arguments) {
  if (--disk_fault_in != 0) return syscall(number, arguments...);
  if (disk_fault_kills) raise(SIGKILL);
  errno = ENOSPC;
  return -1;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {
ssize_t pwrite(int fd, const void* data, size_t size, off_t offset) {
  return DiskCall(SYS_pwrite64, fd, data, size, offset);
}
// A kill loses nothing that was written, so these need not wait for the disk.
int fsync(int) { return DiskCall(SYS_sched_yield); }
int fdatasync(int) { return DiskCall(SYS_sched_yield); }
int rename(const char* from, const char* to) noexcept {
  return DiskCall(SYS_rename, from, to);
}
int unlink(const char* path) noexcept { return DiskCall(SYS_unlink, path); }
int linkat(int from_fd, const char* from, int to_fd, const char* to,
           int flags) noexcept {
  return DiskCall(SYS_linkat, from_fd, from, to_fd, to, flags);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace tensorstow::varmgr {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::IsEmpty;

const Descriptor kForm = {Dtype::kF32, {10, 10}};
const Descriptor kLarge = {Dtype::kF32, {12'000'001}};

class Checkpoint : public testing::Test {
 protected:
  Checkpoint() { fs::create_directories(folder_); }
  ~Checkpoint() override { fs::remove_all(folder_); }

  // Gives "a", "b" and "c" values that follow from `start`.
  static Session& Fill(Session& session, int start,
                       MemoryKind kind = MemoryKind::kHost) {
    for (const char* name : {"a", "b", "c"}) {
      Filled(session.Assign(name, kForm, {kind}), start++);
    }
    return session;
  }
  // The `start` of all three, or -1 if they disagree.
  static int StartOf(const Session& session) {
    const int start = ValuesOf(session.Find("a"))[0];
    return ValuesOf(session.Find("a")) == Ramp(100, start) &&
                   ValuesOf(session.Find("b")) == Ramp(100, start + 1) &&
                   ValuesOf(session.Find("c")) == Ramp(100, start + 2)
               ? start
               : -1;
  }
  static absl::Status Save(const std::string& path, int start,
                           uint64_t shard_bytes = 1 << 20) {
    Session session;
    return SaveCheckpoint(Fill(session, start), path,
                          {.max_shard_bytes = shard_bytes})
        .status();
  }
  static int StartIn(const std::string& path) {
    Session session;
    const auto info = LoadCheckpoint(session, path);
    EXPECT_OK(info);
    return info.ok() ? StartOf(session) : -1;
  }
  static Road Halve() {
    Road road = *Road::From(kForm);
    EXPECT_OK(road.Transpose(Extents{1, 0}));
    EXPECT_OK(road.Cast(Dtype::kF16));
    return road;
  }
  std::set<std::string> Files() const {
    std::set<std::string> names;
    for (const auto& file : fs::directory_iterator(folder_)) {
      names.insert(file.path().filename());
    }
    return names;
  }

  const std::string folder_ = testing::TempDir() + "/checkpoint/";
  const std::string file_ = folder_ + "model.safetensors";
  FakeMachine machine_;
  Session session_{{.memory = FakeMemory::Provider(machine_)}};
};

TEST_F(Checkpoint, KeepsOriginalFormsAndAddresses) {
  ASSERT_OK(Fill(session_, 1, MemoryKind::kDevice).Convert("b", Halve()));
  ASSERT_OK(SaveCheckpoint(session_, file_, {.metadata = {{"step", "7"}}}));
  EXPECT_EQ(InspectCheckpoint(folder_)->metadata.at("step"), "7");
  EXPECT_EQ(StartIn(file_), 1);

  const std::vector<Variable> before = session_.List();
  for (const bool in_place : {false, true}) {
    ASSERT_OK(Save(file_, 5 + in_place));
    ASSERT_OK(
        LoadCheckpoint(session_, file_, {.overwrite_in_place = in_place}));
    EXPECT_EQ(StartOf(session_), 5 + in_place);
    EXPECT_EQ(session_.List(), before);
  }

  Session declared;
  ASSERT_OK(declared.Declare("a", kForm));
  const uint64_t address = declared.Convert("a", Halve())->logical_address();
  EXPECT_THAT(SaveCheckpoint(declared, file_), FailsWith("no memory yet"));
  ASSERT_OK(LoadCheckpoint(declared, file_));
  EXPECT_EQ(StartOf(declared), 6);
  EXPECT_EQ(declared.Locate(address).descriptor().type, Dtype::kF16);
}

TEST_F(Checkpoint, LoadsAndSavesAPart) {
  ASSERT_OK(
      SaveCheckpoint(Fill(session_, 1), file_, {.names = {{"c", "a", "c"}}}));
  Session session;
  const auto not_a = [](std::string_view name) { return name != "a"; };
  EXPECT_EQ(LoadCheckpoint(session, file_, {.filter = not_a})->bytes, 400);
  EXPECT_THAT(session.List(), ElementsAre(session.Find("c")));
}

TEST_F(Checkpoint, StagesALargeFileThroughLittlePinnedMemory) {
  Filled(session_.Assign("large", kLarge));
  for (int i = 0; i < 2500; ++i) {
    Filled(session_.Assign(absl::StrCat(i), {Dtype::kF32, {i % 7}}), i);
  }
  ASSERT_OK(SaveCheckpoint(session_, file_));
  const auto gpu = SimulatedDriver::Create();
  const MemoryProvider memories = DefaultMemories(0, gpu->driver());
  // Room for one buffer; the other readers fall back on host memory.
  ASSERT_OK_AND_ASSIGN(const auto pinned, memories(MemoryKind::kPinned));
  ASSERT_OK_AND_ASSIGN(void* block, pinned->Allocate(4 << 20, 64));
  ASSERT_OK_AND_ASSIGN(auto little, ArenaMemory::InRegion(block, 4 << 20));
  for (const MemoryKind kind : {MemoryKind::kHost, MemoryKind::kDevice}) {
    Session session({.memory = [&](MemoryKind wanted) {
      return wanted == MemoryKind::kPinned ? little : memories(wanted);
    }});
    ASSERT_OK(LoadCheckpoint(session, file_, {kind}));
    ASSERT_OK(SaveCheckpoint(session, folder_ + "again"));
    EXPECT_TRUE(*ReadFile(file_) == *ReadFile(folder_ + "again"));
    EXPECT_EQ(little->stats().peak_used_bytes != 0, kind != MemoryKind::kHost);
    EXPECT_EQ(little->stats().used_bytes, 0);
  }
  EXPECT_THAT(gpu->TakeViolations(), IsEmpty());
}

TEST_F(Checkpoint, AFaultAnywhereLeavesTheSessionAsItWas) {
  Session source;
  Filled(Fill(source, 5).Assign("new", kForm));
  ASSERT_OK(SaveCheckpoint(source, file_));
  Filled(session_.Assign("a", kForm), 1);
  Filled(session_.Assign("b", kForm, {MemoryKind::kDevice}), 2);
  Filled(session_.Assign("c", kForm, {MemoryKind::kDevice}), 3);
  ASSERT_OK(session_.Convert("c", Halve()));
  int failures = 0;
  for (int call = 1; call < 20; ++call) {
    machine_.fail_in = call;
    const bool loaded =
        LoadCheckpoint(session_, file_, {MemoryKind::kDevice}).ok();
    machine_.fail_in = 0;
    failures += !loaded;
    EXPECT_EQ(StartOf(session_), loaded ? 5 : 1);
    EXPECT_EQ(session_.Free("new").ok(), loaded);
    EXPECT_EQ(machine_.blocks, 3);
    Filled(session_.Find("a"), 1);
    Filled(session_.Find("b"), 2);
    Filled(session_.Find("c"), 3);
  }
  EXPECT_EQ(failures, 6);
}

TEST_F(Checkpoint, RefusesAWrongFormOrTooMuch) {
  ASSERT_OK(Save(file_, 1));
  Session small({.variable_budget = 1000});
  EXPECT_THAT(LoadCheckpoint(small, file_), FailsWith("variable budget"));
  EXPECT_EQ(small.variable_budget()->used(), 0);
  ASSERT_OK(session_.Assign("c", {Dtype::kI32, {10, 10}}));
  EXPECT_THAT(LoadCheckpoint(session_, file_),
              FailsWith("is F32[10, 10], and its variable is I32[10, 10]"));
  EXPECT_EQ(session_.List().size(), 1);
}

TEST_F(Checkpoint, RefusesEveryCut) {
  ASSERT_OK(Save(file_, 1));
  for (int size = fs::file_size(file_) - 1; size >= 0; --size) {
    fs::resize_file(file_, size);
    ASSERT_THAT(LoadCheckpoint(session_, file_), FailsWith("cut short"));
  }
  ASSERT_OK(WriteFile(file_, "version of a pointer"));
  EXPECT_THAT(InspectCheckpoint(file_), FailsWith("Git LFS pointer"));
  ASSERT_EQ(mkfifo((folder_ + "pipe").c_str(), 0600), 0);
  EXPECT_THAT(InspectCheckpoint(folder_ + "pipe"), FailsWith("not a regular"));
  EXPECT_THAT(Save(folder_ + "pipe", 1), FailsWith("not a regular"));
}

TEST_F(Checkpoint, SurvivesAnInterruptOrACutMidway) {
  Session source;
  ASSERT_OK(Fill(source, 5).Assign("large", kLarge));
  ASSERT_OK(SaveCheckpoint(source, file_));
  Fill(session_, 1);
  std::atomic<bool> stop = false;
  const auto interrupt = [&](uint64_t done, uint64_t) { stop = done != 0; };
  EXPECT_THAT(LoadCheckpoint(session_, file_,
                             {.interrupt = &stop, .progress = interrupt}),
              FailsWith("interrupted"));
  EXPECT_THAT(SaveCheckpoint(session_, file_, {.interrupt = &stop}),
              FailsWith("interrupted"));
  const auto cut = [&](uint64_t done, uint64_t) {
    if (done != 0) fs::resize_file(file_, 20 << 20);
  };
  EXPECT_TRUE(absl::IsDataLoss(
      LoadCheckpoint(session_, file_, {.progress = cut}).status()));
  EXPECT_EQ(StartOf(session_), 1);
  EXPECT_EQ(machine_.blocks, 3);
}

TEST_F(Checkpoint, ReplacesShardsAndNothingElse) {
  EXPECT_THAT(InspectCheckpoint(folder_), FailsWith("no safetensors file"));
  ASSERT_OK(Save(folder_, 1));
  ASSERT_OK(Save(folder_ + "other.safetensors", 9));
  ASSERT_OK(Save(folder_, 2, 800));
  ASSERT_OK(Save(folder_, 3, 800));
  EXPECT_THAT(Files(),
              ElementsAre("model-00001-of-00002.1.safetensors",
                          "model-00002-of-00002.1.safetensors",
                          "model.safetensors.index.json", "other.safetensors"));
  EXPECT_EQ(StartIn(folder_), 3);
  fs::copy_file(folder_ + "model-00001-of-00002.1.safetensors",
                folder_ + "model-00002-of-00002.1.safetensors",
                fs::copy_options::overwrite_existing);
  EXPECT_THAT(InspectCheckpoint(folder_), FailsWith("lacks tensor \"c\""));
  fs::remove(folder_ + "model-00002-of-00002.1.safetensors");
  EXPECT_THAT(InspectCheckpoint(folder_), FailsWith("No such file"));
  fs::remove(folder_ + "model.safetensors.index.json");
  EXPECT_THAT(InspectCheckpoint(folder_), FailsWith("index is missing"));
}

TEST_F(Checkpoint, KeepsPermissionsAndRefusesWhatItCannotSave) {
  ASSERT_OK(Save(file_, 1));
  fs::permissions(file_, fs::perms::owner_read | fs::perms::owner_write);
  ASSERT_OK(Save(file_, 2));
  EXPECT_EQ(fs::status(file_).permissions(), fs::perms{0600});
  for (const char* name : {"__metadata__", "\xff"}) {
    ASSERT_OK(session_.Assign(name, kForm));
    EXPECT_FALSE(SaveCheckpoint(session_, file_).ok());
    ASSERT_OK(session_.Free(name));
  }
  session_.Close();
  EXPECT_THAT(SaveCheckpoint(session_, file_), FailsWith("closed"));
  EXPECT_EQ(StartIn(file_), 2);
}

TEST_F(Checkpoint, ShardsAreAsPrivateAsTheWeightsTheyReplace) {
  const auto expect_private = [&] {
    for (const std::string& name : Files()) {
      if (name.ends_with(".json")) continue;
      EXPECT_EQ(fs::status(folder_ + name).permissions(), fs::perms{0600});
    }
  };
  ASSERT_OK(Save(folder_, 1));
  fs::permissions(file_, fs::perms{0600});
  ASSERT_OK(Save(folder_, 2, 800));
  expect_private();
  const std::string index = file_ + ".index.json";
  EXPECT_EQ(fs::status(index).permissions(), fs::perms{0600});
  fs::permissions(index, fs::perms{0644});
  ASSERT_OK(Save(folder_, 3, 400));
  expect_private();
  EXPECT_EQ(fs::status(index).permissions(), fs::perms{0644});
}

TEST_F(Checkpoint, AVariantsIndexIsAnIndex) {
  const std::string variant = folder_ + "unet.safetensors.index.fp16.json";
  ASSERT_OK(Save(variant, 1, 800));
  EXPECT_THAT(Files(), ElementsAre("unet.fp16-00001-of-00002.safetensors",
                                   "unet.fp16-00002-of-00002.safetensors",
                                   "unet.safetensors.index.fp16.json"));
  EXPECT_EQ(StartIn(folder_), 1);
  ASSERT_OK(Save(folder_ + "unet.safetensors", 9));
  EXPECT_THAT(InspectCheckpoint(folder_), FailsWith("name one"));
  ASSERT_OK(Save(folder_ + "unet.safetensors.index.json", 2, 800));
  EXPECT_EQ(StartIn(folder_), 2);
  EXPECT_EQ(StartIn(variant), 1);
}

TEST_F(Checkpoint, ALoadNeverMixesTwoSaves) {
  ASSERT_OK(Save(folder_, 0, 400));
  std::atomic<int> saving = 2;
  const auto save = [&] {
    for (int i = 1; i < 8; ++i) EXPECT_OK(Save(folder_, i, 400));
    --saving;
  };
  const std::jthread first(save);
  const std::jthread second(save);
  while (saving != 0) ASSERT_NE(StartIn(folder_), -1);
  EXPECT_EQ(Files().size(), 4);
}

TEST_F(Checkpoint, AKillOrAFullDiskAnywhereLeavesOneWhole) {
  Fill(session_, 2);
  for (const auto& [before, after] :
       {std::pair(2000, 2000), {2000, 800}, {800, 800}, {800, 2000}}) {
    for (const bool kill : {false, true}) {
      int status = 1;
      for (int call = 1; status != 0; ++call) {
        fs::remove_all(folder_);
        ASSERT_OK(Save(folder_, 1, before));
        const std::set<std::string> files = Files();
        const pid_t child = fork();
        if (child == 0) {
          disk_fault_kills = kill;
          disk_fault_in = call;
          const SaveOptions options = {.max_shard_bytes = uint64_t{1} * after};
          _exit(!SaveCheckpoint(session_, folder_, options).ok());
        }
        ASSERT_EQ(waitpid(child, &status, 0), child);
        const int start = StartIn(folder_);
        ASSERT_TRUE(start == 2 || (start == 1 && status != 0)) << call;
        ASSERT_TRUE(call > 1 || start == 1);
        if (!kill && start == 1) EXPECT_EQ(Files(), files);
      }
    }
  }
}

}  // namespace
}  // namespace tensorstow::varmgr
