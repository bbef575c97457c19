#include <cmath>

#include "frontend/ops/arguments.h"
#include "frontend/ops/compose.h"
#include "frontend/ops/variables.h"
#include "frontend/tensor_impl.h"
#include "ir/check.h"
#include "weft/autograd.h"
#include "weft/factories.h"
#include "weft/functions.h"

namespace weft {
namespace {

// The dims that one call reduces.
class Reduction {
 public:
  Reduction(const char* name, const Tensor& x, IntArrayRef dims, bool keepdim)
      : name_(name), axes_(wrap_dims(name, dims, x.dim())), sizes_(x.sizes()) {
    for (size_t dim = 0; dim < sizes_.size(); ++dim) {
      const bool is_reduced = has_axis(axes_, dim);
      if (is_reduced) length_ *= sizes_[dim];
      if (!is_reduced || keepdim) result_sizes_.push_back(is_reduced ? 1 : sizes_[dim]);
    }
  }

  int64_t length() const { return length_; }

  const Reduction& needs_elements() const {
    WEFT_CHECK(length_ > 0, "{}: has no result over an empty dim of shape {}", name_, sizes_);
    return *this;
  }

  // On bools, adding is `any` and multiplying is `all`.
  Variable over(Op op, Variable x) const {
    if (x.dtype() == kBool && op == Op::kSum) op = Op::kAmax;
    if (x.dtype() == kBool && op == Op::kProd) op = Op::kAmin;
    return reduce(op, std::move(x), axes_);
  }

  Tensor finish(Variable result) const {
    return make_tensor(std::move(result), Layout::contiguous(result_sizes_));
  }

  // Each element's row-major position among those that it is reduced with.
  Variable positions() const {
    Dims own = to_dims(sizes_);
    for (size_t dim = 0; dim < own.size(); ++dim) {
      if (!has_axis(axes_, dim)) own[dim] = 1;
    }
    return expand(iota(own), sizes_);
  }

