#include "frontend/tensor/variable.h"

#include <algorithm>

#include "frontend/ops/run_op.h"
#include "frontend/tensor/complex_math.h"
#include "frontend/tensor/promotion.h"
#include "frontend/tensor/unsigned_math.h"
#include "ir/graph/shape_rule.h"
#include "passes/transforms/derivatives.h"
#include "runtime/trace/evaluate.h"
#include "runtime/trace/examples.h"
#include "runtime/trace/known_values.h"
#include "runtime/trace/storage.h"
#include "support/check.h"
#include "weft/autograd.h"

namespace weft {
namespace {

using Pointers = std::span<const Variable* const>;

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

Variable record_on_bits(Op op, Pointers operands, Attribute attribute);

// Records an op on values as they are stored, with the type that its row in the op table gives.
Variable record_inferred_on(Op op, Pointers operands, Attribute attribute = {}) {
  const Variable& first = *operands[op == Op::kWhere ? 1 : 0];
  const auto stored = [&](size_t k) -> const Operation& { return operands[k]->value->operation; };
  if (first.dtype() == kBool) op = for_bools(op);
  if (first.is_unsigned) [[unlikely]]
    return record_on_bits(op, operands, std::move(attribute));
  WEFT_CHECK(accepts(op_def(op).domain, first.value->operation.dtype), "not defined for {}",
             first.dtype());
  const Axes* axes = std::get_if<Axes>(&attribute);
  return record_op({op, result_dtype(op, [&](size_t k) { return stored(k).dtype; }),
                    result_sizes(op, axes != nullptr ? *axes : 0, operands.size(),
                                 [&](size_t k) -> const Dims& { return stored(k).sizes; }),
                    std::move(attribute)},
                   operands);
}

Variable record_inferred(Op op, std::initializer_list<const Variable*> operands,
                         Attribute attribute = {}) {
  return record_inferred_on(op, {operands.begin(), operands.size()}, std::move(attribute));
}

absl::InlinedVector<const Variable*, 3> pointers_to(const Variables& operands) {
  absl::InlinedVector<const Variable*, 3> pointers;
  for (const Variable& operand : operands) pointers.push_back(&operand);
  return pointers;
}

Variable record_on_bits(Op op, Pointers operands, Attribute attribute) {
  Variables given;
  for (const Variable* operand : operands) given.push_back(*operand);
  return unsigned_op(op, given, [&](const Variables& bits) {
    return record_inferred_on(op, pointers_to(bits), attribute);
  });
}

// The largest bad element, kept above the value that means "none".
Variable witness_of(const Variable& elements, const Variable& is_bad) {
  const Variable whole = elements.detached().cast(kInt64);
  const Variable nothing = whole.constant(static_cast<double>(kNothingFound));
  return choose(is_bad, whole.map(Op::kMaximum, nothing + 1), nothing)
      .reshape(elements.numel())
      .reduce(Op::kAmax, axis_bit(0));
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

HistoryRef op_history(const Operation& operation, Pointers operands,
                      std::span<const NodeRef> results) {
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
  if ((saved & kSavesResult) != 0) history->saved_results.assign(results.begin(), results.end());
  return history;
}

namespace {

HistoryRef make_history(const Operation& operation, Pointers operands,
                        std::span<const NodeRef> results) {
  HistoryRef history = op_history(operation, operands, results);
  if (!history) return {};
  if (!GradMode::is_enabled()) {
    for (History::Edge& edge : history->edges) edge.source = in_grad_mode(edge.source);
  }
  return completed(std::move(history));
}

}  // namespace

Variable record_op(Operation&& operation, Pointers operands) {
  NodeRefs values;
  bool has_history = false;
  bool has_example = false;
  for (const Variable* operand : operands) {
    WEFT_CHECK(!operand->is_unsigned, "not defined for {}", operand->dtype());
    values.push_back(operand->value);
    has_history |= static_cast<bool>(operand->history);
    has_example |= operand->value->is_example;
  }
  if (!has_history || !is_differentiating())
    return {record(std::move(operation), std::move(values))};
  // An example's node does not have the op.
  if (has_example) [[unlikely]] {
    const NodeRef value = record(Operation(operation), std::move(values));
    return {value, make_history(operation, operands, {&value, 1})};
  }
  Variable result{record(std::move(operation), std::move(values))};
  result.history = make_history(result.value->operation, operands, {&result.value, 1});
  return result;
}

Variable record_op(Operation&& operation, std::initializer_list<const Variable*> operands) {
  return record_op(std::move(operation), Pointers(operands));
}

Variable record_op(Operation&& operation, const Variables& operands) {
  return record_op(std::move(operation), Pointers(pointers_to(operands)));
}

Variables call_routine(Op op, const Variables& operands, RoutineOptions options) {
  absl::InlinedVector<Type, 2> types;
  NodeRefs values;
  for (const Variable& operand : operands) {
    WEFT_CHECK(!operand.is_unsigned, "not defined for {}", operand.dtype());
    const Operation& stored = operand.value->operation;
    types.push_back({stored.dtype, to_shape(stored.sizes)});
    values.push_back(operand.value);
  }
  std::vector<const Type*> given;
  for (const Type& type : types) given.push_back(&type);
  const Type type = infer_type({.op = op, .options = options}, given);
  const Operation operation{op, type.dtype, hints(type.shape), options};
  if (!gives_tuple(op)) return {record_op(Operation(operation), operands)};

  const NodeRefs parts = record_tuple(operation, std::move(values), type.parts);
  const auto has_history = [](const Variable& x) { return static_cast<bool>(x.history); };
  HistoryRef tuple;
  if (is_differentiating() && std::ranges::any_of(operands, has_history))
    tuple = make_history(operation, pointers_to(operands), parts);
  Variables results;
  for (const NodeRef& part : parts) {
    const auto number = static_cast<int>(results.size());
    results.push_back({part, part_history(tuple, number, part->operation)});
  }
  return results;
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
  if (isBarebonesUnsignedType(dtype))
    return Variable{
        record({Op::kConstant, stored_type(dtype), to_dims(sizes), to_literal(number, dtype)})}
        .as_unsigned();
  return {record({Op::kConstant, dtype, to_dims(sizes), make_literal(number, dtype)})};
}

Variable run_time_scalar(ScalarType dtype, IntArrayRef sizes, const Scalar& number) {
  if (isComplexType(dtype)) {
    const Variable real = run_time_scalar(real_type(dtype), sizes, number);
    return make_complex(real, real.scalar(number.toComplexDouble().imag()));
  }
  return {record({Op::kScalar, stored_type(dtype), to_dims(sizes), to_literal(number, dtype)}),
          {},
          false,
          isBarebonesUnsignedType(dtype)};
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
  if (!if_true.is_complex) return record_inferred(Op::kWhere, {&condition, &if_true, &if_false});
  return make_complex(choose(condition, if_true.real(), if_false.real()),
                      choose(condition, if_true.imag(), if_false.imag()));
}

Variable concatenate(const Variables& pieces, int64_t dim) {
  return with_kind_of(pieces[0], record_inferred_on(Op::kCat, pointers_to(pieces), axis_bit(dim)));
}

ScalarType Variable::dtype() const {
  const ScalarType stored = value->operation.dtype;
  if (is_complex) return stored == kFloat16 ? kComplexHalf : complex_type(stored);
  return is_unsigned ? unsigned_type(stored) : stored;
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
  return {transfer(value, device), transfer_history(in_grad_mode(history), value->device, device),
          is_complex, is_unsigned};
}

Variable Variable::cast(ScalarType to) const {
  if (dtype() == to) return *this;
  WEFT_CHECK(!isQIntType(to), "cannot convert to {}. Use quantize_per_tensor().", to);
  if (isComplexType(to))
    return make_complex(real().cast(real_type(to)), imag().cast(real_type(to)));
  if (is_complex) return to == kBool ? *this != 0 : real().cast(to);
  if (is_unsigned || isBarebonesUnsignedType(to)) return unsigned_cast(*this, to);
  return record_op({Op::kCast, to, value->operation.sizes}, {this});
}

Variable Variable::map(Op op) const {
  return is_complex ? complex_map(op, *this) : record_inferred(op, {this});
}

Variable Variable::map(Op op, const Variable& other) const {
  return is_complex ? complex_map(op, *this, other) : record_inferred(op, {this, &other});
}

Variable Variable::view(const Layout& window) const {
  if (is_complex) return parts().view(layout_of_parts(window)).as_complex();
  if (is_unsigned) return parts().view(window).as_unsigned();
  if (window.offset == 0 && sizes() == window.sizes && window.is_contiguous()) return *this;
  return record_op(view_operation(dtype(), window), {this});
}

Variable Variable::expand(IntArrayRef to) const {
  return sizes() == to ? *this : view(layout().expanded(to));
}

Variable Variable::copy() const {
  return with_kind_of(*this, record_inferred(Op::kContiguous, {this}));
}

Variable Variable::updated(const Layout& window, const Variable& elements) const {
  if (is_complex) return parts().updated(layout_of_parts(window), elements.parts()).as_complex();
  if (is_unsigned) return parts().updated(window, elements.parts()).as_unsigned();
  return record_op(update_operation(dtype(), value->operation.sizes, window), {this, &elements});
}

Variable Variable::reduce(Op op, Axes axes) const {
  if (is_complex && op != Op::kSum) return complex_reduce(op, *this, axes);
  return with_kind_of(*this, record_inferred(op, {this}, axes));
}

Variable Variable::scan(Op op, int64_t dim) const {
  if (is_complex && op == Op::kCumprod) return complex_cumprod(*this, dim);
  return with_kind_of(*this, record_inferred(op, {this}, axis_bit(dim)));
}

Variable Variable::gather(int64_t dim, const Variable& index) const {
  const Variable picks = for_each_part(index, *this);
  return with_kind_of(*this, record_inferred(Op::kGather, {this, &picks}, axis_bit(dim)));
}

Variable Variable::scatter(Op op, int64_t dim, const Variable& index,
                           const Variable& elements) const {
  if (is_complex && op != Op::kScatter && op != Op::kScatterAdd)
    return complex_scatter(op, *this, dim, index, elements);
  const Variable picks = for_each_part(index, *this);
  return with_kind_of(*this, record_inferred(op, {this, &picks, &elements}, axis_bit(dim)));
}

Variable Variable::matmul(const Variable& other) const {
  if (is_complex) return complex_map(Op::kMatmul, *this, other);
  return record_inferred(Op::kMatmul, {this, &other});
}

Variable Variable::checked(const Variable& is_bad, const Complaint& complaint,
                           int64_t limit) const {
  const Variable witness = witness_of(*this, is_bad);
  if (is_at_hand(value) && !witness.value->may_fail()) {
    const NodeRef& all = all_examples(witness.value);
    evaluate_nodes({&all, 1}, "a check at the call");
    const auto* findings = static_cast<const int64_t*>(all->buffer->data());
    int64_t found = kNothingFound;
    for (int64_t k = 0; k < all->numel(); ++k) found = std::max(found, findings[k]);
    if (found != kNothingFound) raise_error(complaint.kind, complaint.about(found, limit));
    return *this;
  }
  return record_inferred(Op::kChecked, {this, &witness}, Check{&complaint, current_op(), limit});
}

void fail_readers_unless_zero(std::span<Variable> values, const Variable& info,
                              const Complaint& complaint) {
  const Variable witness = witness_of(info, info != 0);
  for (Variable& x : values)
    x = with_kind_of(
        x, record_inferred(Op::kChecked, {&x, &witness}, Check{&complaint, current_op()}));
}

}  // namespace weft
