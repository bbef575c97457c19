#pragma once
#include "ir/graph/builder.h"

namespace weft {

/// Has each matmul by a steady matrix read that in panels, which are `packed` and so are kept from
/// one run to the next:
///
///     matmul(a, w)  ->  matmul(a, panels_as_matrix(packed(in_panels(w^T))))
///
/// It changes no bit. Runs after `decompose`, which has other ways with some products.
[[nodiscard]] Graph pack_weights(const Graph& graph);

/// `columns` of [n, depth...] as [panels, depth..., width], with zeros for the missing columns.
Value in_panels(Value columns);
/// The matrix [depth, n] that such panels hold, as two views.
Value panels_as_matrix(Value panels, const Size& columns);
/// Whether the node is what `panels_as_matrix` gave for packed, unpacked or kept panels.
bool shows_panels(const Graph& graph, const Node& node);

/// Whether the value only shows or converts a steady input.
bool is_steady(const GraphBuilder& builder, NodeId id);

}  // namespace weft
