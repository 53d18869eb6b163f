// Tells AddressSanitizer which pooled bytes may be touched. Without it, these
// compile to nothing.

#ifndef TENSORSTOW_ARENA_POISON_H_
#define TENSORSTOW_ARENA_POISON_H_

#include "absl/base/attributes.h"
#include "tensorstow/arena/range_index.h"

// The build hides Abseil's own sanitizer macros. Inline code must agree with a
// prebuilt library, which poisons nothing.
#if (ABSL_HAVE_FEATURE(address_sanitizer) || defined(__SANITIZE_ADDRESS__)) && \
    !defined(TENSORSTOW_PREBUILT)
#define TENSORSTOW_POISONING
#include <sanitizer/asan_interface.h>
#endif

namespace tensorstow {

#ifdef TENSORSTOW_POISONING
inline constexpr bool kPoisoning = true;
inline void Poison(Range range) {
  __asan_poison_memory_region(reinterpret_cast<void*>(range.start), range.size);
}
inline void Unpoison(Range range) {
  __asan_unpoison_memory_region(reinterpret_cast<void*>(range.start),
                                range.size);
}
#else
inline constexpr bool kPoisoning = false;
inline void Poison(Range) {}
inline void Unpoison(Range) {}
#endif

}  // namespace tensorstow

#endif  // TENSORSTOW_ARENA_POISON_H_
