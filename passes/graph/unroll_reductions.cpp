#include "passes/graph/unroll_reductions.h"

#include <algorithm>

#include "ir/graph/builder.h"

namespace weft {
namespace {

// The widest vector of float32. A longer reduction fills vectors by itself.
constexpr int64_t kMaxLength = 16;
// Together with the length, this keeps the result within one kernel.
constexpr int kMaxCost = 12;
// With less reuse than this, strided loads would cost more than the reduction saves.
constexpr int64_t kMinReuse = 8;

// The element-wise work behind a node, and the most elements that it reads from any one place.
struct Recipe {
  int cost = 0;
  int64_t elements = 0;
};

std::vector<Recipe> find_recipes(const Graph& graph) {
  std::vector<Recipe> recipes;
  for (const Node& node : graph.nodes) {
    Recipe recipe{.cost = op_def(node.op).cost};
    if (kind_of(node.op) == OpKind::kElementwise || node.op == Op::kView) {
      for (const NodeId operand : node.operands) {
        recipe.cost = std::min(recipe.cost + recipes[operand].cost, kMaxCost + 1);
        recipe.elements = std::max(recipe.elements, recipes[operand].elements);
      }
    } else if (node.op != Op::kConstant && node.op != Op::kScalar) {
      recipe = {.cost = 1, .elements = node.element_count().hint()};
    }
    recipes.push_back(recipe);
  }
  return recipes;
}

// Where each slice starts in the operand; none if there would be too many.
std::vector<Size> slice_offsets(const Window& operand, Axes axes) {
  std::vector<Size> offsets{0};
  for (size_t dim = 0; dim < operand.sizes.size(); ++dim) {
    if (!has_axis(axes, dim)) continue;
    const Size& size = operand.sizes[dim];
    if (!size.is_constant() || size.hint() > kMaxLength / std::ssize(offsets) || size.is(0))
      return {};
    std::vector<Size> longer;
    for (const Size& offset : offsets) {
      for (int64_t k = 0; k < size.hint(); ++k) longer.push_back(offset + operand.strides[dim] * k);
    }
    offsets = std::move(longer);
  }
  return offsets;
}

// Pairs are combined first, which keeps the chains of dependent instructions short.
Value fold(Op combiner, std::span<const Value> terms) {
  if (terms.size() == 1) return terms[0];
  const Value first = fold(combiner, terms.first(terms.size() / 2));
  return apply(combiner, {first, fold(combiner, terms.subspan(terms.size() / 2))});
}

}  // namespace

Graph unroll_reductions(const Graph& graph) {
  const std::vector<Recipe> recipes = find_recipes(graph);
  NodeId next = 0;
  return rewrite(graph, [&](GraphBuilder& builder, Node node) {
    const Node& original = graph[next++];
    if (kind_of(node.op) != OpKind::kReduce) return builder.add(std::move(node));
    const Node& operand = graph[original.operands[0]];
    const Recipe& recipe = recipes[original.operands[0]];
    const Window whole = Window::dense(operand.type.shape);
    const std::vector<Size> offsets = slice_offsets(whole, node.axes);
    if (offsets.empty() || recipe.cost > kMaxCost || recipe.elements == 0 ||
        recipe.elements > operand.element_count().hint() / kMinReuse) {
      return builder.add(std::move(node));
    }
    std::vector<Value> slices;
    slices.reserve(offsets.size());
    for (const Size& offset : offsets) {
      slices.push_back(
          view(builder.value(node.operands[0]), {node.type.shape, whole.strides, offset}));
    }
    const Value result = fold(combiner_of(node.op), slices);
    // A sum starts from +0, so it is never -0.
    return combiner_of(node.op) == Op::kAdd ? result + 0 : result;
  });
}

}  // namespace weft
