#include "passes/fusion/memory_source.h"

#include "passes/graph/pack_weights.h"

namespace weft {
namespace {

// Patches are gathered in runs along the last dim.
bool ends_contiguously(const Window& window, bool is_transposed) {
  size_t last = window.sizes.size() - 1;
  while (!is_transposed && last > 0 && window.sizes[last].is(1)) --last;
  return window.sizes[last].is(1) || window.strides[last].is(1);
}

}  // namespace

const Node* patches_under(const Graph& graph, NodeId operand) {
  const Node& node = graph[graph[operand].op == Op::kView ? graph[operand].operands[0] : operand];
  return node.op == Op::kPatches ? &node : nullptr;
}

NodeId operand_as_read(const Graph& graph, const Node& reader, int position) {
  const auto dtype_before_cast = [&](NodeId id) {
    return graph[graph[id].op == Op::kCast ? graph[id].operands[0] : id].type.dtype;
  };
  const NodeId operand = reader.operands[position];
  if (reader.op != Op::kMatmul) return operand;
  if (const Node* patches = patches_under(graph, operand)) return patches->operands[0];
  const ScalarType dtype = dtype_before_cast(operand);
  const bool widens = reader.type.dtype == kFloat32 && isReducedFloatingType(dtype) &&
                      dtype == dtype_before_cast(reader.operands[1 - position]);
  return widens || (position == 1 && shows_panels(graph, graph[operand]))
             ? graph[operand].operands[0]
             : operand;
}

NodeId memory_source(const Graph& graph, const Node& reader, int position) {
  const NodeId read = operand_as_read(graph, reader, position);
  const Node& operand = graph[read];
  if (operand.op != Op::kView) return read;
  const NodeId given = reader.operands[position];
  const bool follows_strides = has_flag(reader.op, kReadsStrided) &&
                               (patches_under(graph, given) == nullptr ||
                                ends_contiguously(operand.window, graph[given].op == Op::kView));
  const NodeId source = operand.operands[0];
  return follows_strides || operand.window.is_reshape_of(graph[source].type.shape) ? source : read;
}

std::optional<NodeId> initial_value(const Graph& graph, const Node& node) {
  if (kind_of(node.op) != OpKind::kWrite) return std::nullopt;
  const NodeId source = memory_source(graph, node, 0);
  return graph[source].op == Op::kEmpty ? std::nullopt : std::optional(source);
}

}  // namespace weft
