// Any bytes are loaded exactly, or refused with the session untouched. What is
// accepted survives being written and read again.

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "absl/log/absl_check.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/varmgr/checkpoint.h"
#include "tensorstow/varmgr/input_file.h"
#include "tensorstow/varmgr/safetensors.h"
#include "tensorstow/varmgr/session.h"
#include "tensorstow/varmgr/testing.h"

namespace tensorstow::varmgr {
namespace {

void CheckFile(std::string_view bytes) {
  const OwnedFd file(memfd_create("fuzz", 0));
  ABSL_CHECK_EQ(write(file.get(), bytes.data(), bytes.size()), bytes.size());
  FakeMachine machine;
  Session session({.memory = FakeMemory::Provider(machine)});
  const auto info =
      LoadCheckpoint(session, absl::StrCat("/proc/self/fd/", file.get()));
  if (!info.ok()) {
    ABSL_CHECK(session.List().empty() && machine.blocks == 0);
    return;
  }
  std::string data;
  for (const CheckpointTensor& tensor : info->tensors) {
    const Variable variable = session.Find(tensor.name);
    data +=
        std::string_view(static_cast<char*>(variable.data()), variable.size());
  }
  ABSL_CHECK(bytes.ends_with(data));

  bytes.remove_suffix(data.size());
  const auto header = ParseHeader(bytes.substr(kLengthBytes), data.size());
  const auto text = FormatHeader(header->tensors, header->metadata);
  const auto again = ParseHeader(text->substr(kLengthBytes), data.size());
  ABSL_CHECK(again->tensors == header->tensors);
  ABSL_CHECK(again->metadata == header->metadata);
}

void Check(std::string_view input) {
  if (const auto index = ParseIndex(input); index.ok()) {
    const auto again = ParseIndex(*FormatIndex(*index, 0));
    for (const auto& [tensor, shard] : index->shard_of) {
      ABSL_CHECK_EQ(again->shards[again->shard_of.at(tensor)],
                    index->shards[shard]);
    }
  }
  CheckFile(input);
  // Few mutations keep a length right, so text up to a '|' is also given one.
  if (const uint64_t length = input.find('|'); length != input.npos) {
    std::string prefix(kLengthBytes, '\0');
    std::memcpy(prefix.data(), &length, kLengthBytes);
    CheckFile(absl::StrCat(prefix, input.substr(0, length),
                           input.substr(length + 1)));
  }
}

}  // namespace
}  // namespace tensorstow::varmgr

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tensorstow::varmgr::Check({reinterpret_cast<const char*>(data), size});
  return 0;
}
