#pragma once
#include "ir/graph/graph.h"

namespace weft {

/// Lowers a convolution, and each of its gradients, to matmuls over image patches (im2col):
///
///     conv(x[N,C,H,W], w[K,C,3,3])  ->  w[K, 9C] @ patches(x)[9C, HW]   for each image
///
/// The CPU's matmul gathers the patches while it packs its operand (an implicit GEMM), so they
/// never reach memory, and its epilogue takes what follows. Patches that would meet a single
/// filter, or integers, are spelled out as a view and fuse instead. With enough
/// channels, the images are put in another order; see channels_last.h. Runs before `decompose`.
[[nodiscard]] Graph lower_convolutions(const Graph& graph);

/// For a matmul that cannot gather: the patches are a view of the padded images, in their own
/// order.
[[nodiscard]] Graph lower_convolutions_to_views(const Graph& graph);

}  // namespace weft
