#include "passes/graph/pack_weights.h"

#include <algorithm>
#include <utility>

#include "ir/layout.h"
#include "ir/routines/matmul.h"
#include "passes/graph/remove_dead_code.h"

namespace weft {
namespace {

Window by_depth(const Size& panels, const Size& depth, int64_t width) {
  return {{depth, panels, width}, {width, depth * width, 1}, 0};
}

// A matrix that the matmul would read in place is summed in another order, and so is left alone.
bool gains_by_panels(const GraphBuilder& builder, const Node& matmul) {
  const Node& a = builder[matmul.operands[0]];
  const Node& b = builder[matmul.operands[1]];
  const int64_t width = panel_width(b.type.dtype);
  if (b.type.shape.size() != 2 || b.op == Op::kCast || !is_steady(builder, matmul.operands[1]) ||
      b.type.shape[0].hint() < width || b.type.shape[1].hint() <= width ||
      a.type.shape[0].hint() > kMaxRowsForKeeping) {
    return false;
  }
  if (b.op != Op::kView) return a.type.shape[0] > kMaxRowsUnpacked;
  return builder[b.operands[0]].op == Op::kInput &&
         (b.window.strides[1] != 1 || a.type.shape[0] > kMaxRowsUnpacked);
}

}  // namespace

bool is_steady(const GraphBuilder& builder, NodeId id) {
  while (builder[id].op == Op::kView || builder[id].op == Op::kCast) id = builder[id].operands[0];
  return builder[id].steady;
}

Value in_panels(Value columns) {
  Shape shape = columns.shape();
  const int64_t width = panel_width(columns.dtype());
  const int64_t count = pinned(shape[0]);
  if (count % width != 0) {
    const Size length = std::exchange(shape[0], round_up(count, width));
    columns = update(columns.builder->constant({columns.dtype(), shape}, 0), columns,
                     Window::narrowed(shape, 0, 0, length));
  }
  Window window = Window::dense(shape);
  window.sizes[0] = divide_up(count, width);
  window.sizes.emplace_back(width);
  window.strides.push_back(window.strides[0]);
  window.strides[0] = window.strides[0] * width;
  return view(columns, window);
}

Value panels_as_matrix(Value panels, const Size& columns) {
  const Shape shape = panels.shape();
  const Size depth = element_count({shape.begin() + 1, shape.end() - 1});
  return view(view(panels, by_depth(shape[0], depth, shape.back().hint())),
              {{depth, columns}, {shape[0] * shape.back(), 1}, 0});
}

bool shows_panels(const Graph& graph, const Node& node) {
  if (node.op != Op::kView || node.type.shape.size() != 2) return false;
  const Node& inner = graph[node.operands[0]];
  if (inner.op != Op::kView || inner.type.shape.size() != 3 ||
      isReducedFloatingType(node.type.dtype))
    return false;
  const Node& source = graph[inner.operands[0]];
  if (source.op != Op::kPacked && source.op != Op::kUnpacked && !source.steady) return false;
  const Size& panels = inner.type.shape[1];
  const int64_t width = panel_width(node.type.dtype);
  return identical(inner.window, by_depth(panels, node.type.shape[0], width)) &&
         identical(node.window, Window{node.type.shape, {panels * width, 1}, 0});
}

Graph pack_weights(const Graph& graph) {
  if (std::ranges::none_of(graph.nodes, &Node::steady)) return graph;
  return remove_dead_code(rewrite(graph, [](GraphBuilder& builder, Node node) {
    if (node.op == Op::kMatmul && gains_by_panels(builder, node)) {
      const Value panels = in_panels(transpose(builder.value(node.operands[1])));
      node.operands[1] = panels_as_matrix(apply(Op::kPacked, {panels}), node.type.shape[1]).id;
    }
    return builder.add(std::move(node));
  }));
}

}  // namespace weft
