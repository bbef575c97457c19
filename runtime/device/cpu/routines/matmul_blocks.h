// One thread's part in a matmul. A block of b is packed into panels that stay in the L2 cache. A
// tile's rows of a then stay in L1 while they meet each panel in turn, so c is written along its
// rows. Rows of a that are contiguous are read where they lie; any other a is packed too.
#pragma once
#include <absl/functional/function_ref.h>

#include <algorithm>

#include "runtime/device/cpu/routines/patches.h"

namespace weft::cpu {

/// The deepest block, whose terms are added one after another. At twice this, GPT-2 ran no faster
/// and its logits had 1.5 times PyTorch's rounding error; at this, the same
/// (bench/versus_models.py).
inline constexpr int64_t kMaxMatmulDepth = 192;

template <typename T>
struct Matrix {
  T* data;
  int64_t row_stride;
  int64_t column_stride;

  Matrix from(int64_t row, int64_t column) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride};
  }
  Matrix transposed() const { return {data, column_stride, row_stride}; }
};

/// The scratch memory of a `BlockMultiplier`, for some strips of a.
inline constexpr int64_t kStripsPackedAtOnce = 12;
inline constexpr int64_t kMultiplierBytes =
    kStripsPackedAtOnce * kPackedRowsWidth * kMaxMatmulDepth * sizeof(double);

/// Multiplies operands of type `Source` into sums of type `T`.
template <typename Source, typename T>
class BlockMultiplier {
 public:
  struct Block {
    int64_t rows, columns, depth;
  };
  struct Panels {
    const T* data;
    int64_t line_stride, panel_stride;
  };

  BlockMultiplier(const CompiledMatmul& code, void* scratch)
      : code_(code), tile_(code.tile), a_panels_(static_cast<T*>(scratch)) {}

  Panels packed_at(const T* panels, int64_t depth) const {
    return {panels, tile_.columns, depth * tile_.columns};
  }

  Panels pack_b(Matrix<const Source> b, int64_t depth, int64_t columns, T* panels) const {
    if (b.column_stride == 1) {
      code_.pack_b(panels, b.data, b.row_stride, depth, columns);
    } else if (b.row_stride == 1) {
      code_.pack_b_transposed(panels, b.data, b.column_stride, depth, columns);
    } else {
      gather(b, depth, columns, tile_.columns, tile_.columns, panels);
    }
    return packed_at(panels, depth);
  }

  Panels pack_patches(const Patches& patches, const T* images, Interval lines, Interval columns,
                      T* panels) const {
    const int64_t depth = lines.end - lines.begin;
    for (int64_t first = columns.begin; first < columns.end; first += tile_.columns) {
      copy_patches(patches, images, lines, {first, std::min(first + tile_.columns, columns.end)},
                   tile_.columns, panels + (first - columns.begin) * depth, tile_.columns);
    }
    return packed_at(panels, depth);
  }

  /// Like `multiply`, where a is the part of some patches that starts at `corner`.
  void multiply_patches(const Patches& patches, const T* images, std::pair<int64_t, int64_t> corner,
                        Panels b, Matrix<T> c, Block block, bool adds,
                        absl::FunctionRef<void(Interval)> done) const {
    const int64_t band_height = kStripsPackedAtOnce * kPackedRowsWidth / tile_.rows * tile_.rows;
    const int64_t stride = round_up(block.depth, kCacheLine / sizeof(T));
    for (int64_t band = 0; band < block.rows; band += band_height) {
      const int64_t end = std::min(band + band_height, block.rows);
      for (int64_t k = 0; k < block.depth; k += kMaxPatchColumns) {
        copy_patches(
            patches, images, {corner.first + band, corner.first + end},
            {corner.second + k, corner.second + std::min(k + kMaxPatchColumns, block.depth)},
            std::min(kMaxPatchColumns, stride - k), a_panels_ + k, stride);
      }
      multiply({a_panels_, stride, 1}, b, c.from(band, 0), {end - band, block.columns, block.depth},
               adds, [&](Interval rows) { done({band + rows.begin, band + rows.end}); });
    }
  }

