#pragma once
#include "ir/graph/graph.h"

namespace weft {

/// Replaces each `dequantize` by the ops that unpack its format.
[[nodiscard]] Graph lower_dequantize(const Graph& graph);

/// Keeps the floats of an unpacked operand (unpacking.h) out of memory. A product with one row
/// becomes a `dot`, into which fusion inlines it. For many rows, on a CPU, the matmul computes it a
/// few panels at a time:
///
///     matmul(x, w)  ->  matmul(x, panels_as_matrix(unpacked(in_panels(w^T))))
///
/// Runs before `decompose`, and after `select_pieces`.
[[nodiscard]] Graph fuse_unpacking(const Graph& graph);

/// A `cat` would be stored, so one that is part of such an operand becomes a choice by position:
///
///     cat(low, high)  ->  where(piece == 0, expand(low), expand(high))
[[nodiscard]] Graph select_pieces(const Graph& graph);

}  // namespace weft
