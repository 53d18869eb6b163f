// A std::pmr::memory_resource over any pool.

#ifndef TENSORSTOW_POOL_MEMORY_RESOURCE_H_
#define TENSORSTOW_POOL_MEMORY_RESOURCE_H_

#include <algorithm>
#include <cstddef>
#include <memory>
#include <memory_resource>
#include <utility>

#include "tensorstow/pool/allocator.h"
#include "tensorstow/pool/resource.h"

namespace tensorstow {

// Shares ownership of its pool, and is thread-safe. Throws as Allocator does.
class MemoryResource final : public std::pmr::memory_resource {
 public:
  explicit MemoryResource(std::shared_ptr<Resource> pool)
      : pool_(std::move(pool)) {}

  const std::shared_ptr<Resource>& pool() const { return pool_; }

 private:
  // The standard lets it return no null, even for zero bytes.
  void* do_allocate(size_t size, size_t alignment) override {
    return AllocateOrThrow(*pool_, std::max<size_t>(size, 1), alignment);
  }
  void do_deallocate(void* block, size_t size, size_t) override {
    FreeOrLog(*pool_, block, size);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override {
    const auto* ours = dynamic_cast<const MemoryResource*>(&other);
    return ours != nullptr && ours->pool_ == pool_;
  }

  std::shared_ptr<Resource> pool_;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_POOL_MEMORY_RESOURCE_H_
