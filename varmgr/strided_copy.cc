#include "tensorstow/varmgr/strided_copy.h"

#include <emmintrin.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>
#include <span>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "tensorstow/base/rounding.h"
#include "tensorstow/varmgr/parallel.h"

namespace tensorstow::varmgr {
namespace {

constexpr int64_t kGrainBytes = int64_t{1} << 20;
constexpr int64_t kLineBytes = 64;
// A tile is read in runs and written in runs, through a buffer in the cache.
constexpr int64_t kTileBytes = int64_t{128} << 10;
constexpr int64_t kWriteRunBytes = 1024;
constexpr int64_t kMaxTileColumns = kTileBytes / kWriteRunBytes;
// Few runs cannot crowd each other out of the cache, and need no buffer.
constexpr int64_t kMaxDirectColumns = 9;
constexpr int64_t kPrefetchRows = 16;

// Drops axes of one element, and joins those that continue each other. The
// result is in the order of the destination, outermost first.
std::vector<CopyAxis> Simplify(std::vector<CopyAxis> axes) {
  std::ranges::sort(axes, std::greater(), &CopyAxis::to_stride);
  std::vector<CopyAxis> joined;
  for (CopyAxis axis : axes) {
    if (axis.extent == 1) continue;
    if (!joined.empty() &&
        joined.back().from_stride == axis.from_stride * axis.extent &&
        joined.back().to_stride == axis.to_stride * axis.extent) {
      axis.extent *= joined.back().extent;
      joined.pop_back();
    }
    joined.push_back(axis);
  }
  return joined;
}

// Takes out the axis along which one side is contiguous. If there is none, an
// axis of one element stands in.
CopyAxis TakeContiguous(std::vector<CopyAxis>& axes, int64_t CopyAxis::* side,
                        int64_t unit) {
  const auto found = std::ranges::find(axes, unit, side);
  if (found == axes.end()) return {1, unit, unit};
  const CopyAxis axis = *found;
  axes.erase(found);
  return axis;
}

// Calls `visit(from_offset, to_offset, index)` at every position, in parallel.
template <typename Visitor>
void Walk(std::span<const CopyAxis> axes, int64_t bytes_each, Visitor visit) {
  int64_t count = 1;
  for (const CopyAxis& axis : axes) count *= axis.extent;
  const int64_t grain = std::max<int64_t>(kGrainBytes / bytes_each, 1);
  ParallelRanges(count, grain, [&](int64_t begin, int64_t end) {
    absl::InlinedVector<int64_t, 8> digits(axes.size());
    int64_t* index = digits.data();
    int64_t from = 0;
    int64_t to = 0;
    for (int64_t i = std::ssize(axes) - 1, rest = begin; i >= 0; --i) {
      index[i] = rest % axes[i].extent;
      rest /= axes[i].extent;
      from += index[i] * axes[i].from_stride;
      to += index[i] * axes[i].to_stride;
    }
    for (int64_t at = begin; at < end; ++at) {
      visit(from, to, index);
      for (int64_t i = std::ssize(axes) - 1; i >= 0; --i) {
        from += axes[i].from_stride;
        to += axes[i].to_stride;
        if (++index[i] < axes[i].extent) break;
        index[i] = 0;
        from -= axes[i].extent * axes[i].from_stride;
        to -= axes[i].extent * axes[i].to_stride;
      }
    }
  });
}

// `rows` runs of `columns` units. Pitches are the bytes from row to row.
struct Tile {
  const std::byte* from;
  int64_t from_pitch;
  std::byte* to;
  int64_t to_pitch;
  int64_t rows;
  int64_t columns;
};

// A size of zero means `unit`, which is known only at run time.
template <int kSize>
void TransposeEach(Tile tile, int64_t unit) {
  const int64_t size = kSize != 0 ? kSize : unit;
  const auto move = [&](int64_t row, int64_t column) {
    std::memcpy(tile.to + column * tile.to_pitch + row * size,
                tile.from + row * tile.from_pitch + column * size, size);
  };
  if (tile.rows > tile.columns) {
    for (int64_t column = 0; column < tile.columns; ++column) {
#pragma GCC unroll 4
      for (int64_t row = 0; row < tile.rows; ++row) move(row, column);
    }
  } else {
    for (int64_t row = 0; row < tile.rows; ++row) {
#pragma GCC unroll 4
      for (int64_t column = 0; column < tile.columns; ++column) {
        move(row, column);
      }
    }
  }
}

template <size_t kHalf, typename Vector, size_t... kLane>
Vector Interleave(Vector a, Vector b, std::index_sequence<kLane...>) {
  constexpr size_t kLanes = sizeof...(kLane);
  return __builtin_shufflevector(
      a, b, (kHalf * kLanes / 2 + kLane / 2 + kLane % 2 * kLanes)...);
}

// GCC drops the attribute from a dependent alias that is declared in place.
template <typename T>
struct Register {
  using Type [[gnu::vector_size(16)]] = T;
};

// A square of 16-byte rows, which every x86-64 has registers for.
template <typename T>
[[gnu::always_inline]] inline void TransposeSquare(const std::byte* from,
                                                   int64_t from_pitch,
                                                   std::byte* to,
                                                   int64_t to_pitch) {
  constexpr int kSide = 16 / sizeof(T);
  using Vector = Register<T>::Type;
  constexpr auto kLanes = std::make_index_sequence<kSide>();
  std::array<Vector, kSide> rows;
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) {
    std::memcpy(&rows[i], from + i * from_pitch, 16);
  }
#pragma GCC unroll 16
  for (int round = 1; round < kSide; round *= 2) {
    const std::array<Vector, kSide> old = rows;
#pragma GCC unroll 16
    for (int i = 0; i < kSide / 2; ++i) {
      rows[2 * i] = Interleave<0>(old[i], old[i + kSide / 2], kLanes);
      rows[2 * i + 1] = Interleave<1>(old[i], old[i + kSide / 2], kLanes);
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) std::memcpy(to + i * to_pitch, &rows[i], 16);
}

// The last square of a row or a column overlaps the one before it.
template <typename T>
void TransposeSquares(Tile tile, int64_t unit) {
  constexpr int64_t kSize = sizeof(T);
  constexpr int64_t kSide = 16 / kSize;
  const auto [from, from_pitch, to, to_pitch, rows, columns] = tile;
  if (rows < kSide || columns < kSide) return TransposeEach<kSize>(tile, unit);
  // The processor foresees a few long runs, but not many short ones.
  const bool prefetch = rows > kPrefetchRows && columns * kSize >= kLineBytes;
  for (int64_t band = 0; band < rows; band += kSide) {
    const int64_t row = std::min(band, rows - kSide);
    for (int64_t i = 0; prefetch && i < kSide; ++i) {
      const uintptr_t ahead = reinterpret_cast<uintptr_t>(from) +
                              (row + i + kPrefetchRows) * from_pitch;
      for (int64_t at = 0; at < columns * kSize + kLineBytes - 1;
           at += kLineBytes) {
        __builtin_prefetch(reinterpret_cast<void*>(ahead + at), 0, 2);
      }
    }
    for (int64_t square = 0; square < columns; square += kSide) {
      const int64_t column = std::min(square, columns - kSide);
      TransposeSquare<T>(from + row * from_pitch + column * kSize, from_pitch,
                         to + column * to_pitch + row * kSize, to_pitch);
    }
  }
}

using TileKernel = void (*)(Tile, int64_t unit);

TileKernel KernelFor(int64_t unit) {
  switch (unit) {
    case 1:
      return TransposeSquares<uint8_t>;
    case 2:
      return TransposeSquares<uint16_t>;
    case 4:
      return TransposeSquares<uint32_t>;
    case 8:
      return TransposeSquares<uint64_t>;
    case 16:
      return TransposeEach<16>;
    case 32:
      return TransposeEach<32>;
    case 64:
      return TransposeEach<64>;
    default:
      return TransposeEach<0>;
  }
}

// Writes whole lines past the cache, which spares reading them first.
void Stream(std::byte* to, const std::byte* from, int64_t size) {
  int64_t at =
      std::min<int64_t>(size, -reinterpret_cast<uintptr_t>(to) % kLineBytes);
  if (at != 0) std::memcpy(to, from, at);
  for (; at + kLineBytes <= size; at += kLineBytes) {
    for (int i = 0; i < kLineBytes; i += 16) {
      _mm_stream_si128(
          reinterpret_cast<__m128i*>(to + at + i),
          _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + at + i)));
    }
  }
  if (at != size) std::memcpy(to + at, from + at, size - at);
}

