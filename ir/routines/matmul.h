// A matmul's call in the terms of BLAS, for the passes and back ends that know more of it than of
// other routines.
#pragma once
#include "ir/routines/routine.h"

namespace weft {

/// An operand of a matmul that is the `patches` of images in memory.
struct PatchesDef {
  int operand = 0;
  ConvDims conv_dims;
  Size channels;
  Shape strides;  ///< For the channels, then for each spatial dim.
};

/// `c = a @ b` for each batch entry; `c` is dense.
struct MatmulDef {
  ScalarType dtype = kFloat32;  ///< Of the operands. Halves give a float32 product.
  Shape batch;
  Size m, n, k;
  /// A stride for each batch dim, then for rows and for columns, which are 0 for patches.
  Shape a_strides, b_strides;
  std::optional<PatchesDef> patches;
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
