#include "frontend/variable.h"

#include <algorithm>

#include "frontend/complex_math.h"
#include "frontend/ops/run_op.h"
#include "frontend/promotion.h"
#include "ir/check.h"
#include "passes/autodiff/derivatives.h"
#include "runtime/evaluate.h"
#include "runtime/known_values.h"
#include "runtime/storage.h"
#include "weft/autograd.h"

namespace weft {
namespace {

using Pointers = std::span<const Variable* const>;

HistoryRef make_history(Pointers operands, const NodeRef& result) {
  const Operation& operation = result->operation;
  const Derivative* derivative = find_derivative(operation.op);
  if (derivative == nullptr || !isFloatingType(operation.dtype)) return {};
  Saved saved = 0;
  for (size_t k = 0; k < std::min(operands.size(), derivative->saves.size()); ++k) {
    if (operands[k]->history) saved |= derivative->saves[k];
  }
  HistoryRef history = HistoryRef::make(operation);
  for (size_t k = 0; k < operands.size(); ++k) {
    const NodeRef& value = operands[k]->value;
    const bool saves = k < derivative->saves.size() && (saved >> k & 1) != 0;
    history->edges.push_back({operands[k]->history, saves ? value : NodeRef(),
                              value->operation.dtype, value->operation.sizes});
  }
  if ((saved & kSavesResult) != 0) history->saved_result = result;
  return history;
}

Variable record_on(Operation operation, Pointers operands) {
  NodeRefs values;
  bool has_history = false;
  for (const Variable* operand : operands) {
    values.push_back(operand->value);
    has_history |= static_cast<bool>(operand->history);
  }
  Variable result{record(std::move(operation), std::move(values))};
  if (has_history && GradMode::is_enabled()) result.history = make_history(operands, result.value);
  return result;
}

// The same op on bools, which have no arithmetic.
Op for_bools(Op op) {
  switch (op) {
    case Op::kAdd: return Op::kOr;
    case Op::kMul: return Op::kAnd;
    case Op::kSum: return Op::kAmax;
    case Op::kProd: return Op::kAmin;
    case Op::kScatterAdd: return Op::kScatterMax;
    case Op::kScatterMul: return Op::kScatterMin;
    default: return op;
  }
}

// The op on x's values as they are stored, with a result of the same shape.
Operation operation_on(const Variable& x, Op op, Axes axes = 0) {
  const Operation& own = x.value->operation;
  if (own.dtype == kBool) op = for_bools(op);
  WEFT_CHECK(accepts(op_def(op).domain, own.dtype), "not defined for {}", x.dtype());
  return {
      .op = op, .dtype = is_comparison(op) ? kBool : own.dtype, .sizes = own.sizes, .axes = axes};
}

Variable with_kind_of(const Variable& model, Variable stored) {
  stored.is_complex = model.is_complex;
  return stored;
}

// An index or a condition, repeated for both parts if it is for complex elements.
Variable for_each_part(const Variable& selector, const Variable& elements) {
  if (!elements.is_complex) return selector;
  Layout window = selector.layout();
  window.sizes.push_back(2);
  window.strides.push_back(0);
  return selector.view(window);
}

Variable part(const Variable& z, int64_t which) {
  return z.parts().narrow(z.rank(), which, 1).reshape(z.sizes());
}

}  // namespace

Variable record_op(Operation operation, std::initializer_list<const Variable*> operands) {
  return record_on(std::move(operation), {operands.begin(), operands.size()});
}

Variable record_op(Operation operation, const Variables& operands) {
  absl::InlinedVector<const Variable*, 3> pointers;
  for (const Variable& operand : operands) pointers.push_back(&operand);
  return record_on(std::move(operation), pointers);
}

Layout layout_of_parts(Layout layout) {
  for (int64_t& stride : layout.strides) stride *= 2;
  layout.sizes.push_back(2);
  layout.strides.push_back(1);
  layout.offset *= 2;
  return layout;
}

Variable constant(ScalarType dtype, IntArrayRef sizes, double number) {
  if (isComplexType(dtype)) {
    const Variable real = constant(real_type(dtype), sizes, number);
    return number == 0
               ? constant(real.dtype(), layout_of_parts(real.layout()).sizes, 0).as_complex()
               : make_complex(real, real.constant(0));
  }
  return {record({.op = Op::kConstant,
                  .dtype = dtype,
                  .sizes = to_dims(sizes),
                  .literal = make_literal(number, dtype)})};
}

Variable run_time_scalar(ScalarType dtype, IntArrayRef sizes, const Scalar& number) {
  if (isComplexType(dtype)) {
    const Variable real = run_time_scalar(real_type(dtype), sizes, number);
    return make_complex(real, real.scalar(number.toComplexDouble().imag()));
  }
  return {record({.op = Op::kScalar,
                  .dtype = dtype,
                  .sizes = to_dims(sizes),
                  .literal = to_literal(number, dtype)})};
}

Variable iota(IntArrayRef sizes) { return {record({Op::kIota, kInt64, to_dims(sizes)})}; }

Variable coordinate(IntArrayRef sizes, int64_t dim) {
  Layout window{to_dims(sizes), Dims(sizes.size(), 0)};
  window.strides[dim] = 1;
  return iota(sizes[dim]).view(window);
}

Variable make_complex(const Variable& real, const Variable& imag) {
  Dims sizes = to_dims(real.sizes());
  sizes.push_back(1);
  return concatenate({real.reshape(sizes), imag.reshape(sizes)}, real.rank()).as_complex();
}

Variable choose(const Variable& condition, const Variable& if_true, const Variable& if_false) {
  if (!if_true.is_complex)
    return record_op(operation_on(if_true, Op::kWhere), {&condition, &if_true, &if_false});
  return make_complex(choose(condition, if_true.real(), if_false.real()),
                      choose(condition, if_true.imag(), if_false.imag()));
}

Variable concatenate(const Variables& pieces, int64_t dim) {
  Operation operation = operation_on(pieces[0], Op::kCat, axis_bit(dim));
  operation.sizes[dim] = 0;
  for (const Variable& piece : pieces) operation.sizes[dim] += piece.sizes()[dim];
  return with_kind_of(pieces[0], record_op(std::move(operation), pieces));
}

ScalarType Variable::dtype() const {
  return is_complex ? complex_type(value->operation.dtype) : value->operation.dtype;
}

Variable Variable::real() const { return is_complex ? part(*this, 0) : *this; }
Variable Variable::imag() const { return is_complex ? part(*this, 1) : constant(0); }
Variable Variable::constant(double number) const {
  return weft::constant(dtype(), sizes(), number);
}
Variable Variable::scalar(const Scalar& number) const {
  return run_time_scalar(dtype(), sizes(), number);
}

Variable Variable::moved_to(Device device) const {
  if (value->device == device) return *this;
  const bool is_tracked = history && GradMode::is_enabled();
  return {transfer(value, device),
          is_tracked ? transfer_history(history, value->device) : HistoryRef(), is_complex};
}

Variable Variable::cast(ScalarType to) const {
  if (dtype() == to) return *this;
  WEFT_CHECK(!isQIntType(to), "cannot convert to {}. Use quantize_per_tensor().", to);
  if (isComplexType(to))
    return make_complex(real().cast(real_type(to)), imag().cast(real_type(to)));
  if (is_complex) return to == kBool ? *this != 0 : real().cast(to);
  return record_op({Op::kCast, to, value->operation.sizes}, {this});
}

Variable Variable::map(Op op) const {
  return is_complex ? complex_map(op, *this) : record_op(operation_on(*this, op), {this});
}

Variable Variable::map(Op op, const Variable& other) const {
  return is_complex ? complex_map(op, *this, other)
                    : record_op(operation_on(*this, op), {this, &other});
}

Variable Variable::view(const Layout& window) const {
  if (is_complex) return parts().view(layout_of_parts(window)).as_complex();
  if (window.offset == 0 && sizes() == window.sizes && window.is_contiguous()) return *this;
  return record_op(view_operation(dtype(), window), {this});
}

Variable Variable::expand(IntArrayRef to) const {
  return sizes() == to ? *this : view(layout().expanded(to));
}

Variable Variable::copy() const {
  return with_kind_of(*this, record_op(operation_on(*this, Op::kContiguous), {this}));
}

Variable Variable::updated(const Layout& window, const Variable& elements) const {
  if (is_complex) return parts().updated(layout_of_parts(window), elements.parts()).as_complex();
  return record_op({Op::kUpdate, dtype(), value->operation.sizes, window.strides, window.offset},
                   {this, &elements});
}

Variable Variable::reduce(Op op, Axes axes) const {
  if (is_complex && op != Op::kSum) return complex_reduce(op, *this, axes);
  Operation operation = operation_on(*this, op, axes);
  for (size_t dim = 0; dim < operation.sizes.size(); ++dim) {
    if (has_axis(axes, dim)) operation.sizes[dim] = 1;
  }
  return with_kind_of(*this, record_op(std::move(operation), {this}));
}

Variable Variable::scan(Op op, int64_t dim) const {
  if (is_complex && op == Op::kCumprod) return complex_cumprod(*this, dim);
  return with_kind_of(*this, record_op(operation_on(*this, op, axis_bit(dim)), {this}));
}

Variable Variable::gather(int64_t dim, const Variable& index) const {
  const Variable picks = for_each_part(index, *this);
  Operation operation = operation_on(*this, Op::kGather, axis_bit(dim));
  operation.sizes = to_dims(picks.sizes());
  return with_kind_of(*this, record_op(std::move(operation), {this, &picks}));
}

Variable Variable::scatter(Op op, int64_t dim, const Variable& index,
                           const Variable& elements) const {
  if (is_complex && op != Op::kScatter && op != Op::kScatterAdd)
    return complex_scatter(op, *this, dim, index, elements);
  const Variable picks = for_each_part(index, *this);
  return with_kind_of(*this,
                      record_op(operation_on(*this, op, axis_bit(dim)), {this, &picks, &elements}));
}

Variable Variable::matmul(const Variable& other) const {
  if (is_complex) return complex_map(Op::kMatmul, *this, other);
  Operation operation = operation_on(*this, Op::kMatmul);
  operation.sizes.back() = other.sizes().back();
  return record_op(std::move(operation), {this, &other});
}

// The witness is the largest bad element, kept above the value that means "none".
Variable Variable::checked(const Variable& is_bad, const Complaint& complaint,
                           int64_t limit) const {
  const Variable whole = detached().cast(kInt64);
  const Variable nothing = whole.constant(static_cast<double>(kNothingFound));
  const Variable witness = choose(is_bad, whole.map(Op::kMaximum, nothing + 1), nothing)
                               .reshape(numel())
                               .reduce(Op::kAmax, axis_bit(0));
  if (is_at_hand(value) && !witness.value->may_fail()) {
    evaluate_nodes({&witness.value, 1}, "a check at the call");
    const int64_t found = *static_cast<const int64_t*>(witness.value->buffer->data());
    if (found == kNothingFound) return *this;
    if (complaint.is_index_error) throw IndexError(complaint.about(found, limit));
    throw Error(complaint.about(found, limit));
  }
  Operation operation = operation_on(*this, Op::kChecked);
  operation.literal = Literal::of(limit);
  operation.complaint = &complaint;
  operation.blamed_op = current_op();
  return record_op(std::move(operation), {this, &witness});
}

}  // namespace weft
