#include "tensorstow/varmgr/memory.h"

#include <array>
#include <cstring>

namespace tensorstow {

std::string_view MemoryKindName(MemoryKind kind) {
  constexpr std::array<std::string_view, kMemoryKinds> kNames = {
      "host", "pinned", "device", "remote"};
  const int index = static_cast<int>(kind);
  return index < kMemoryKinds ? kNames[index] : "unknown";
}

absl::Status VariableMemory::Copy(void* to, const void* from, size_t size) {
  if (!host_accessible()) {
    return absl::UnimplementedError("this memory offers no way to copy");
  }
  std::memcpy(to, from, size);
  return absl::OkStatus();
}

}  // namespace tensorstow
