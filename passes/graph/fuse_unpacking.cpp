#include "passes/graph/fuse_unpacking.h"

#include <algorithm>

#include "ir/graph/dequantize.h"
#include "ir/routines/matmul.h"
#include "passes/graph/pack_weights.h"
#include "passes/graph/unpacking.h"

namespace weft {
namespace {

bool is_widened_half(const Graph& graph, NodeId id) {
  return graph[id].op == Op::kCast &&
         isReducedFloatingType(graph[graph[id].operands[0]].type.dtype);
}

// Which operand of a matmul is unpacked, if one is. A matmul widens two halves by itself. Its first
// operand is usually data and not a weight, unless it is in blocks.
std::optional<int> unpacked_operand(const Graph& graph, const std::vector<Unpacking>& unpacking,
                                    const Node& node) {
  if (node.op != Op::kMatmul || node.type.shape.size() != 2) return std::nullopt;
  const bool are_halves =
      std::ranges::all_of(node.operands, [&](NodeId id) { return is_widened_half(graph, id); });
  const int64_t width = byte_width(are_halves ? kFloat16 : node.type.dtype);
  const auto counts = [&](NodeId id) { return is_unpacked(graph[id], unpacking[id], width); };
  if (counts(node.operands[1])) return 1;
  if (counts(node.operands[0]) && unpacking[node.operands[0]].has_blocks()) return 0;
  return std::nullopt;
}

Value choice_of_pieces(GraphBuilder& builder, const Node& cat) {
  const Shape piece = builder.type_of(cat.operands[0]).shape;
  const Size inner = element_count({piece.begin() + cat.dim(), piece.end()});
  const Shape shape{element_count({piece.begin(), piece.begin() + cat.dim()}),
                    std::ssize(cat.operands), inner};
  const Value number = view(builder.source(Op::kIota, {kInt64, {shape[1]}}), {shape, {0, 1, 0}, 0});
  Value chosen;
  for (size_t k = 0; k < cat.operands.size(); ++k) {
    const Value own = view(builder.value(cat.operands[k]), {shape, {inner, 0, 1}, 0});
    chosen = k == 0 ? own : where(equals(number, static_cast<double>(k)), own, chosen);
  }
  return reshape(chosen, cat.type.shape);
}

// The columns that do not fill a panel are a small product of their own.
Value multiply_unpacking(Value a, Value b) {
  const Shape shape = b.shape();
  const int64_t count = shape[1].hint();
  const int64_t whole = count - count % panel_width(b.dtype());
  const auto columns = [&](int64_t first, int64_t end) {
    return view(b, Window::narrowed(shape, 1, first, end - first));
  };
  const Value panels = apply(Op::kUnpacked, {in_panels(transpose(columns(0, whole)))});
  const Value product = apply(Op::kMatmul, {a, panels_as_matrix(panels, whole)});
  if (whole == count) return product;
  const Value rest = transpose(apply(Op::kUnpacked, {transpose(columns(whole, count))}));
  return apply(Op::kCat, {product, apply(Op::kMatmul, {a, rest})}, axis_bit(1));
}

}  // namespace

Graph lower_dequantize(const Graph& graph) {
  if (std::ranges::count(graph.nodes, Op::kDequantize, &Node::op) == 0) return graph;
  return rewrite(graph, [](GraphBuilder& builder, Node node) {
    if (node.op != Op::kDequantize) return builder.add(std::move(node));
    std::vector<Value> operands;
    operands.reserve(node.operands.size());
    for (const NodeId operand : node.operands) operands.push_back(builder.value(operand));
    return decompose_dequantize(operands);
  });
}

Graph select_pieces(const Graph& graph) {
  if (std::ranges::count(graph.nodes, Op::kCat, &Node::op) == 0) return graph;
  const std::vector<Unpacking> unpacking = find_unpacking(graph);
  std::vector<bool> marked(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    const std::optional<int> position = unpacked_operand(graph, unpacking, node);
    if (position && unpacking[node.operands[*position]].has_blocks())
      marked[node.operands[*position]] = true;
  }
  mark_unpacking_steps(graph, marked);
  NodeId next = 0;
  return rewrite(graph, [&](GraphBuilder& builder, Node node) {
    const NodeId id = next++;
    const bool is_chosen = node.op == Op::kCat && marked[id] && is_unpacking_step(graph, graph[id]);
    return is_chosen ? choice_of_pieces(builder, node) : builder.add(std::move(node));
  });
}

Graph fuse_unpacking(const Graph& graph) {
  if (std::ranges::count(graph.nodes, Op::kMatmul, &Node::op) == 0) return graph;
  const std::vector<Unpacking> unpacking = find_unpacking(graph);
  NodeId next = 0;
  return rewrite(graph, [&](GraphBuilder& builder, Node node) {
    const std::optional<int> position = unpacked_operand(graph, unpacking, graph[next++]);
    if (!position) return builder.add(std::move(node));
    const Size& rows = node.type.shape[1 - *position];
    const Size& columns = node.type.shape[*position];
    if (rows.is(1) || !columns.is_constant() || columns.hint() < 2 * panel_width(node.type.dtype))
      return builder.add(std::move(node));
    const Value a = builder.value(node.operands[0]);
    const Value b = builder.value(node.operands[1]);
    return position == 1 ? multiply_unpacking(a, b)
                         : transpose(multiply_unpacking(transpose(b), transpose(a)));
  });
}

}  // namespace weft
