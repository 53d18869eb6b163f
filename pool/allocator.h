// A standard allocator over any pool.
//
//   std::vector<int, Allocator<int>> numbers(Allocator<int>{pool});

#ifndef TENSORSTOW_POOL_ALLOCATOR_H_
#define TENSORSTOW_POOL_ALLOCATOR_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

#include "absl/log/absl_log.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensorstow/pool/resource.h"

namespace tensorstow {

// A bad_alloc that keeps the pool's explanation.
class OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(std::string_view message)
      : message_(std::string(message)) {}
  const char* what() const noexcept override { return message_.what(); }

 private:
  std::runtime_error
      message_;  // Unlike a string, it is copied without throwing.
};

// Throws OutOfMemory, or std::invalid_argument for any other failure.
inline void* AllocateOrThrow(Resource& pool, size_t size, size_t alignment) {
  const absl::StatusOr<void*> block = pool.Allocate(size, alignment);
  if (block.ok()) return *block;
  if (absl::IsResourceExhausted(block.status()))
    throw OutOfMemory(block.status().message());
  throw std::invalid_argument(std::string(block.status().message()));
}

// For callers that cannot report a failure. A refused free changes nothing.
inline void FreeOrLog(Resource& pool, void* block, size_t size) {
  const absl::Status status = pool.Free(block, size);
  if (!status.ok())
    ABSL_LOG(ERROR) << "Tensorstow refused a free: " << status.message();
}

// Shares ownership of its pool, which so outlives every container that uses it.
// Allocators are equal when their pool is the same, and follow their container.
template <typename T>
class Allocator {
 public:
  using value_type = T;
  using propagate_on_container_copy_assignment = std::true_type;
  using propagate_on_container_move_assignment = std::true_type;
  using propagate_on_container_swap = std::true_type;

  explicit Allocator(std::shared_ptr<Resource> pool) noexcept
      : pool_(std::move(pool)) {}
  // There is no move: a container that was moved from must still allocate.
  Allocator(const Allocator&) = default;
  Allocator& operator=(const Allocator&) = default;
  template <typename U>
  // NOLINTNEXTLINE(google-explicit-constructor): containers rebind implicitly.
  Allocator(const Allocator<U>& other) noexcept : pool_(other.pool()) {}

  T* allocate(size_t count) {
    if (count > max_size()) throw std::bad_array_new_length();
    return static_cast<T*>(
        AllocateOrThrow(*pool_, count * sizeof(T), alignof(T)));
  }
  void deallocate(T* block, size_t count) noexcept {
    FreeOrLog(*pool_, block, count * sizeof(T));
  }
  size_t max_size() const noexcept { return PTRDIFF_MAX / sizeof(T); }

  const std::shared_ptr<Resource>& pool() const noexcept { return pool_; }

  template <typename U>
  bool operator==(const Allocator<U>& other) const noexcept {
    return pool_ == other.pool();
  }

 private:
  std::shared_ptr<Resource> pool_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_POOL_ALLOCATOR_H_