// Rows that lie a power of two apart share a set of the cache, so a tile whose
// destination is scattered is put together elsewhere first.
void TransposeBuffered(TileKernel kernel, Tile tile, int64_t unit) {
  alignas(kLineBytes)
      std::array<std::byte, kTileBytes + kMaxTileColumns * kLineBytes>
          buffer;
  const int64_t run = tile.rows * unit;
  const int64_t pitch = run + kLineBytes;
  kernel({tile.from, tile.from_pitch, buffer.data(), pitch, tile.rows,
          tile.columns},
         unit);
  for (int64_t column = 0; column < tile.columns; ++column) {
    Stream(tile.to + column * tile.to_pitch, &buffer[column * pitch], run);
  }
  _mm_sfence();
}

// The source is contiguous along `across`, and the destination along `down`.
void Transpose(const std::byte* from, std::byte* to, int64_t unit,
               CopyAxis down, CopyAxis across, std::vector<CopyAxis> outer) {
  const int64_t units = kTileBytes / unit;
  const int64_t rows =
      std::min(down.extent, units / std::min(across.extent, kMaxTileColumns));
  const int64_t columns = std::min(across.extent, units / rows);
  const bool buffered = rows * unit > 4 * kLineBytes &&
                        columns > kMaxDirectColumns &&
                        columns <= kMaxTileColumns;
  const size_t first = outer.size();
  outer.push_back({CeilDiv(across.extent, columns), columns * unit,
                   columns * across.to_stride});
  outer.push_back(
      {CeilDiv(down.extent, rows), rows * down.from_stride, rows * unit});
  const TileKernel kernel = KernelFor(unit);
  Walk(outer, rows * columns * unit,
       [&](int64_t from_offset, int64_t to_offset, const int64_t* index) {
         const Tile tile = {
             from + from_offset,
             down.from_stride,
             to + to_offset,
             across.to_stride,
             std::min(rows, down.extent - index[first + 1] * rows),
             std::min(columns, across.extent - index[first] * columns)};
         buffered ? TransposeBuffered(kernel, tile, unit) : kernel(tile, unit);
       });
}

