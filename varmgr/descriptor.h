// The form of a variable's bytes: element type, shape and layout.
//
//   Descriptor filter = {Dtype::kF32, {64, 3, 7, 7}, Layout::kNchw};
//   ABSL_ASSIGN_OR_RETURN(uint64_t bytes, ByteSize(filter));

#ifndef TENSORSTOW_VARMGR_DESCRIPTOR_H_
#define TENSORSTOW_VARMGR_DESCRIPTOR_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"

namespace tensorstow {

// Every type of the safetensors format. The numbers never change.
enum class Dtype : uint8_t {
  kBool,
  kU8,
  kI8,
  kU16,
  kI16,
  kU32,
  kI32,
  kU64,
  kI64,
  kF16,
  kBf16,
  kF32,
  kF64,
  kC64,
  kF8E4M3,
  kF8E5M2,
  kF8E8M0,
  kF8E4M3Fnuz,
  kF8E5M2Fnuz,
  kF6E2M3,
  kF6E3M2,
  kF4,
};
inline constexpr int kDtypes = 22;

// All but kPlain need rank 4. The numbers never change.
enum class Layout : uint8_t {
  kPlain,  // Row-major, with no meaning given to the axes.
  kNchw,
  kNhwc,  // The shape is N, H, W, C.
  // The shape is N, C, H, W. The bytes are N, C/8, H, W, 8 (or 16), with zeros
  // after the last channel.
  kNchw8c,
  kNchw16c,
};
inline constexpr int kLayouts = 5;

using Extents = absl::InlinedVector<int64_t, 4>;

struct Descriptor {
  static constexpr int kMaxRank = 64;
  static constexpr uint64_t kMaxBytes = uint64_t{1} << 56;

  Dtype type = Dtype::kF32;
  Extents shape = {};  // Empty for a scalar.
  Layout layout = Layout::kPlain;

  bool operator==(const Descriptor&) const = default;
  template <typename H>
  friend H AbslHashValue(H state, const Descriptor& descriptor) {
    return H::combine(std::move(state), descriptor.type, descriptor.shape,
                      descriptor.layout);
  }
};

// Fails, with kInvalidArgument, for any descriptor that is not valid. The other
// functions need valid values, but for ToString.
absl::StatusOr<uint64_t> ByteSize(const Descriptor& descriptor);

// The row-major shape of the bytes: `shape`, unless the layout is blocked.
Extents StorageShape(const Descriptor& descriptor);
// The channels in a block, or 1.
int ChannelBlock(Layout layout);
int DtypeBits(Dtype type);

// As safetensors spells it: "BF16".
std::string_view DtypeName(Dtype type);
absl::StatusOr<Dtype> ParseDtype(std::string_view name);
// "plain", "NCHW", "NHWC", "NCHW8c" or "NCHW16c".
std::string_view LayoutName(Layout layout);
absl::StatusOr<Layout> ParseLayout(std::string_view name);
// "F32[64, 3, 7, 7] NCHW".
std::string ToString(const Descriptor& descriptor);

}  // namespace tensorstow

#endif  // TENSORSTOW_VARMGR_DESCRIPTOR_H_
