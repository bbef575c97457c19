// Sums, products, extremes and tests of truth, along dims or running along one.
#include "frontend/ops/reductions/generated/definitions.h"
#include "frontend/ops/reductions/reduction.h"
#include "frontend/tensor/own_rule.h"

namespace weft {
namespace {

OptionalIntArrayRef one_or_all(const std::optional<int64_t>& dim) {
  return dim ? OptionalIntArrayRef(*dim) : std::nullopt;
}

// Integers and bools accumulate as int64.
Variable to_accumulate(const Tensor& x, std::optional<ScalarType> dtype) {
  return read(x).cast(dtype.value_or(is_inexact(x.scalar_type()) ? x.scalar_type() : kInt64));
}

// A product of floats may leave their range and come back, so it runs in the widest type.
Variable with_room(Op op, const Variable& x) {
  if (combiner_of(op) != Op::kMul || !is_inexact(x.dtype())) return x;
  return x.cast(x.is_complex ? kComplexDouble : kFloat64);
}

Tensor accumulate(Op op, const Tensor& x, OptionalIntArrayRef dims, bool keepdim,
                  std::optional<ScalarType> dtype) {
  const ReducedDims call(x, dims, keepdim);
  const Variable values = to_accumulate(x, dtype);
  return call.finish(call.over(op, with_room(op, values)), values.dtype());
}

Tensor running(Op op, const Tensor& x, int64_t dim, std::optional<ScalarType> dtype) {
  dim = wrap_dim(dim, x.dim());
  const Variable values = to_accumulate(at_least_1d(x), dtype);
  return make_tensor(with_room(op, values).scan(op, dim).cast(values.dtype()),
                     Layout::contiguous(x.sizes()));
}

Tensor extreme(Op op, const Tensor& x, OptionalIntArrayRef dims, bool keepdim) {
  const ReducedDims call(x, dims, keepdim);
  return call.finish(call.needs_elements().over(op, read(x)), x.scalar_type());
}

// The elements that tie share the gradient, and so do NaNs. The others get 0, whatever it is.
Variable overall_extreme_rule(const RuleInputs& in) {
  const Variable& x = in.operands[0];
  const ScalarType dtype = widened(x.dtype());
  const Variable wins = (x == in.result.expand(x.sizes())) | is_nan(x);
  const Variable share =
      in.grad.cast(dtype) / wins.cast(dtype).reduce(Op::kSum, all_dims(x.rank()));
  return choose(wins, share.cast(x.dtype()).expand(x.sizes()), x.constant(0));
}

Tensor overall_extreme(Op op, const Tensor& self) {
  const ReducedDims call(self, std::nullopt, false);
  const Variable x = read(self);
  return call.finish(with_rule(call.needs_elements().over(op, x.detached()), {x},
                               Saves::kOperandsAndResult, overall_extreme_rule),
                     x.dtype());
}

// The first position that holds the extreme; a NaN counts as one.
Tensor position_of_extreme(Op op, const Tensor& x, OptionalIntArrayRef dim, bool keepdim) {
  const ReducedDims call(x, dim, keepdim);
  const Variable values = read(x).detached().cast(widened(x.scalar_type()));
  Variable wins = values == call.needs_elements().over(op, values).expand(x.sizes());
  if (x.is_floating_point()) wins = wins | is_nan(values);
  // Some element wins, so the others may take the last position. Then all are plainly in range.
  const Variable own = call.positions();
  return call.finish(call.over(Op::kAmin, choose(wins, own, own.scalar(call.length() - 1))),
                     kInt64);
}

Tensor position_of_number(Op op, const Tensor& x, std::optional<int64_t> dim, bool keepdim) {
  WEFT_CHECK(x.scalar_type() != kBool, "not defined for bool");
  return position_of_extreme(op, x, one_or_all(dim), keepdim);
}

// The gradient goes to the position that is reported, not to all that tie.
std::tuple<Tensor, Tensor> extreme_with_position(Op op, const Tensor& x, int64_t dim,
                                                 bool keepdim) {
  const Tensor positions = position_of_extreme(op, x, dim, keepdim);
  if (!has_derivative(x) || x.dim() == 0) return {extreme(op, x, dim, keepdim), positions};
  dim = wrap_dim(dim, x.dim());
  const Variable index = read(keepdim ? positions : positions.unsqueeze(dim));
  return {make_tensor(read(x).gather(dim, index), Layout::contiguous(positions.sizes())),
          positions};
}

// PyTorch keeps uint8 as it is.
Tensor truth(Op op, const Tensor& x, OptionalIntArrayRef dims, bool keepdim) {
  const ReducedDims call(x, dims, keepdim, ReducedDims::EmptyList::kNone);
  return call.finish(call.over(op, read(x).cast(kBool)),
                     x.scalar_type() == kUInt8 ? kUInt8 : kBool);
}

}  // namespace

ReducedDims::ReducedDims(const Tensor& x, OptionalIntArrayRef dims, bool keepdim, EmptyList empty)
    : axes_(!dims || (dims->empty() && empty == EmptyList::kAll) ? all_dims(x.dim())
                                                                 : wrap_dims(*dims, x.dim())),
      sizes_(to_dims(x.sizes())) {
  for (size_t dim = 0; dim < sizes_.size(); ++dim) {
    const bool is_reduced = has_axis(axes_, dim);
    if (is_reduced) length_ *= sizes_[dim];
    if (!is_reduced || keepdim) result_sizes_.push_back(is_reduced ? 1 : sizes_[dim]);
  }
}

const ReducedDims& ReducedDims::needs_elements() const {
  const bool is_whole = axes_ == all_dims(std::ssize(sizes_));
  WEFT_CHECK_AS(IndexError, length_ > 0 || is_whole, "has no result over an empty dim of shape {}",
                IntArrayRef(sizes_));
  WEFT_CHECK(length_ > 0, "has no result over an empty dim of shape {}", IntArrayRef(sizes_));
  return *this;
}

Variable ReducedDims::mean(const Variable& x) const {
  const Variable total = over(Op::kSum, x).parts();
  const Variable result = (total / total.scalar(length_)).reusable();
  return x.is_complex ? result.as_complex() : result;
}

Variable ReducedDims::positions() const {
  Dims own = sizes_;
  for (size_t dim = 0; dim < own.size(); ++dim) {
    if (!has_axis(axes_, dim)) own[dim] = 1;
  }
  return iota(own).expand(sizes_);
}

Tensor ReducedDims::finish(const Variable& result, ScalarType dtype) const {
  return make_tensor(result.cast(dtype), Layout::contiguous(result_sizes_));
}

void require_inexact(ScalarType dtype) {
  WEFT_CHECK(is_inexact(dtype), "not defined for {}. Convert the tensor to floats.", dtype);
}

Tensor ReductionsOps::sum(const Tensor& self, std::optional<ScalarType> dtype) {
  return sum(self, {}, false, dtype);
}
Tensor ReductionsOps::sum(const Tensor& self, OptionalIntArrayRef dim, bool keepdim,
                          std::optional<ScalarType> dtype) {
  return accumulate(Op::kSum, self, dim, keepdim, dtype);
}

Tensor ReductionsOps::prod(const Tensor& self, std::optional<ScalarType> dtype) {
  return accumulate(Op::kProd, self, {}, false, dtype);
}
Tensor ReductionsOps::prod(const Tensor& self, int64_t dim, bool keepdim,
                           std::optional<ScalarType> dtype) {
  return accumulate(Op::kProd, self, dim, keepdim, dtype);
}

Tensor ReductionsOps::cumsum(const Tensor& self, int64_t dim, std::optional<ScalarType> dtype) {
  return running(Op::kCumsum, self, dim, dtype);
}
Tensor ReductionsOps::cumprod(const Tensor& self, int64_t dim, std::optional<ScalarType> dtype) {
  return running(Op::kCumprod, self, dim, dtype);
}

Tensor ReductionsOps::amax(const Tensor& self, OptionalIntArrayRef dim, bool keepdim) {
  return extreme(Op::kAmax, self, dim, keepdim);
}
Tensor ReductionsOps::amin(const Tensor& self, OptionalIntArrayRef dim, bool keepdim) {
  return extreme(Op::kAmin, self, dim, keepdim);
}
Tensor ReductionsOps::max(const Tensor& self) { return overall_extreme(Op::kAmax, self); }
Tensor ReductionsOps::min(const Tensor& self) { return overall_extreme(Op::kAmin, self); }
std::tuple<Tensor, Tensor> ReductionsOps::max(const Tensor& self, int64_t dim, bool keepdim) {
  return extreme_with_position(Op::kAmax, self, dim, keepdim);
}
std::tuple<Tensor, Tensor> ReductionsOps::min(const Tensor& self, int64_t dim, bool keepdim) {
  return extreme_with_position(Op::kAmin, self, dim, keepdim);
}
Tensor ReductionsOps::argmax(const Tensor& self, std::optional<int64_t> dim, bool keepdim) {
  return position_of_number(Op::kAmax, self, dim, keepdim);
}
Tensor ReductionsOps::argmin(const Tensor& self, std::optional<int64_t> dim, bool keepdim) {
  return position_of_number(Op::kAmin, self, dim, keepdim);
}

Tensor ReductionsOps::any(const Tensor& self, OptionalIntArrayRef dim, bool keepdim) {
  return truth(Op::kAmax, self, dim, keepdim);
}
Tensor ReductionsOps::all(const Tensor& self, OptionalIntArrayRef dim, bool keepdim) {
  return truth(Op::kAmin, self, dim, keepdim);
}
Tensor ReductionsOps::count_nonzero(const Tensor& self, OptionalIntArrayRef dim) {
  return sum(self.to(kBool), dim);
}

}  // namespace weft
