#include "passes/graph/simplify.h"

#include <algorithm>
#include <array>

#include "ir/graph/builder.h"
#include "ir/scalar_semantics.h"
#include "passes/graph/remove_dead_code.h"

namespace weft {
namespace {

// It keeps the pass linear on a long run of writes to the rows of one tensor.
constexpr int kMaxUpdatesPassed = 32;

// A rule returns what replaces the node, or no value if it does not apply.
using Rule = Value (*)(GraphBuilder&, const Node&);

Value simplified(GraphBuilder& graph, Node node);

Value constant(GraphBuilder& graph, const Type& type, Literal literal) {
  return graph.add({.op = Op::kConstant, .type = type, .literal = literal});
}

Value simplified_view(GraphBuilder& graph, NodeId source, const Window& window) {
  return simplified(graph, {.op = Op::kView,
                            .operands = {source},
                            .type = {graph[source].type.dtype, window.sizes},
                            .window = window});
}

bool is_constant(const Node& node, double value) {
  return node.op == Op::kConstant && node.literal == make_literal(value, node.type.dtype);
}

// A value with no elements needs no work, and an op over none gives its starting value.
Value no_elements(GraphBuilder& graph, const Node& node) {
  if (node.element_count() == 0) return graph.source(Op::kEmpty, node.type);
  if (node.operands.empty() || graph[node.operands.back()].element_count() != 0) return {};
  if (kind_of(node.op) == OpKind::kWrite) return graph.value(node.operands[0]);
  // Any other routine has its own answer, such as a determinant of 1.
  if (is_routine(node.op) && node.op != Op::kMatmul) return {};
  const Op reduction = node.op == Op::kMatmul ? Op::kSum : node.op;
  return constant(graph, node.type, identity_of(reduction, node.type.dtype));
}

// op(constants)  ->  constant,  if a kernel would compute the very same bits.
Value fold_constants(GraphBuilder& graph, const Node& node) {
  const bool moves = node.op == Op::kView || node.op == Op::kContiguous;
  if (!moves && (kind_of(node.op) != OpKind::kElementwise || !is_exact(node.op))) return {};
  std::vector<Literal> literals;
  for (const NodeId operand : node.operands) {
    if (graph[operand].op != Op::kConstant) return {};
    literals.push_back(graph[operand].literal);
  }
  const ScalarType from = graph[node.operands.back()].type.dtype;
  return constant(graph, node.type,
                  moves ? literals[0] : evaluate_scalar(node.op, node.type.dtype, from, literals));
}

// x * 1, 1 * x, x / 1, x - 0  ->  x.  (x + 0 is not x when x is -0.)
Value neutral_operand(GraphBuilder& graph, const Node& node) {
  if (node.op != Op::kMul && node.op != Op::kDiv && node.op != Op::kSub) return {};
  if (is_constant(graph[node.operands[1]], node.op == Op::kSub ? 0 : 1)) {
    return graph.value(node.operands[0]);
  }
  const bool one_times = node.op == Op::kMul && is_constant(graph[node.operands[0]], 1);
  return one_times ? graph.value(node.operands[1]) : Value{};
}

// -(-x), not(not(x))  ->  x
Value double_negation(GraphBuilder& graph, const Node& node) {
  if (node.op != Op::kNeg && node.op != Op::kNot) return {};
  const Node& inner = graph[node.operands[0]];
  return inner.op == node.op ? graph.value(inner.operands[0]) : Value{};
}

// where(constant, a, b)  ->  a or b
Value known_condition(GraphBuilder& graph, const Node& node) {
  if (node.op != Op::kWhere || graph[node.operands[0]].op != Op::kConstant) return {};
  return graph.value(node.operands[graph[node.operands[0]].literal.as<bool>() ? 1 : 2]);
}

// A view of everything in its own shape, a cast to the same dtype, a reduction over dims of size 1
// ->  x
Value no_effect(GraphBuilder& graph, const Node& node) {
  if (node.op != Op::kView && node.op != Op::kCast && kind_of(node.op) != OpKind::kReduce)
    return {};
  const Type& source = graph[node.operands[0]].type;
  const bool same = source.dtype == node.type.dtype && identical(source.shape, node.type.shape) &&
                    (node.op != Op::kView || node.window.is_reshape_of(source.shape));
  return same ? graph.value(node.operands[0]) : Value{};
}

// view(view(x))  ->  view(x),  if the two index maps compose into an affine one.
Value compose_views(GraphBuilder& graph, const Node& node) {
  if (node.op != Op::kView || graph[node.operands[0]].op != Op::kView) return {};
  const Node& inner = graph[node.operands[0]];
  const std::optional<Window> window = node.window.through(inner.window);
  return window ? simplified_view(graph, inner.operands[0], *window) : Value{};
}

// view(update(x, v, w), w)  ->  v,  also past later updates beside w.
// So the parts of a complex result go straight to their readers. Past them all may lie a constant.
Value read_back_update(GraphBuilder& graph, const Node& node) {
  if (node.op != Op::kView) return {};
  NodeId id = node.operands[0];
  for (int passed = 0; graph[id].op == Op::kUpdate && passed < kMaxUpdatesPassed;
       id = graph[id].operands[0], ++passed) {
    if (identical(graph[id].window, node.window)) return graph.value(graph[id].operands[1]);
    if (!are_side_by_side(graph[id].window, node.window)) return {};
  }
  return graph[id].op == Op::kConstant ? constant(graph, node.type, graph[id].literal) : Value{};
}

// update(x, v, all of x in order)  ->  reshape(v)
Value whole_update(GraphBuilder& graph, const Node& node) {
  if (node.op != Op::kUpdate || !node.window.is_reshape_of(node.type.shape)) return {};
  return simplified_view(graph, node.operands[1], Window::dense(node.type.shape));
}

// update(update(x, u, w), v, w)  ->  update(x, v, w)
Value overwritten_update(GraphBuilder& graph, const Node& node) {
  if (node.op != Op::kUpdate) return {};
  const Node& inner = graph[node.operands[0]];
  if (inner.op != Op::kUpdate || !identical(inner.window, node.window)) return {};
  return update(graph.value(inner.operands[0]), graph.value(node.operands[1]), node.window);
}

// A scan along a dim of size 1  ->  x
Value short_scan(GraphBuilder& graph, const Node& node) {
  const bool is_short = kind_of(node.op) == OpKind::kScan && node.type.shape[node.dim()].is(1);
  return is_short ? graph.value(node.operands[0]) : Value{};
}

constexpr std::array<Rule, 11> kRules{short_scan,      no_elements,       fold_constants,
                                      neutral_operand, double_negation,   known_condition,
                                      no_effect,       compose_views,     read_back_update,
                                      whole_update,    overwritten_update};

Value simplified(GraphBuilder& graph, Node node) {
  if (!is_parameter(node)) {
    for (const Rule rule : kRules) {
      if (const Value replacement = rule(graph, node)) return replacement;
    }
  }
  return graph.add(std::move(node));
}

}  // namespace

Graph simplify(const Graph& graph) { return remove_dead_code(rewrite(graph, simplified)); }

}  // namespace weft