  /// Writes a block of c, or adds to it. `done` hears of each few rows while they are in L1.
  void multiply(Matrix<const Source> a, Panels b, Matrix<T> c, Block block, bool adds,
                absl::FunctionRef<void(Interval)> done) const {
    const int64_t band_height = kStripsPackedAtOnce * tile_.rows;
    const bool packs = needs_packing(a);
    for (int64_t band = 0; band < block.rows; band += band_height) {
      const int64_t end = std::min(band + band_height, block.rows);
      if (packs) pack_a(a.from(band, 0).transposed(), block.depth, end - band);
      const T* packed = a_panels_;
      for (int64_t row = band; row < end; row += tile_.rows) {
        const int64_t height = std::min<int64_t>(tile_.rows, end - row);
        const Matrix<const T> rows = packs ? Matrix<const T>{packed, 1, kPackedRowsWidth}
                                           : widened_rows(a.from(row, 0), height, block.depth);
        const MatmulStrip strip{rows.data,     rows.row_stride, rows.column_stride,  b.data,
                                b.line_stride, b.panel_stride,  c.from(row, 0).data, c.row_stride,
                                height,        block.columns,   block.depth,         adds ? 1 : 0};
        if (!packs && block.columns <= kNarrowColumns && row + height < block.rows)
          prefetch_strip(a.from(row + height, 0), block.depth);
        code_.multiply(&strip);
        done({row, row + height});
        packed += block.depth * kPackedRowsWidth;
      }
    }
  }

 private:
  // A narrow product spends too little time on a strip for the processor to find the next by
  // itself.
  static constexpr int64_t kNarrowColumns = 64;
  void prefetch_strip(Matrix<const Source> a, int64_t depth) const {
    for (int64_t row = 0; row < tile_.rows && a.column_stride == 1; ++row) {
      for (int64_t k = 0; k < depth; k += kCacheLine / sizeof(Source))
        __builtin_prefetch(a.from(row, k).data);
    }
  }

  // With short steps in depth, the rows of a strip lie within L1 as they are.
  static bool needs_packing(Matrix<const Source> a) {
    constexpr int64_t kMaxStep = std::is_same_v<Source, T> ? 2 * kCacheLine / sizeof(T) : 1;
    return a.column_stride < 1 || a.column_stride > kMaxStep;
  }

  void pack_a(Matrix<const Source> lines, int64_t depth, int64_t rows) const {
    if (lines.column_stride == 1) {
      code_.pack_a(a_panels_, lines.data, lines.row_stride, depth, rows);
    } else {
      gather(lines, depth, rows, tile_.rows, kPackedRowsWidth, a_panels_);
    }
  }

  // Packs a source with no unit stride. Each panel takes `step` columns, in lines of `width`.
  static void gather(Matrix<const Source> source, int64_t lines, int64_t columns, int64_t step,
                     int64_t width, T* panel) {
    for (int64_t first = 0; first < columns; first += step, panel += lines * width) {
      const int64_t count = std::min(step, columns - first);
      if (count < step) std::fill_n(panel, lines * width, T{});
      for (int64_t line = 0; line < lines; ++line) {
        for (int64_t j = 0; j < count; ++j)
          panel[line * width + j] = static_cast<T>(*source.from(line, first + j).data);
      }
    }
  }

  // Packing one line, whatever the width of its panels, converts it and keeps its order.
  Matrix<const T> widened_rows(Matrix<const Source> a, int64_t rows, int64_t depth) const {
    if constexpr (std::is_same_v<Source, T>) {
      return a;
    } else {
      const int64_t stride = round_up(depth, tile_.columns);
      for (int64_t row = 0; row < rows; ++row)
        pack_b(a.from(row, 0), 1, depth, a_panels_ + row * stride);
      return {a_panels_, stride, 1};
    }
  }

  const CompiledMatmul& code_;
  MatmulTile tile_;
  T* a_panels_;
};

}  // namespace weft::cpu
