#include "tensorstow/perf/allocators/peers.h"

#include <dlfcn.h>

#include <cstdlib>

#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "oneapi/tbb/scalable_allocator.h"
#include "tensorstow/pool/pool.h"

namespace tensorstow {

namespace {

constexpr size_t kAlignment = 64;

Pool* pool = nullptr;
void* (*peer_allocate)(size_t, size_t) = nullptr;
void* (*mallocx)(size_t, int) = nullptr;
void (*dallocx)(void*, int) = nullptr;

// Looks in `library` itself, not in what it links, so glibc cannot stand in.
template <typename Function>
absl::Status Bind(const std::string& library, const char* symbol,
                  Function*& function) {
  // NOLINTBEGIN(concurrency-mt-unsafe): no other thread has started.
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) return absl::NotFoundError(dlerror());
  // NOLINTEND(concurrency-mt-unsafe)
  void* address = dlsym(handle, symbol);
  Dl_info info;
  if (address == nullptr || dladdr(address, &info) == 0 ||
      info.dli_fname != library) {
    return absl::NotFoundError(absl::StrCat(library, " has no ", symbol));
  }
  function = reinterpret_cast<Function*>(address);
  return absl::OkStatus();
}

}  // namespace

const std::vector<std::string>& ContenderNames() {
  static const auto* names = new std::vector<std::string>{
      "tensorstow",     "glibc",    "mimalloc", "jemalloc",
      "jemalloc_tuned", "tcmalloc", "tbbmalloc"};
  return *names;
}

absl::StatusOr<Contender> LoadContender(const std::string& name,
                                        const std::string& prefix) {
  Contender contender = {};
  if (name == "tensorstow") {
    pool = new Pool;
    contender = {
        [](size_t size) { return pool->Allocate(size).value_or(nullptr); },
        [](void* block) { pool->Free(block).IgnoreError(); }};
  } else if (name == "glibc") {
    contender = {
        [](size_t size) { return std::aligned_alloc(kAlignment, size); },
        std::free};
  } else if (name == "tbbmalloc") {
    contender = {
        [](size_t size) { return scalable_aligned_malloc(size, kAlignment); },
        scalable_aligned_free};
  } else if (name == "mimalloc") {
    const std::string library = prefix + "/lib/libmimalloc.so";
    ABSL_RETURN_IF_ERROR(Bind(library, "mi_malloc_aligned", peer_allocate));
    ABSL_RETURN_IF_ERROR(Bind(library, "mi_free", contender.free));
    contender.allocate = [](size_t size) {
      return peer_allocate(size, kAlignment);
    };
  } else if (name == "tcmalloc") {
    const std::string library = prefix + "/lib/libtcmalloc_minimal.so";
    ABSL_RETURN_IF_ERROR(Bind(library, "tc_memalign", peer_allocate));
    ABSL_RETURN_IF_ERROR(Bind(library, "tc_free", contender.free));
    ABSL_RETURN_IF_ERROR(Bind(library, "tc_free_sized", contender.free_sized));
    contender.allocate = [](size_t size) {
      return peer_allocate(kAlignment, size);
    };
  } else {
    if (name == "jemalloc_tuned") {
      // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has started.
      setenv("MALLOC_CONF",
             "dirty_decay_ms:-1,muzzy_decay_ms:-1,thp:always,metadata_thp:auto",
             1);
    }
    const std::string library = prefix + "/lib/libjemalloc.so";
    ABSL_RETURN_IF_ERROR(Bind(library, "mallocx", mallocx));
    ABSL_RETURN_IF_ERROR(Bind(library, "dallocx", dallocx));
    // The flags are the alignment's logarithm.
    contender = {[](size_t size) { return mallocx(size, 6); },
                 [](void* block) { dallocx(block, 0); }};
  }
  return contender;
}

}  // namespace tensorstow
