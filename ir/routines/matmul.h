// A matmul's call in the terms of BLAS, for the passes and back ends that know more of it than of
// other routines.
#pragma once
#include "ir/routines/routine.h"
#include "ir/target.h"

namespace weft {

/// An operand of a matmul that is the `patches` of images in memory.
struct PatchesDef {
  int operand = 0;
  ConvDims conv_dims;
  Size channels;
  Shape strides;  ///< For the channels, then for each spatial dim.
  /// With a row for each window. There is then one channel, and the last dim is contiguous.
  bool is_transposed = false;
};

/// A CPU's matmul reads b in *panels*: runs of columns that are a cache line wide, each with its
/// lines one after another. It packs b so a block at a time, unless b is a view of panels already.
inline int64_t panel_width(ScalarType dtype) { return kCacheLine / byte_width(widened(dtype)); }

/// With no more rows of a than this, packing b would cost as much as multiplying. A b whose rows
/// are contiguous is then read where it lies.
inline constexpr int64_t kMaxRowsUnpacked = 24;
/// With more than this, packing b takes under a hundredth of the time, so its panels are not kept.
inline constexpr int64_t kMaxRowsForKeeping = 1024;

/// `c = a @ b` for each batch entry; `c` is dense.
struct MatmulDef {
  ScalarType dtype = kFloat32;  ///< Of the operands. Halves give a float32 product.
  Shape batch;
  Size m, n, k;
  /// A stride for each batch dim, then for rows and for columns, which are 0 for patches and
  /// panels.
  Shape a_strides, b_strides;
  std::optional<PatchesDef> patches;
  bool has_panels = false;  ///< Its call's second operand is then [k, panels, width].
};

/// Gives nothing for another routine.
std::optional<MatmulDef> as_matmul(const Call& call);

/// How cuBLASLt is told of a batch of matrices.
struct BlasMatrix {
  bool is_row_major;
  Size leading_stride;
  Size batch_stride;
};
/// Gives nothing unless one of the last two dims is contiguous, and one stride serves the batch.
std::optional<BlasMatrix> as_blas_matrix(const Shape& sizes, const Shape& strides);

}  // namespace weft
