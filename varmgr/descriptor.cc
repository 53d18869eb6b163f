#include "tensorstow/varmgr/descriptor.h"

#include <algorithm>
#include <array>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tensorstow/base/size.h"

namespace tensorstow {
namespace {

struct DtypeRow {
  std::string_view name;
  int bits;
};

constexpr std::array<DtypeRow, kDtypes> kDtypeRows = {{
    {"BOOL", 8},    {"U8", 8},          {"I8", 8},          {"U16", 16},
    {"I16", 16},    {"U32", 32},        {"I32", 32},        {"U64", 64},
    {"I64", 64},    {"F16", 16},        {"BF16", 16},       {"F32", 32},
    {"F64", 64},    {"C64", 64},        {"F8_E4M3", 8},     {"F8_E5M2", 8},
    {"F8_E8M0", 8}, {"F8_E4M3FNUZ", 8}, {"F8_E5M2FNUZ", 8}, {"F6_E2M3", 6},
    {"F6_E3M2", 6}, {"F4", 4},
}};

constexpr std::array<std::string_view, kLayouts> kLayoutNames = {
    "plain", "NCHW", "NHWC", "NCHW8c", "NCHW16c"};

absl::Status Unknown(std::string_view what, std::string_view name) {
  constexpr size_t kShown = 40;
  return absl::InvalidArgumentError(
      absl::StrCat("unknown ", what, " \"", name.substr(0, kShown), "\""));
}

}  // namespace

absl::StatusOr<uint64_t> ByteSize(const Descriptor& descriptor) {
  const auto invalid = [&](std::string_view cause) {
    return absl::InvalidArgumentError(
        absl::StrCat(ToString(descriptor), " ", cause));
  };
  const Extents& shape = descriptor.shape;
  if (shape.size() > Descriptor::kMaxRank) {
    return absl::InvalidArgumentError(absl::StrCat(
        "rank ", shape.size(), " is over the limit of ", Descriptor::kMaxRank));
  }
  if (static_cast<int>(descriptor.type) >= kDtypes ||
      static_cast<int>(descriptor.layout) >= kLayouts) {
    return invalid("has an unknown type or layout");
  }
  if (descriptor.layout != Layout::kPlain && shape.size() != 4) {
    return invalid("needs rank 4 for its layout");
  }
  if (std::ranges::any_of(shape, [](int64_t n) { return n < 0; })) {
    return invalid("has a negative extent");
  }
  // Zeros are left out, so that the strides of an empty tensor fit too.
  uint64_t bits = DtypeBits(descriptor.type);
  bool empty = false;
  for (const int64_t extent : StorageShape(descriptor)) {
    empty |= extent == 0;
    bits = CheckedMultiply<uint64_t>(bits, std::max<int64_t>(extent, 1))
               .value_or(UINT64_MAX);
  }
  if (bits / 8 > Descriptor::kMaxBytes) {
    return invalid("is over the limit of 2^56 bytes");
  }
  if (empty) return 0;
  if (bits % 8 != 0) return invalid("does not end on a whole byte");
  return bits / 8;
}

Extents StorageShape(const Descriptor& descriptor) {
  Extents shape = descriptor.shape;
  if (const int block = ChannelBlock(descriptor.layout); block > 1) {
    shape[1] = shape[1] / block + (shape[1] % block != 0);
    shape.push_back(block);
  }
  return shape;
}

int ChannelBlock(Layout layout) {
  return layout == Layout::kNchw8c ? 8 : layout == Layout::kNchw16c ? 16 : 1;
}

int DtypeBits(Dtype type) { return kDtypeRows[static_cast<int>(type)].bits; }

std::string_view DtypeName(Dtype type) {
  const int index = static_cast<int>(type);
  return index < kDtypes ? kDtypeRows[index].name : "?";
}

absl::StatusOr<Dtype> ParseDtype(std::string_view name) {
  const auto row = std::ranges::find(kDtypeRows, name, &DtypeRow::name);
  if (row == kDtypeRows.end()) return Unknown("dtype", name);
  return static_cast<Dtype>(row - kDtypeRows.begin());
}

std::string_view LayoutName(Layout layout) {
  const int index = static_cast<int>(layout);
  return index < kLayouts ? kLayoutNames[index] : "?";
}

absl::StatusOr<Layout> ParseLayout(std::string_view name) {
  const auto row = std::ranges::find(kLayoutNames, name);
  if (row == kLayoutNames.end()) return Unknown("layout", name);
  return static_cast<Layout>(row - kLayoutNames.begin());
}

std::string ToString(const Descriptor& descriptor) {
  std::string text = absl::StrCat(DtypeName(descriptor.type), "[",
                                  absl::StrJoin(descriptor.shape, ", "), "]");
  if (descriptor.layout != Layout::kPlain) {
    absl::StrAppend(&text, " ", LayoutName(descriptor.layout));
  }
  return text;
}

}  // namespace tensorstow
