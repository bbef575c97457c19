#include "passes/transforms/layout_rules.h"

namespace weft {

// The cheapest form that fits is used: a sum for repeats, then a view, an update or, for overlaps,
// a scatter.
Value sum_into(const Type& source, Window window, Value parts) {
  Builder& builder = *parts.builder;
  if (element_count(window.sizes) == 0) return builder.constant(source, 0);

  Axes repeated = 0;
  for (int dim = 0; dim < std::ssize(window.sizes); ++dim) {
    if (!window.sizes[dim].is(1) && window.strides[dim] == 0) {
      repeated |= axis_bit(dim);
      window.sizes[dim] = 1;
    }
  }
  Value grad = repeated == 0 ? parts : apply(Op::kSum, {parts}, repeated);
  for (int dim = 0; dim < std::ssize(window.sizes); ++dim) {
    if (window.sizes[dim].is(1) || window.strides[dim] >= 0) continue;
    grad = view(grad, Window::dense(window.sizes).flipped(dim));
    window = window.flipped(dim);
  }

  const Shape shown{element_count(window.sizes)};
  const Shape whole{element_count(source.shape)};
  if (window.may_overlap()) {
    const Value places = reshape(view(builder.source(Op::kIota, {kInt64, whole}), window), shown);
    const Value zeros = builder.constant({source.dtype, whole}, 0);
    return reshape(apply(Op::kScatterAdd, {zeros, places, reshape(grad, shown)}, axis_bit(0)),
                   source.shape);
  }
  if (!identical(shown, whole)) return update(builder.constant(source, 0), grad, window);
  return reshape(view(grad, Window::permuted(window.sizes, window.memory_order())), source.shape);
}

Value view_rule(const Backward& b) { return sum_into(b.operand_type(0), b.node().window, b.grad); }

// A half's gradient is rounded before it is added, as any other op's is.
Value add_gradient_of_part(const Backward& b, Value so_far) {
  if (b.node().op == Op::kGather && !isReducedFloatingType(so_far.dtype()))
    return apply(Op::kScatterAdd, {so_far, b.operand(1), b.grad}, b.node().axes);
  if (b.node().op != Op::kView) return {};
  const Window& window = b.node().window;
  const int64_t shown = element_count(window.sizes).hint();
  if (shown == 0 || shown >= element_count(so_far.shape()).hint() || window.may_overlap())
    return {};
  return update(so_far, view(so_far, window) + b.grad, window);
}

Value update_rule(const Backward& b) {
  const Window& window = b.node().window;
  if (b.position == 1) return view(b.grad, window);
  return update(b.grad, b.grad.builder->constant(b.operand_type(1), 0), window);
}

Value cat_rule(const Backward& b) {
  const int dim = b.node().dim();
  return view(b.grad, Window::narrowed(b.node().type.shape, dim, b.start,
                                       b.operand_type(b.position).shape[dim]));
}

Value gather_rule(const Backward& b) {
  const Value zeros = b.grad.builder->constant(b.operand_type(0), 0);
  return apply(Op::kScatterAdd, {zeros, b.operand(1), b.grad}, b.node().axes);
}

Value scatter_rule(const Backward& b) {
  if (b.position == 2) return apply(Op::kGather, {b.grad, b.operand(1)}, b.node().axes);
  const Value zeros = b.grad.builder->constant(b.operand_type(2), 0);
  return apply(Op::kScatter, {b.grad, b.operand(1), zeros}, b.node().axes);
}

}  // namespace weft
