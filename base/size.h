// Byte counts: arithmetic that reports overflow, parsing and printing.

#ifndef TENSORSTOW_BASE_SIZE_H_
#define TENSORSTOW_BASE_SIZE_H_

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "absl/status/statusor.h"

namespace tensorstow {

template <std::integral T>
constexpr std::optional<T> CheckedAdd(T a, std::type_identity_t<T> b) {
  T sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) return std::nullopt;
  return sum;
}

template <std::integral T>
constexpr std::optional<T> CheckedMultiply(T a, std::type_identity_t<T> b) {
  T product = 0;
  if (__builtin_mul_overflow(a, b, &product)) return std::nullopt;
  return product;
}

// Parses "1048576", "512MiB", "1.5GB" or "5 * 1024 * 1024". Units are B, KB to
// PB (powers of 1000) and KiB to PiB (powers of 1024), in any letter case. A
// fraction of a byte is dropped after a unit and refused without one.
absl::StatusOr<int64_t> ParseSize(std::string_view text);

// "1,048,576".
std::string FormatCount(int64_t count);

// "1,572,864 B (1.50 MiB)", or "512 B".
std::string FormatSize(int64_t bytes);

}  // namespace tensorstow

#endif  // TENSORSTOW_BASE_SIZE_H_
