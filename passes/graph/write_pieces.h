#pragma once
#include "ir/graph/graph.h"

namespace weft {

/// Has each element of a value that is made of pieces, such as a `cat` or a padding, written once.
///  - A constant that updates cover wholly is never written, and one that an update covers mostly
///  is
///    written only around it.
///  - A large update that cannot happen in place, as in a stencil, goes to fresh memory, and only
///    what lies around it is copied.
///  - Element-wise readers move into the pieces: `cat(a, b) * c` becomes
///    `cat(a * c[:n], b * c[n:])`. So kernels read `a` and `b` where they lie, with no branch.
[[nodiscard]] Graph write_pieces(const Graph& graph);

}  // namespace weft
