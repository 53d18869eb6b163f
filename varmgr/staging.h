// The buffer between a file and memory that the CPU cannot touch.

#ifndef TENSORSTOW_VARMGR_STAGING_H_
#define TENSORSTOW_VARMGR_STAGING_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "tensorstow/varmgr/session.h"

namespace tensorstow::varmgr {

// Pinned, or ordinary host memory if the session can get none. It is taken on
// first use, outside the variable budget. Thread-compatible.
class Staging {
 public:
  static constexpr uint64_t kBytes = uint64_t{4} << 20;

  explicit Staging(Session& session) : session_(session) {}
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging();

  absl::StatusOr<std::span<std::byte>> Get();

 private:
  absl::Status TakeFrom(MemoryKind kind);

  Session& session_;
  std::shared_ptr<VariableMemory> memory_;
  void* data_ = nullptr;
};

}  // namespace tensorstow::varmgr

#endif  // TENSORSTOW_VARMGR_STAGING_H_
