// Casts among F32, F16 and BF16.

#ifndef TENSORSTOW_VARMGR_CAST_H_
#define TENSORSTOW_VARMGR_CAST_H_

#include <cstddef>
#include <cstdint>

#include "tensorstow/varmgr/descriptor.h"

namespace tensorstow::varmgr {

// Rounds to nearest even, and gives the bits that NumPy and ml_dtypes do, in
// any floating-point mode. The types differ. Any alignment will do.
void CastElements(Dtype from_type, const std::byte* from, Dtype to_type,
                  std::byte* to, int64_t count);

// The same without vectors or threads, as a CPU without AVX2 does it.
void CastElementsPortably(Dtype from_type, const std::byte* from, Dtype to_type,
                          std::byte* to, int64_t count);

}  // namespace tensorstow::varmgr

#endif  // TENSORSTOW_VARMGR_CAST_H_
