// Host memory for data on its way somewhere.

#ifndef TENSORSTOW_VARMGR_SCRATCH_H_
#define TENSORSTOW_VARMGR_SCRATCH_H_

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <span>

#include "absl/status/statusor.h"

namespace tensorstow::varmgr {

// No budget is charged, and the contents start undefined.
class Scratch {
 public:
  Scratch() = default;
  static absl::StatusOr<Scratch> Allocate(uint64_t size);

  std::span<std::byte> bytes() const { return {data_.get(), size_}; }

 private:
  struct Deleter {
    void operator()(std::byte* data) const { std::free(data); }
  };

  std::unique_ptr<std::byte, Deleter> data_;
  uint64_t size_ = 0;
};

}  // namespace tensorstow::varmgr

#endif  // TENSORSTOW_VARMGR_SCRATCH_H_