 private:
  const char* name_;
  Axes axes_;
  IntArrayRef sizes_;
  Dims result_sizes_;
  int64_t length_ = 1;
};

// Integers and bools accumulate as int64.
Tensor accumulate(const char* name, Op op, const Tensor& x, IntArrayRef dims, bool keepdim,
                  std::optional<ScalarType> dtype) {
  const Reduction call(name, x, dims, keepdim);
  const ScalarType type = dtype.value_or(x.is_floating_point() ? x.scalar_type() : kInt64);
  return call.finish(call.over(op, cast(read(x), type)));
}

Tensor extreme(const char* name, Op op, const Tensor& x, IntArrayRef dims, bool keepdim) {
  const Reduction call(name, x, dims, keepdim);
  return call.finish(call.needs_elements().over(op, read(x)));
}

// The first position that holds the extreme; a NaN counts as one.
Tensor position_of_extreme(const char* name, Op op, const Tensor& x, std::optional<int64_t> dim,
                           bool keepdim) {
  const Reduction call(name, x, dim ? IntArrayRef(*dim) : IntArrayRef(), keepdim);
  const Variable values{read(x).value};
  const Variable best = expand(call.needs_elements().over(op, values), x.sizes());
  Variable wins = elementwise(Op::kEq, {values, best});
  if (x.is_floating_point())
    wins = elementwise(Op::kOr, {wins, elementwise(Op::kNe, {values, values})});
  const Variable never = constant(kInt64, x.sizes(), kMaxElements);
  return call.finish(
      call.over(Op::kAmin, elementwise(Op::kWhere, {wins, call.positions(), never})));
}

// The gradient goes to the position that is reported, not to all that tie.
std::tuple<Tensor, Tensor> extreme_with_position(const char* name, Op op, const Tensor& x,
                                                 int64_t dim, bool keepdim) {
  const Tensor positions = position_of_extreme(name, op, x, dim, keepdim);
  if (!x.requires_grad() || x.dim() == 0) return {extreme(name, op, x, dim, keepdim), positions};
  dim = wrap_dim(name, dim, x.dim());
  const Variable index = read(keepdim ? positions : positions.unsqueeze(dim));
  const Variable values = record_op(
      {.op = Op::kGather, .dtype = x.scalar_type(), .sizes = index.sizes(), .axes = axis_bit(dim)},
      {read(x), index});
  return {make_tensor(values, Layout::contiguous(positions.sizes())), positions};
}

// PyTorch keeps uint8 as it is.
Tensor truth(const char* name, Op op, const Tensor& x, IntArrayRef dims, bool keepdim) {
  const Reduction call(name, x, dims, keepdim);
  return call.finish(
      cast(call.over(op, cast(read(x), kBool)), x.scalar_type() == kUInt8 ? kUInt8 : kBool));
}

void require_floats(const char* name, ScalarType dtype) {
  WEFT_CHECK(isFloatingType(dtype), "{}: not defined for {}. Convert the tensor with to(kFloat32).",
             name, dtype);
}

Tensor variance(const char* name, const Tensor& x, IntArrayRef dims, bool unbiased, bool keepdim) {
  require_floats(name, x.scalar_type());
  const int64_t length = Reduction(name, x, dims, keepdim).length();
  return (x - x.mean(dims, true)).square().sum(dims, keepdim) /
         std::max<int64_t>(length - int{unbiased}, 0);
}

Tensor normalise(Op op, const Tensor& x, int64_t dim, std::optional<ScalarType> dtype) {
  const char* name = op_def(op).name.data();
  const ScalarType type = dtype.value_or(x.scalar_type());
  require_floats(name, type);
  const Axes axis = axis_bit(wrap_dim(name, dim, x.dim()));
  const Variable values = cast(read(x.dim() == 0 ? x.unsqueeze(0) : x), type);
  return make_tensor(
      record_op({.op = op, .dtype = type, .sizes = values.sizes(), .axes = axis}, {values}),
      Layout::contiguous(x.sizes()));
}

}  // namespace

Tensor Tensor::sum(IntArrayRef dims, bool keepdim, std::optional<ScalarType> dtype) const {
  return accumulate("sum", Op::kSum, *this, dims, keepdim, dtype);
}

Tensor Tensor::prod(std::optional<ScalarType> dtype) const {
  return accumulate("prod", Op::kProd, *this, {}, false, dtype);
}

Tensor Tensor::prod(int64_t dim, bool keepdim, std::optional<ScalarType> dtype) const {
  return accumulate("prod", Op::kProd, *this, dim, keepdim, dtype);
}

Tensor Tensor::mean(IntArrayRef dims, bool keepdim, std::optional<ScalarType> dtype) const {
  const ScalarType type = dtype.value_or(scalar_type());
  require_floats("mean", type);
  const Reduction call("mean", *this, dims, keepdim);
  const Variable total = call.over(Op::kSum, cast(read(*this), type));
  const Variable count = run_time_scalar(type, total.sizes(), to_literal(call.length(), type));
  return call.finish(elementwise(Op::kDiv, {total, count}));
}

Tensor Tensor::amax(IntArrayRef dims, bool keepdim) const {
  return extreme("amax", Op::kAmax, *this, dims, keepdim);
}
Tensor Tensor::amin(IntArrayRef dims, bool keepdim) const {
  return extreme("amin", Op::kAmin, *this, dims, keepdim);
}
Tensor Tensor::max() const { return extreme("max", Op::kAmax, *this, {}, false); }
Tensor Tensor::min() const { return extreme("min", Op::kAmin, *this, {}, false); }

std::tuple<Tensor, Tensor> Tensor::max(int64_t dim, bool keepdim) const {
  return extreme_with_position("max", Op::kAmax, *this, dim, keepdim);
}

std::tuple<Tensor, Tensor> Tensor::min(int64_t dim, bool keepdim) const {
  return extreme_with_position("min", Op::kAmin, *this, dim, keepdim);
}

Tensor Tensor::argmax(std::optional<int64_t> dim, bool keepdim) const {
  return position_of_extreme("argmax", Op::kAmax, *this, dim, keepdim);
}

Tensor Tensor::argmin(std::optional<int64_t> dim, bool keepdim) const {
  return position_of_extreme("argmin", Op::kAmin, *this, dim, keepdim);
}

Tensor Tensor::any() const { return truth("any", Op::kAmax, *this, {}, false); }
Tensor Tensor::all() const { return truth("all", Op::kAmin, *this, {}, false); }
Tensor Tensor::any(int64_t dim, bool keepdim) const {
  return truth("any", Op::kAmax, *this, dim, keepdim);
}
Tensor Tensor::all(int64_t dim, bool keepdim) const {
  return truth("all", Op::kAmin, *this, dim, keepdim);
}

Tensor Tensor::var(IntArrayRef dims, bool unbiased, bool keepdim) const {
  return as_one_op([&] { return variance("var", *this, dims, unbiased, keepdim); });
}

// Where there is no spread the gradient is 0, not the 0 / 0 that the square root would give.
Tensor Tensor::std(IntArrayRef dims, bool unbiased, bool keepdim) const {
  return as_one_op([&] {
    const Tensor spread = variance("std", *this, dims, unbiased, keepdim);
    return where(spread == 0, 0, spread).sqrt();
  });
}

// The shift keeps `exp` in range and does not change the result, so no gradient goes through it.
Tensor Tensor::logsumexp(IntArrayRef dims, bool keepdim) const {
  const Reduction call("logsumexp", *this, dims, keepdim);
  return as_one_op([&] {
    const Tensor x = to(float_type(scalar_type()));
    const Tensor largest = make_tensor(call.over(Op::kAmax, read(x.detach())));
    const Tensor shift = where(largest.isinf(), 0, largest);
    return call.finish(read((x - shift).exp().sum(dims, true).log() + shift));
  });
}

Tensor Tensor::softmax(int64_t dim, std::optional<ScalarType> dtype) const {
  return normalise(Op::kSoftmax, *this, dim, dtype);
}
Tensor Tensor::log_softmax(int64_t dim, std::optional<ScalarType> dtype) const {
  return normalise(Op::kLogSoftmax, *this, dim, dtype);
}

bool Tensor::equal(const Tensor& other) const {
  return sizes() == other.sizes() && eq(other).all().item<bool>();
}

bool Tensor::allclose(const Tensor& other, double rtol, double atol, bool equal_nan) const {
  WEFT_CHECK(scalar_type() == other.scalar_type(),
             "allclose: cannot compare {} with {}. Convert one with to().", scalar_type(),
             other.scalar_type());
  const NoGradGuard no_grad;
  const Tensor verdict = as_one_op([&] {
    const ScalarType type = float_type(scalar_type());
    const Tensor error = (to(type) - other.to(type)).abs();
    const Tensor close =
        eq(other) | (error.isfinite() & (error <= atol + rtol * other.to(type).abs()));
    return (equal_nan ? close | (isnan() & other.isnan()) : close).all();
  });
  return verdict.item<bool>();
}

}  // namespace weft
