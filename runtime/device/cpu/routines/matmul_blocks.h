// One thread's part in a matmul. A block of b is packed into panels that stay in the L2 cache. A
// tile's rows of a then stay in L1 while they meet each panel in turn, so c is written along its
// rows. Rows of a that are contiguous are read where they lie; any other a is packed too.
#pragma once
#include <absl/functional/function_ref.h>

#include <algorithm>
#include <utility>

#include "runtime/device/cpu/routines/patches.h"

namespace weft::cpu {

/// The generated functions for products; one that a call has no use for is null.
struct CompiledMatmul {
  explicit CompiledMatmul(const RoutineSetup& setup);

  MultiplyEntry multiply, multiply_few_rows;
  PackEntry pack_b, pack_b_transposed, pack_a;
  MatmulTile tile;
  /// The most of b that a thread packs at once.
  int64_t b_block_bytes;
};

/// The deepest block, whose terms are added one after another. At twice this, GPT-2 ran no faster
/// and its logits had 1.5 times PyTorch's rounding error; at this, the same
/// (bench/versus_models.py).
inline constexpr int64_t kMaxMatmulDepth = 192;
static_assert(kMaxMatmulDepth <= kMaxPatchRowLength);

/// Of each of the even blocks that so many terms are cut into.
inline int64_t block_depth(int64_t terms) {
  return divide_up(terms, divide_up(terms, kMaxMatmulDepth));
}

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

/// One matrix of a batch. `strides` has those of the batch's dims, and then of rows and columns.
template <typename T>
Matrix<T> entry_of(T* first, const Dims& batch, const Dims& strides, int64_t number) {
  for (size_t dim = batch.size(); dim-- > 0; number /= batch[dim])
    first += number % batch[dim] * strides[dim];
  return {first, strides[batch.size()], strides[batch.size() + 1]};
}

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
  static constexpr int64_t kWidth = kCacheLine / sizeof(T);
  struct Panels {
    const T* data;
    int64_t line_stride, panel_stride;
    /// The block to prefetch meanwhile, if any. It has the same strides.
    const T* next = nullptr;

    /// `column` starts a panel.
    Panels from(int64_t line, int64_t column) const {
      return {data + line * line_stride + column / kWidth * panel_stride, line_stride,
              panel_stride};
    }
  };
  using Done = absl::FunctionRef<void(Interval rows)>;

  BlockMultiplier(const CompiledMatmul& code, void* scratch)
      : code_(code), tile_(code.tile), a_panels_(static_cast<T*>(scratch)) {}

  static Panels packed_at(const T* panels, int64_t depth) {
    return {panels, kWidth, depth * kWidth};
  }

  Panels pack_b(Matrix<const Source> b, int64_t depth, int64_t columns, T* panels) const {
    if (b.column_stride == 1) {
      code_.pack_b(panels, b.data, b.row_stride, depth, columns);
    } else if (b.row_stride == 1) {
      code_.pack_b_transposed(panels, b.data, b.column_stride, depth, columns);
    } else {
      gather(b, depth, columns, kWidth, kWidth, panels);
    }
    return packed_at(panels, depth);
  }

  /// They are left as whole rows, since gathering a long run costs little more than a short one.
  Panels pack_patches(const Patches& patches, const T* images, Interval lines, Interval columns,
                      T* rows) const {
    const int64_t stride = odd_lines(columns.end - columns.begin);
    gather_patches(patches, images, lines, columns, rows, stride);
    return {rows, stride, kWidth};
  }

  /// A stride for rows of this length, at which they fall into different sets of a cache.
  static int64_t odd_lines(int64_t length) { return (divide_up(length, kWidth) | 1) * kWidth; }

  /// Like `multiply`, where a is the part of some patches that starts at `corner`.
  void multiply_patches(const Patches& patches, const T* images, std::pair<int64_t, int64_t> corner,
                        Panels b, Matrix<T> c, Block block, bool adds, Done done) const {
    const int64_t band_height = kPatchRowsAtOnce / tile_.rows * tile_.rows;
    const int64_t stride = odd_lines(block.depth);
    const auto [row, first] = corner;
    for (int64_t band = 0; band < block.rows; band += band_height) {
      const int64_t end = std::min(band + band_height, block.rows);
      gather_patches(patches, images, {row + band, row + end}, {first, first + block.depth},
                     a_panels_, stride);
      multiply_in_place({a_panels_, stride, 1}, b, c.from(band, 0),
                        {end - band, block.columns, block.depth}, adds,
                        [&](Interval own) { done({band + own.begin, band + own.end}); });
      b.next = nullptr;
    }
  }

