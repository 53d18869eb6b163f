// What varmgr's tests and fuzzers share.

#ifndef TENSORSTOW_VARMGR_TESTING_H_
#define TENSORSTOW_VARMGR_TESTING_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <new>
#include <numeric>
#include <span>
#include <vector>

#include "absl/log/absl_check.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensorstow/varmgr/memory.h"
#include "tensorstow/varmgr/variable.h"

namespace tensorstow::varmgr {

// Shared by the fake memories of a session.
struct FakeMachine {
  // The nth allocation or copy from now fails, counted from 1.
  std::atomic<int64_t> fail_in = 0;
  std::atomic<int64_t> blocks = 0;
};

// From the heap, so that sanitizers watch it, and dirty. A device's addresses
// have a bit set that makes touching them crash.
class FakeMemory final : public VariableMemory {
 public:
  static MemoryProvider Provider(FakeMachine& machine) {
    return [&machine](MemoryKind kind) {
      return std::make_shared<FakeMemory>(machine, kind == MemoryKind::kDevice);
    };
  }
  FakeMemory(FakeMachine& machine, bool device)
      : machine_(machine), tag_(device ? kTag : 0) {}

  absl::StatusOr<void*> Allocate(size_t size, size_t /*alignment*/) override {
    if (--machine_.fail_in == 0) return absl::ResourceExhaustedError("fault");
    ++machine_.blocks;
    void* block = std::memset(operator new(size, kAlignment), 0xdd, size);
    return reinterpret_cast<void*>(reinterpret_cast<uint64_t>(block) | tag_);
  }
  void Free(void* block, size_t /*size*/) override {
    --machine_.blocks;
    operator delete(Untag(block), kAlignment);
  }
  bool host_accessible() const override { return tag_ == 0; }
  absl::Status Copy(void* to, const void* from, size_t size) override {
    const bool fails = --machine_.fail_in == 0;
    std::memmove(Untag(to), Untag(from), fails ? size / 2 : size);
    return fails ? absl::InternalError("fault") : absl::OkStatus();
  }

 private:
  static constexpr uint64_t kTag = uint64_t{1} << 60;
  static constexpr std::align_val_t kAlignment{256};

  static void* Untag(const void* pointer) {
    return reinterpret_cast<void*>(reinterpret_cast<uint64_t>(pointer) & ~kTag);
  }

  FakeMachine& machine_;
  const uint64_t tag_;
};

// Small whole numbers, which survive every cast.
inline std::vector<float> Ramp(size_t count, int start = 1) {
  std::vector<float> values(count);
  for (size_t i = 0; i < count; ++i) values[i] = (start + i) % 251;
  return values;
}

// For variables whose original type is F32.
inline std::vector<float> ValuesOf(const Variable& variable) {
  std::vector<float> values(variable.original_size() / sizeof(float));
  ABSL_CHECK_OK(variable.Read(std::as_writable_bytes(std::span(values))));
  return values;
}
inline Variable Filled(const absl::StatusOr<Variable>& variable,
                       int start = 1) {
  ABSL_CHECK_OK(variable);
  const auto values = Ramp(variable->original_size() / sizeof(float), start);
  ABSL_CHECK_OK(variable->Write(std::as_bytes(std::span(values))));
  return *variable;
}

}  // namespace tensorstow::varmgr

#endif  // TENSORSTOW_VARMGR_TESTING_H_
