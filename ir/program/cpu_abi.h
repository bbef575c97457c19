// How the runtime calls the functions that are generated for a CPU.
#pragma once
#include <cstdint>

#include "ir/dtype.h"

namespace weft {

struct Interval {
  int64_t begin, end;
};

/// `ranges` has one entry for each axis of the kernel's `Grid`.
using KernelEntry = void (*)(void* const* buffers, const Literal* scalars, const int64_t* symbols,
                             const Interval* ranges);

/// An epilogue's range of columns starts at a multiple of this, and ends at one or with the rows.
inline constexpr int64_t kEpilogueGrain = 64;

/// A routine's generated functions, its *microkernels*, in the order that its step lists them. As
/// in BLIS, the runtime cuts a product into blocks that fit the caches, and *packs* each block of
/// an operand: copies it into the order in which the innermost loop will read it. Packing widens
/// halves, so the others see only float32 or float64. All strides count elements.
enum class MicrokernelJob : uint8_t {
  kMultiply,
  kMultiplyFewRows,
  kPackB,
  kPackBTransposed,
  kPackA,
  kDepthwise,
  // In the terms of ir/routines/winograd.h, these apply B^T, A^T, A and G^T.
  kImagesToPoints,
  kPointsToResponses,
  kResponsesToPoints,
  kPointsToFilters,
  kSoftmax,
  kSoftmaxGradient,
  kMultiplyBytes,
  kMultiplyBlocks,
};
inline constexpr size_t kMicrokernelJobs = static_cast<size_t>(MicrokernelJob::kMultiplyBlocks) + 1;

/// At most a tile's rows of a product, or `kFewRows` for `kMultiplyFewRows`. Of b, whole vectors
/// are read, even where the columns end sooner.
struct MatmulStrip {
  const void* a;
  int64_t a_row_stride, a_depth_stride;
  const void* b;
  int64_t b_line_stride, b_panel_stride;
  void* c;
  int64_t c_row_stride;
  int64_t rows, columns, depth;
  int64_t adds;  ///< Whether to add to c.
  /// Each tile prefetches from one panel that a later block will read, so many bytes further for
  /// each step of depth. Several strips thus share the work. A tile of several panels has no
  /// register for the step, and takes a cache line.
  const void* ahead;
  int64_t ahead_step;
};
using MultiplyEntry = void (*)(const MatmulStrip* strip);
/// The fewest rows whose sums keep two multiply-add units busy.
inline constexpr int kFewRows = 4;

/// Fills consecutive panels, each with its lines one after another. `stride` leads from line to
/// line in the source or, for `kPackBTransposed`, from column to column. `kPackA` puts a tile's
/// rows of a in each line of `kPackedRowsWidth`.
using PackEntry = void (*)(void* panels, const void* source, int64_t stride, int64_t depth,
                           int64_t columns);
/// The most rows that a tile has.
inline constexpr int kPackedRowsWidth = 8;

/// At most a tile's rows of a `byte_matmul`, by some panels, at their whole depth. Sizes and
/// strides count lanes of four bytes.
struct ByteStrip {
  const void* a;
  const void* b;
  void* c;
  int64_t c_row_stride;
  int64_t rows, panels, depth;
  /// Room for twice a tile's rows, each rounded up to whole cache lines.
  void* scratch;
};
using MultiplyBytesEntry = void (*)(const ByteStrip* strip);

/// At most a tile's rows of a `block_matmul`, by whole bands, for some blocks of its depth.
struct BlockStrip {
  const void* a;
  const void* b;
  const void* scales;
  void* c;
  int64_t a_row_stride, b_band_stride, scales_band_stride, c_row_stride;
  int64_t rows, columns, blocks, pairs_per_block;
  int64_t adds;
};
using MultiplyBlocksEntry = void (*)(const BlockStrip* strip);

/// Consecutive responses of a depthwise convolution, for which the same taps are inside the image.
struct DepthwiseRun {
  const void* x;  ///< At the first response's first tap.
  int64_t x_pixel_stride, x_tap_row_stride, x_tap_stride;
  const void* w;
  int64_t w_row_stride;
  int64_t tap_rows, taps_per_row;
  void* y;
  int64_t pixels, channels;
  int64_t adds;
};
using DepthwiseEntry = void (*)(const DepthwiseRun* run);

/// One tile's transform, between its pixels and its points, for so many channels.
struct TileTransform {
  void* const* pixels;  ///< In row-major order.
  /// A channel of a point is as in a line of panels. Whole vectors are read or written there.
  void* points;
  int64_t point_stride, panel_stride;
  int64_t channels;
  /// A vector to which `kPointsToResponses` adds 0 times each response, to find any that is not
  /// finite.
  void* tally;
};
using TransformEntry = void (*)(const TileTransform* transform);

/// Some rows of attention's scores for a block of keys. They are read and written in whole steps of
/// `kSoftmaxGrain`. A score that is not visible gets a weight of 0.
///
/// `kSoftmax` turns them into exponentials. It updates each row's largest score and sum, and scales
/// what the row has of the result so far to match. `kSoftmaxGradient` turns them into weights, and
/// the weights' gradients into the scores'.
struct SoftmaxRows {
  void* scores;
  int64_t row_stride, rows, columns;
  /// So many are visible in the first row, and `growth` more in each next one.
  int64_t visible, growth;
  const void* scale;
  const void* bias;  ///< Null if there is none.
  int64_t bias_row_stride;
  /// Four numbers for each row: the largest score, and the sum or else its reciprocal and the dot.
  void* statistics;
  /// The result, in whole panels' widths, or else the gradients.
  void* other;
  int64_t other_row_stride;
};
using SoftmaxEntry = void (*)(const SoftmaxRows* rows);
inline constexpr int64_t kSoftmaxGrain = 16, kStatisticsPerRow = 4;

}  // namespace weft
