#include "tensorstow/base/size.h"

#include <array>
#include <limits>

#include "absl/numeric/int128.h"
#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"

namespace tensorstow {
namespace {

constexpr std::array<std::string_view, 5> kPrefixes = {"K", "M", "G", "T", "P"};
constexpr size_t kMaxDigits = 20;  // Times any unit, these fit in 128 bits.
constexpr std::string_view kTooLarge = "it is more than 2^63 - 1 bytes";

absl::StatusOr<int64_t> ParseUnit(std::string_view unit) {
  if (unit.empty() || absl::EqualsIgnoreCase(unit, "B")) return 1;
  int64_t decimal = 1;
  int64_t binary = 1;
  for (const std::string_view prefix : kPrefixes) {
    decimal *= 1000;
    binary *= 1024;
    if (absl::EqualsIgnoreCase(unit, absl::StrCat(prefix, "B"))) return decimal;
    if (absl::EqualsIgnoreCase(unit, absl::StrCat(prefix, "iB"))) return binary;
    if (absl::EqualsIgnoreCase(unit, prefix)) {
      return absl::InvalidArgumentError(
          absl::StrFormat("'%s' could mean %sB or %siB", unit, prefix, prefix));
    }
  }
  return absl::InvalidArgumentError(
      absl::StrFormat("'%s' is not a unit such as B, MB or GiB", unit));
}

absl::StatusOr<int64_t> ParseFactor(std::string_view text) {
  const std::string_view number =
      text.substr(0, text.find_first_not_of("0123456789."));
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(number, absl::MaxSplits('.', 1));
  const std::string digits = absl::StrCat(parts.first, parts.second);
  if (digits.size() > kMaxDigits) {
    return absl::InvalidArgumentError("it has more than 20 digits");
  }
  absl::int128 value = 0;
  if (!absl::SimpleAtoi(digits, &value)) {
    return absl::InvalidArgumentError(
        "expected a form such as 1048576, 512MiB, 1.5GB or 5*1024*1024");
  }
  ABSL_ASSIGN_OR_RETURN(
      const int64_t unit,
      ParseUnit(absl::StripAsciiWhitespace(text.substr(number.size()))));
  absl::int128 scale = 1;
  for (size_t i = 0; i < parts.second.size(); ++i) scale *= 10;
  if (unit == 1 && value % scale != 0) {
    return absl::InvalidArgumentError("a fraction needs a unit");
  }
  value = value * unit / scale;
  if (value > std::numeric_limits<int64_t>::max()) {
    return absl::InvalidArgumentError(kTooLarge);
  }
  return static_cast<int64_t>(value);
}

}  // namespace

absl::StatusOr<int64_t> ParseSize(std::string_view text) {
  const auto error = [&](std::string_view cause) {
    return absl::InvalidArgumentError(
        absl::StrFormat("'%s' is not a size: %s", text, cause));
  };
  std::optional<int64_t> product = 1;
  for (const std::string_view part : absl::StrSplit(text, '*')) {
    const auto factor = ParseFactor(absl::StripAsciiWhitespace(part));
    if (!factor.ok()) return error(factor.status().message());
    product = CheckedMultiply(*product, *factor);
    if (!product) return error(kTooLarge);
  }
  return *product;
}

std::string FormatCount(int64_t count) {
  std::string text = absl::StrCat(count);
  const int first_digit = count < 0 ? 1 : 0;
  for (auto at = std::ssize(text) - 3; at > first_digit; at -= 3) {
    text.insert(at, ",");
  }
  return text;
}

std::string FormatSize(int64_t bytes) {
  std::string text = FormatCount(bytes) + " B";
  if (bytes < 1024) return text;
  double scaled = static_cast<double>(bytes) / 1024;
  size_t prefix = 0;
  for (; scaled >= 1024 && prefix + 1 < kPrefixes.size(); ++prefix) {
    scaled /= 1024;
  }
  return absl::StrFormat("%s (%.2f %siB)", text, scaled, kPrefixes[prefix]);
}

}  // namespace tensorstow
