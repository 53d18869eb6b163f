// Objects and arrays that live in a pool and free themselves.
//
//   ABSL_ASSIGN_OR_RETURN(auto node, MakeUnique<Node>(pool, name));
//   ABSL_ASSIGN_OR_RETURN(auto sevens, MakeUnique<int[]>(pool, 100, 7));
//
// Lack of memory is a status. An exception from a constructor passes through,
// once the elements already built are destroyed and the block is freed. Each
// owner shares ownership of its pool, and is thread-compatible.

#ifndef TENSORSTOW_POOL_OWNED_H_
#define TENSORSTOW_POOL_OWNED_H_

#include <cstddef>
#include <memory>
#include <new>
#include <span>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/base/size.h"
#include "tensorstow/pool/allocator.h"
#include "tensorstow/pool/resource.h"
#include "tensorstow/pool/system_pool.h"

namespace tensorstow {

// Destroys `count` elements, last to first, and frees their block.
template <typename T>
struct PoolDeleter {
  std::shared_ptr<Resource> pool;
  size_t count = 0;

  void operator()(T* elements) const noexcept {
    for (size_t i = count; i > 0; --i) std::destroy_at(elements + i - 1);
    FreeOrLog(*pool, const_cast<std::remove_cv_t<T>*>(elements), 0);
  }
};

template <typename T>
using UniquePtr = std::unique_ptr<T, PoolDeleter<std::remove_extent_t<T>>>;

namespace owned_internal {

// `build(address)` constructs one element.
template <typename Owner, typename T = Owner::element_type>
absl::StatusOr<Owner> Make(std::shared_ptr<Resource> pool, size_t count,
                           const auto& build) {
  if (pool == nullptr) return absl::InvalidArgumentError("the pool is null");
  const auto bytes = CheckedMultiply(count, sizeof(T));
  if (!bytes) {
    return absl::ResourceExhaustedError(
        absl::StrCat("out of memory: ", count, " elements of ", sizeof(T),
                     " bytes overflow 64 bits"));
  }
  ABSL_ASSIGN_OR_RETURN(void* block, pool->Allocate(*bytes, alignof(T)));
  auto* elements = static_cast<std::remove_cv_t<T>*>(block);
  PoolDeleter<T> deleter = {std::move(pool)};
  absl::Cleanup undo = [&] { deleter(elements); };
  for (; deleter.count < count; ++deleter.count)
    build(static_cast<void*>(elements + deleter.count));
  std::move(undo).Cancel();
  return Owner(elements, std::move(deleter));
}

}  // namespace owned_internal

template <typename T, typename... Args>
  requires(!std::is_array_v<T>)
absl::StatusOr<UniquePtr<T>> MakeUnique(std::shared_ptr<Resource> pool,
                                        Args&&... args) {
  return owned_internal::Make<UniquePtr<T>>(std::move(pool), 1, [&](void* at) {
    ::new (at) T(std::forward<Args>(args)...);
  });
}

// Every element is built from the same arguments. With none, numbers are left
// untouched, which keeps a huge buffer cheap. A count of zero gives null.
template <typename T, typename... Args>
  requires std::is_unbounded_array_v<T>
absl::StatusOr<UniquePtr<T>> MakeUnique(std::shared_ptr<Resource> pool,
                                        size_t count, const Args&... args) {
  using Element = std::remove_extent_t<T>;
  return owned_internal::Make<UniquePtr<T>>(
      std::move(pool), count, [&](void* at) {
        if constexpr (sizeof...(Args) == 0) {
          ::new (at) Element;
        } else {
          ::new (at) Element(args...);
        }
      });
}

// A move-only array that knows its size, and can be allocated again.
template <typename T>
class OwnedBuffer {
 public:
  explicit OwnedBuffer(std::shared_ptr<Resource> pool = SystemPool::Shared())
      : pool_(std::move(pool)) {}
  // The source is left empty, and keeps its pool.
  OwnedBuffer(OwnedBuffer&& other) noexcept
      // NOLINTNEXTLINE(performance-move-constructor-init)
      : pool_(other.pool_), elements_(std::move(other.elements_)) {}
  OwnedBuffer& operator=(OwnedBuffer&& other) noexcept {
    pool_ = other.pool_;
    elements_ = std::move(other.elements_);
    return *this;
  }

  // Replaces the elements, as MakeUnique builds them. A failure keeps the old.
  template <typename... Args>
  absl::Status Allocate(size_t count, const Args&... args) {
    ABSL_ASSIGN_OR_RETURN(elements_, MakeUnique<T[]>(pool_, count, args...));
    return absl::OkStatus();
  }
  void Reset() { elements_.reset(); }

  T* data() { return elements_.get(); }
  const T* data() const { return elements_.get(); }
  size_t size() const { return empty() ? 0 : elements_.get_deleter().count; }
  size_t size_bytes() const { return size() * sizeof(T); }
  bool empty() const { return elements_ == nullptr; }

  T* begin() { return data(); }
  const T* begin() const { return data(); }
  T* end() { return data() + size(); }
  const T* end() const { return data() + size(); }
  T& operator[](size_t i) { return data()[i]; }
  const T& operator[](size_t i) const { return data()[i]; }
  // These throw std::out_of_range past the end.
  T& at(size_t i) { return data()[Checked(i)]; }
  const T& at(size_t i) const { return data()[Checked(i)]; }

 private:
  size_t Checked(size_t i) const {
    if (i < size()) return i;
    throw std::out_of_range(
        absl::StrCat("index ", i, " in a buffer of ", size()));
  }

  std::shared_ptr<Resource> pool_;
  UniquePtr<T[]> elements_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_POOL_OWNED_H_
