#include "tensorstow/varmgr/cast.h"

#include <immintrin.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <type_traits>

#include "tensorstow/varmgr/parallel.h"

#define TS_AVX2 [[gnu::target("avx2,f16c")]]

namespace tensorstow::varmgr {
namespace {

// A task then writes whole huge pages, so two threads seldom fault on one.
constexpr int64_t kGrainBytes = int64_t{2} << 20;

constexpr uint32_t kMagnitude = 0x7fffffff;
constexpr uint32_t kInfinity = 0x7f800000;
constexpr uint32_t kQuietNan = 0x7fc00000;

// Rounds to nearest even.
constexpr uint32_t ShiftRounding(uint32_t bits, int shift) {
  return (bits + (1U << (shift - 1)) - 1 + ((bits >> shift) & 1)) >> shift;
}

// Each format widens to F32's bits, and narrows from them: one element, or
// eight that hold no NaN.
struct F32 {
  using Bits = uint32_t;

  static uint32_t Widen(Bits bits) { return bits; }
  static Bits Narrow(uint32_t bits) { return bits; }
  TS_AVX2 static __m256 Load(const std::byte* from) {
    return _mm256_loadu_ps(reinterpret_cast<const float*>(from));
  }
  TS_AVX2 static void Store(std::byte* to, __m256 values) {
    _mm256_storeu_ps(reinterpret_cast<float*>(to), values);
  }
};

struct F16 {
  using Bits = uint16_t;
  static constexpr uint32_t kRebias = (127 - 15) << 23;

  static uint32_t Widen(Bits bits) {
    const uint32_t sign = (bits & 0x8000U) << 16;
    const uint32_t rest = bits & 0x7fffU;
    if (rest >= 0x7c00) return sign | kInfinity | rest << 13;
    if (rest >= 0x0400) return sign | ((rest << 13) + kRebias);
    return sign | std::bit_cast<uint32_t>(static_cast<float>(rest) * 0x1p-24F);
  }
  static Bits Narrow(uint32_t bits) {
    const uint32_t sign = (bits >> 16) & 0x8000;
    const uint32_t rest = bits & kMagnitude;
    if (rest > kInfinity) {
      return sign | 0x7c00 | std::max((rest >> 13) & 0x3ff, 1U);
    }
    const int exponent = rest >> 23;
    if (exponent > 112) {
      return sign | std::min(ShiftRounding(rest - kRebias, 13), 0x7c00U);
    }
    if (exponent < 102) return sign;
    return sign | ShiftRounding((rest & 0x7fffff) | 0x800000, 126 - exponent);
  }
  TS_AVX2 static __m256 Load(const std::byte* from) {
    return _mm256_cvtph_ps(
        _mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
  }
  TS_AVX2 static void Store(std::byte* to, __m256 values) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to),
                     _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
  }
};

struct Bf16 {
  using Bits = uint16_t;

  static uint32_t Widen(Bits bits) { return uint32_t{bits} << 16; }
  static Bits Narrow(uint32_t bits) {
    if ((bits & kMagnitude) > kInfinity) return (bits >> 16 & 0x8000) | 0x7fc0;
    return ShiftRounding(bits, 16);
  }
  TS_AVX2 static __m256 Load(const std::byte* from) {
    const __m256i wide = _mm256_cvtepu16_epi32(
        _mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
    return _mm256_castsi256_ps(_mm256_slli_epi32(wide, 16));
  }
  TS_AVX2 static void Store(std::byte* to, __m256 values) {
    using Lanes = uint32_t __attribute__((vector_size(32)));
    const auto bits = reinterpret_cast<Lanes>(values);
    const auto rounded =
        reinterpret_cast<__m256i>((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to),
                     _mm_packus_epi32(_mm256_castsi256_si128(rounded),
                                      _mm256_extracti128_si256(rounded, 1)));
  }
};

template <typename From, typename To>
void CastEach(const std::byte* from, std::byte* to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    typename From::Bits in = 0;
    std::memcpy(&in, from + i * sizeof(in), sizeof(in));
    uint32_t wide = From::Widen(in);
    if (std::is_same_v<From, Bf16> && std::is_same_v<To, F16> &&
        (wide & kMagnitude) > kInfinity) {
      wide = (wide & ~kMagnitude) | kQuietNan;  // As ml_dtypes has it.
    }
    const typename To::Bits out = To::Narrow(wide);
    std::memcpy(to + i * sizeof(out), &out, sizeof(out));
  }
}

// The processor's own conversions change a NaN's payload, so groups that have
// one are done again by element.
template <typename From, typename To>
TS_AVX2 void CastVectors(const std::byte* from, std::byte* to, int64_t count) {
  constexpr int kIn = sizeof(typename From::Bits);
  constexpr int kOut = sizeof(typename To::Bits);
  for (; count >= 16; count -= 16, from += 16 * kIn, to += 16 * kOut) {
    const __m256 low = From::Load(from);
    const __m256 high = From::Load(from + 8 * kIn);
    To::Store(to, low);
    To::Store(to + 8 * kOut, high);
    if (_mm256_movemask_ps(_mm256_cmp_ps(low, high, _CMP_UNORD_Q)) != 0)
        [[unlikely]] {
      CastEach<From, To>(from, to, 16);
    }
  }
  CastEach<From, To>(from, to, count);
}

using Kernel = void (*)(const std::byte*, std::byte*, int64_t);

template <typename Visitor>
Kernel WithFormat(Dtype type, Visitor visit) {
  if (type == Dtype::kF32) return visit(F32());
  return type == Dtype::kF16 ? visit(F16()) : visit(Bf16());
}

Kernel KernelFor(Dtype from, Dtype to, bool vectors) {
  return WithFormat(from, [&]<typename From>(From) {
    return WithFormat(to, [&]<typename To>(To) -> Kernel {
      if constexpr (std::is_same_v<From, To>) {
        return nullptr;
      } else {
        return vectors ? CastVectors<From, To> : CastEach<From, To>;
      }
    });
  });
}

}  // namespace

void CastElements(Dtype from_type, const std::byte* from, Dtype to_type,
                  std::byte* to, int64_t count) {
  const Kernel kernel = KernelFor(
      from_type, to_type,
      __builtin_cpu_supports("avx2") && __builtin_cpu_supports("f16c"));
  const int in = DtypeBits(from_type) / 8;
  const int out = DtypeBits(to_type) / 8;
  ParallelRanges(count, kGrainBytes / out, [&](int64_t begin, int64_t end) {
    kernel(from + begin * in, to + begin * out, end - begin);
  });
}

void CastElementsPortably(Dtype from_type, const std::byte* from, Dtype to_type,
                          std::byte* to, int64_t count) {
  KernelFor(from_type, to_type, /*vectors=*/false)(from, to, count);
}

}  // namespace tensorstow::varmgr
