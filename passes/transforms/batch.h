// Batching, which is what `vmap` does: a computation on one example becomes one on many at once.
//
// A *batched* value has the examples along a new first dim. A value that they all share stays as it
// is, and is not repeated where the batch can go into a dim that the op has already:
//
//     matmul x[m, k], w[k, n]   ->   matmul x[B * m, k], w[k, n]      if only x is batched
#pragma once
#include <span>

#include "ir/graph/builder.h"

namespace weft {

struct MaybeBatched {
  Value value;
  bool is_batched = false;
};

/// The batched result of `node`, which is the op on one of `count` examples. At least one operand
/// is batched.
Value batch_node(const Node& node, std::span<const MaybeBatched> operands, const Size& count);

/// The graph on `count` examples. `batched` says which inputs get the new dim; all the outputs do.
[[nodiscard]] Graph batch(const Graph& graph, const std::vector<bool>& batched, const Size& count);

}  // namespace weft
