// Where variables get their bytes: one narrow seam for each kind of memory.
// arena_memory.h has the default implementations.

#ifndef TENSORSTOW_VARMGR_MEMORY_H_
#define TENSORSTOW_VARMGR_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace tensorstow {

// The numbers never change.
enum class MemoryKind : uint8_t {
  kHost,
  kPinned,
  kDevice,
  kRemote,  // Other machines can read it.
};
inline constexpr int kMemoryKinds = 4;

// "host", "pinned", "device" or "remote".
std::string_view MemoryKindName(MemoryKind kind);

// What a variable's address is a multiple of, and what its size is rounded to
// in the session's budget.
constexpr size_t VariableAlignment(MemoryKind kind) {
  return kind == MemoryKind::kDevice ? 256 : 64;
}

// Thread-safe. Each block holds a reference, so it outlives all its blocks.
// Sizes are never zero, and a session holds no lock while it calls.
class VariableMemory {
 public:
  virtual ~VariableMemory() = default;

  // Lack of memory is kResourceExhausted.
  virtual absl::StatusOr<void*> Allocate(size_t size, size_t alignment) = 0;
  // Runs on the thread that drops a variable's last handle.
  virtual void Free(void* block, size_t size) = 0;

  // Whether the CPU can read and write the blocks.
  virtual bool host_accessible() const { return true; }
  // Asked only of memory that the CPU cannot touch. One side is in this memory,
  // and the other in any kind. Returns once the copy is done.
  virtual absl::Status Copy(void* to, const void* from, size_t size);
};

// Gives a session one kind of memory, when the session first needs that kind.
using MemoryProvider =
    std::function<absl::StatusOr<std::shared_ptr<VariableMemory>>(MemoryKind)>;

}  // namespace tensorstow

#endif  // TENSORSTOW_VARMGR_MEMORY_H_
