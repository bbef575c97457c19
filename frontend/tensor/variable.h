// The primitives that ops are composed of. Their arguments are already checked.
#pragma once
#include "frontend/autograd/history.h"

namespace weft {

/// A value, with its history if it needs a gradient.
///
/// Complex numbers end here. The trace holds a complex value as reals, with a last dim of 2 for the
/// parts, and each primitive below becomes real ones. So no pass, derivative or back end knows
/// them, and the gradient of the parts is exactly PyTorch's gradient of the complex tensor.
/// So do uint16, uint32 and uint64, whose bits the trace holds as signed integers
/// (unsigned_math.h).
struct Variable {
  NodeRef value;
  HistoryRef history;
  bool is_complex = false;
  bool is_unsigned = false;

  ScalarType dtype() const;
  IntArrayRef sizes() const {
    const Dims& stored = value->operation.sizes;
    return {stored.data(), stored.size() - (is_complex ? 1 : 0)};
  }
  int64_t rank() const { return std::ssize(sizes()); }
  int64_t numel() const { return product(sizes()); }
  Layout layout() const { return Layout::contiguous(sizes()); }

  Variable detached() const { return {value, {}, is_complex, is_unsigned}; }
  /// This value with the gradient of another formula, whose own value is never computed...
  Variable with_gradient_of(const Variable& other) const {
    return {value, other.history, is_complex, is_unsigned};
  }
  /// ...or as a function of `x` whose gradient is 0.
  Variable flat_in(const Variable& x) const {
    return with_gradient_of(x.history ? x.map(Op::kTrunc) : x);
  }
  /// Has the last op keep what it saved after a backward pass. It is for factors and masks that
  /// hold no data, in ops that PyTorch can go through twice.
  Variable reusable() const {
    if (history) history->is_reusable = true;
    return *this;
  }

  /// A complex or unsigned value as it is stored, and back.
  Variable parts() const { return {value, history}; }
  Variable as_complex() const { return {value, history, true}; }
  Variable as_unsigned() const { return {value, {}, false, true}; }
  Variable real() const;
  Variable imag() const;

  /// A number of this shape and dtype: one that passes may fold, and one that is bound at run time
  /// so that plans can be reused.
  Variable constant(double number) const;
  Variable scalar(const Scalar& number) const;

  /// It computes the value, unless that is on the device already.
  Variable moved_to(Device device) const;
  Variable cast(ScalarType to) const;
  Variable map(Op op) const;
  Variable map(Op op, const Variable& other) const;

  Variable view(const Layout& window) const;
  Variable reshape(IntArrayRef to) const { return view(Layout::contiguous(to)); }
  Variable expand(IntArrayRef to) const;
  Variable narrow(int64_t dim, int64_t start, int64_t length) const {
    return view(layout().narrowed(dim, start, length));
  }
  /// The same elements, which are given memory of their own if that is observed.
  Variable copy() const;
  Variable updated(const Layout& window, const Variable& elements) const;

  /// The reduced dims keep size 1. On bools, a sum is `any` and a product is `all`.
  Variable reduce(Op op, Axes axes) const;
  Variable scan(Op op, int64_t dim) const;
  /// `index` has this shape but along `dim`, and is in range.
  Variable gather(int64_t dim, const Variable& index) const;
  Variable scatter(Op op, int64_t dim, const Variable& index, const Variable& elements) const;
  /// Both have equal leading dims.
  Variable matmul(const Variable& other) const;

  /// This value, unless `is_bad` holds anywhere. That throws now if the value is at hand, and else
  /// fails whatever reads it. The complaint must be static.
  Variable checked(const Variable& is_bad, const Complaint& complaint, int64_t limit = 0) const;
};
using Variables = absl::InlinedVector<Variable, 3>;

/// Records an op on real operands, and its history if an operand has one that counts.
Variable record_op(Operation&& operation, std::span<const Variable* const> operands);
Variable record_op(Operation&& operation, std::initializer_list<const Variable*> operands);
Variable record_op(Operation&& operation, const Variables& operands);

/// Just the history, before it is `completed`. Null if the op has no derivative.
HistoryRef op_history(const Operation& operation, std::span<const Variable* const> operands,
                      std::span<const NodeRef> results);

/// As `record_op`, for a routine that takes options. It gives all the results, as they are stored.
Variables call_routine(Op op, const Variables& operands, RoutineOptions options);
/// Has whatever reads one of the values fail, unless the integers of `info` are all 0.
void fail_readers_unless_zero(std::span<Variable> values, const Variable& info,
                              const Complaint& complaint);

Variable constant(ScalarType dtype, IntArrayRef sizes, double number);
Variable run_time_scalar(ScalarType dtype, IntArrayRef sizes, const Scalar& number);
/// Each element's row-major position.
Variable iota(IntArrayRef sizes);
/// Each element's position along one dim.
Variable coordinate(IntArrayRef sizes, int64_t dim);
Variable make_complex(const Variable& real, const Variable& imag);
Variable choose(const Variable& condition, const Variable& if_true, const Variable& if_false);
Variable concatenate(const Variables& pieces, int64_t dim);

/// Where the parts of the complex elements in `layout` lie among reals.
Layout layout_of_parts(Layout layout);

// Operands have one shape and dtype. On bools, + is `or` and * is `and`.
inline Variable operator-(const Variable& a) { return a.map(Op::kNeg); }
inline Variable operator!(const Variable& a) { return a.map(Op::kNot); }
#define WEFT_VARIABLE_OPERATOR(symbol, op)                                                       \
  inline Variable operator symbol(const Variable& a, const Variable& b) { return a.map(op, b); } \
  inline Variable operator symbol(const Variable& a, double b) {                                 \
    return a.map(op, a.constant(b));                                                             \
  }                                                                                              \
  inline Variable operator symbol(double a, const Variable& b) { return b.constant(a).map(op, b); }
WEFT_VARIABLE_OPERATOR(+, Op::kAdd)
WEFT_VARIABLE_OPERATOR(-, Op::kSub)
WEFT_VARIABLE_OPERATOR(*, Op::kMul)
WEFT_VARIABLE_OPERATOR(/, Op::kDiv)
WEFT_VARIABLE_OPERATOR(&, Op::kAnd)
WEFT_VARIABLE_OPERATOR(|, Op::kOr)
WEFT_VARIABLE_OPERATOR(==, Op::kEq)
WEFT_VARIABLE_OPERATOR(!=, Op::kNe)
WEFT_VARIABLE_OPERATOR(<, Op::kLt)
WEFT_VARIABLE_OPERATOR(<=, Op::kLe)
#undef WEFT_VARIABLE_OPERATOR
inline Variable is_nan(const Variable& x) { return x.map(Op::kNe, x); }

}  // namespace weft
