// The rewrites that only a GPU needs. Both run after `remove_copies`.
#pragma once
#include "ir/graph.h"

namespace weft {

/// How cuBLASLt is told of a batch of matrices.
struct BlasMatrix {
  bool is_row_major;
  Size leading_stride;
  Size batch_stride;
};
/// Gives nothing unless one of the last two dims is contiguous, and one stride serves the batch.
std::optional<BlasMatrix> as_blas_matrix(const Shape& sizes, const Shape& strides);

/// Copies each operand of a matmul that cuBLASLt cannot read where it lies.
[[nodiscard]] Graph copy_strided_operands(const Graph& graph);

/// Whether one thread makes all the writes of a plain scatter's line, in order.
bool is_short_scatter(const Size& length);

/// Has each write of a longer plain scatter carry the value of the last write to its place. The
/// writes may then happen in any order, and the last still wins.
[[nodiscard]] Graph settle_scatters(const Graph& graph);

}  // namespace weft