void CopyRuns(const std::byte* from, std::byte* to, int64_t run,
              std::vector<CopyAxis> outer) {
  const int64_t piece = std::min(run, kGrainBytes);
  const size_t last = outer.size();
  outer.push_back({CeilDiv(run, piece), piece, piece});
  Walk(outer, piece,
       [&](int64_t from_offset, int64_t to_offset, const int64_t* index) {
         std::memcpy(to + to_offset, from + from_offset,
                     std::min(piece, run - index[last] * piece));
       });
}

}  // namespace

void StridedCopy(const std::byte* from, std::byte* to, int element_bytes,
                 std::vector<CopyAxis> axes) {
  if (std::ranges::contains(axes, 0, &CopyAxis::extent)) return;
  axes = Simplify(std::move(axes));
  // A run that is contiguous on both sides moves as one unit.
  int64_t unit = element_bytes;
  if (!axes.empty() && axes.back().from_stride == unit &&
      axes.back().to_stride == unit) {
    unit *= axes.back().extent;
    axes.pop_back();
  }
  if (unit >= kWriteRunBytes) return CopyRuns(from, to, unit, std::move(axes));
  const CopyAxis down = TakeContiguous(axes, &CopyAxis::to_stride, unit);
  const CopyAxis across = TakeContiguous(axes, &CopyAxis::from_stride, unit);
  Transpose(from, to, unit, down, across, std::move(axes));
}

}  // namespace tensorstow::varmgr