  /// Writes a block of c, or adds to it. `done` hears of each few rows while they are in L1.
  void multiply(Matrix<const Source> a, Panels b, Matrix<T> c, Block block, bool adds,
                Done done = ignore) const {
    if (needs_packing(a)) {
      multiply_packing(a, b, c, block, adds, done);
      return;
    }
    for_each_strip(b, c, block, adds, done, true, [&](int64_t row, int64_t height) {
      if (block.columns <= kNarrowColumns && row + height < block.rows)
        prefetch_strip(a.from(row + height, 0), block.depth);
      return widened_rows(a.from(row, 0), height, block.depth);
    });
  }

  /// For an a that is in cache, with any strides.
  void multiply_in_place(Matrix<const T> a, Panels b, Matrix<T> c, Block block, bool adds,
                         Done done = ignore) const {
    for_each_strip(b, c, block, adds, done, true,
                   [&](int64_t row, int64_t /*height*/) { return a.from(row, 0); });
  }

 private:
  // At the full depth, these take about an L1 cache.
  static constexpr int64_t kPatchRowsAtOnce = 48;

  static void ignore(Interval /*rows*/) {}

  static void gather_patches(const Patches& patches, const T* images, Interval rows,
                             Interval columns, T* lines, int64_t stride) {
    const int64_t step = patches.is_transposed ? kMaxPatchRowLength : kMaxPatchColumns;
    for (int64_t first = columns.begin; first < columns.end; first += step, lines += step) {
      const Interval own{first, std::min(first + step, columns.end)};
      if (patches.is_transposed) {
        copy_patch_rows(patches, images, rows, own, lines, stride);
      } else {
        copy_patches(patches, images, rows, own, round_up(own.end - first, kWidth), lines, stride);
      }
    }
  }

  void multiply_packing(Matrix<const Source> a, Panels b, Matrix<T> c, Block block, bool adds,
                        Done done) const {
    const int64_t band_height = kStripsPackedAtOnce * tile_.rows;
    for_each_strip(b, c, block, adds, done, false, [&](int64_t row, int64_t /*height*/) {
      if (row % band_height == 0)
        pack_a(a.from(row, 0).transposed(), block.depth, std::min(band_height, block.rows - row));
      return Matrix<const T>{
          a_panels_ + row % band_height / tile_.rows * block.depth * kPackedRowsWidth, 1,
          kPackedRowsWidth};
    });
  }

  // If it `may_shorten`, what is a little more than a tile's rows is done as two short strips.
  void for_each_strip(Panels b, Matrix<T> c, Block block, bool adds, Done done, bool may_shorten,
                      const auto& rows_of_a) const {
    // Each strip prefetches one of a tile's panels or, if there is only one, a part of it.
    const int64_t panels = divide_up(tile_.columns, kWidth);
    const int64_t parts = panels > 1 ? 1 : divide_up(block.rows, tile_.rows);
    const int64_t ahead_step = divide_up(kCacheLine, parts);
    int64_t reported = 0;
    for (int64_t row = 0, number = 0; row < block.rows; ++number) {
      const char* ahead = reinterpret_cast<const char*>(b.data);
      if (b.next != nullptr && number < panels * parts)
        ahead =
            reinterpret_cast<const char*>(b.next) +
            number * (panels > 1 ? b.panel_stride * int64_t{sizeof(T)} : ahead_step * block.depth);
      const int64_t left = block.rows - row;
      const bool is_short =
          code_.multiply_few_rows != nullptr &&
          (left <= kFewRows || (may_shorten && left > tile_.rows && left <= int64_t{2} * kFewRows));
      const int64_t height = std::min<int64_t>(is_short ? kFewRows : tile_.rows, left);
      const Matrix<const T> a = rows_of_a(row, height);
      const MatmulStrip strip{a.data,        a.row_stride,   a.column_stride,     b.data,
                              b.line_stride, b.panel_stride, c.from(row, 0).data, c.row_stride,
                              height,        block.columns,  block.depth,         adds ? 1 : 0,
                              ahead,         ahead_step};
      (is_short ? code_.multiply_few_rows : code_.multiply)(&strip);
      row += height;
      if (row == block.rows ||
          (row - reported) * block.columns * int64_t{sizeof(T)} >= kEpilogueBytes / 2)
        done({std::exchange(reported, row), row});
    }
  }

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
      const int64_t stride = round_up(depth, kWidth);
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
