#include "frontend/ops/variables.h"

namespace weft {

Variable constant(ScalarType dtype, IntArrayRef sizes, double value) {
  return {record({.op = Op::kConstant,
                  .dtype = dtype,
                  .sizes = to_dims(sizes),
                  .literal = make_literal(value, dtype)})};
}

Variable run_time_scalar(ScalarType dtype, IntArrayRef sizes, Literal value) {
  return {record({.op = Op::kScalar, .dtype = dtype, .sizes = to_dims(sizes), .literal = value})};
}

Variable iota(IntArrayRef sizes) { return {record({Op::kIota, kInt64, to_dims(sizes)})}; }

Variable elementwise(Op op, Variables operands) {
  const Variable& last = operands.back();
  Operation operation{op, is_comparison(op) ? kBool : last.dtype(), last.sizes()};
  return record_op(std::move(operation), std::move(operands));
}

Variable cast(Variable x, ScalarType dtype) {
  if (x.dtype() == dtype) return x;
  return record_op({Op::kCast, dtype, x.sizes()}, {x});
}

Variable view(Variable x, const Layout& window) {
  if (window.sizes == x.sizes() && window.is_contiguous()) return x;
  return record_op(view_operation(x.dtype(), window), {x});
}

Variable reshape(Variable x, IntArrayRef sizes) {
  return view(std::move(x), Layout::contiguous(sizes));
}

Variable expand(Variable x, IntArrayRef sizes) {
  if (IntArrayRef(x.sizes()) == sizes) return x;
  return view(x, Layout::contiguous(x.sizes()).expanded(sizes));
}

Variable reduce(Op op, Variable x, Axes axes) {
  Operation operation{.op = op, .dtype = x.dtype(), .sizes = x.sizes(), .axes = axes};
  for (size_t dim = 0; dim < operation.sizes.size(); ++dim) {
    if (has_axis(axes, dim)) operation.sizes[dim] = 1;
  }
  return record_op(std::move(operation), {std::move(x)});
}

// The witness is the largest bad element, kept above the value that means "none".
Variable checked(Variable x, Variable is_bad, const char* complaint, int64_t limit) {
  const Dims sizes = x.sizes();
  const auto number = [&](int64_t value) {
    return Variable{record(
        {.op = Op::kConstant, .dtype = kInt64, .sizes = sizes, .literal = Literal::of(value)})};
  };
  Variable evidence = elementwise(Op::kMaximum, {cast(x, kInt64), number(kNothingFound + 1)});
  Variable witness = reduce(
      Op::kAmax,
      elementwise(Op::kWhere, {std::move(is_bad), std::move(evidence), number(kNothingFound)}),
      axis_bit(std::ssize(sizes)) - 1);
  Operation operation{.op = Op::kChecked,
                      .dtype = x.dtype(),
                      .sizes = sizes,
                      .literal = Literal::of(limit),
                      .complaint = complaint};
  return record_op(std::move(operation), {std::move(x), std::move(witness)});
}

}  // namespace weft
