#pragma once
#include "ir/graph.h"

namespace weft {

/// Turns a convolution, and each of its gradients, into matmuls over `patches`. The CPU's matmul
/// gathers those as it packs its operands, so they never reach memory, and its epilogue takes what
/// follows. Patches that would meet a single filter, or integers, are spelled out and fuse instead.
/// Runs before `decompose`.
[[nodiscard]] Graph lower_convolutions(const Graph& graph);

/// Replaces `patches` by a view of the padded images, for a matmul that cannot gather them.
[[nodiscard]] Graph spell_out_patches(const Graph& graph);

}  // namespace weft
