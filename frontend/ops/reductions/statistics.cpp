// Reductions that only floats have: means, spreads, norms and softmax.
#include <cfloat>
#include <cmath>

#include "frontend/ops/reductions/generated/definitions.h"
#include "frontend/ops/reductions/moments.h"
#include "frontend/tensor/own_rule.h"
#include "weft/functions.h"

namespace weft {
namespace {

Variable read_widened(const Tensor& x, ScalarType dtype) {
  require_inexact(dtype);
  return read(x).cast(dtype).cast(widened(dtype));
}

Variable squared_magnitude(const Variable& x) {
  return x.is_complex ? squared_magnitude(x.real()) + squared_magnitude(x.imag()) : x * x;
}

// The gradient of a length, or of a multiple of one: `grad * (x / length)`. At the origin it is 0.
Variable along_direction(const Variable& x, const Variable& length, const Variable& grad) {
  const Variable is_zero = length == 0;
  const Variable divisor = choose(is_zero, length.constant(1), length).expand(x.sizes());
  return x / divisor * choose(is_zero, grad.constant(0), grad).expand(x.sizes());
}

enum class Spread : uint8_t { kVariance, kDeviation };

// Of reals.
Variable spread_of(Spread kind, const ReducedDims& call, const Variable& x, double freedom) {
  const auto [unit, scaled] = scaled_moments_of(call, x);
  const Variable variance = scaled.squares / unit.scalar(freedom);
  Variable value =
      kind == Spread::kDeviation ? variance.map(Op::kSqrt) * unit : variance * unit * unit;
  if (!x.history) return value;
  // The deviations sum to 0, so nothing passes through the mean until the second derivative.
  const Variable mean = (scaled.mean * unit).with_gradient_of(call.mean(x));
  return with_rule(value, {x, mean}, Saves::kOperandsAndResult, [=](const RuleInputs& in) {
    if (in.position == 1) return Variable{};
    const IntArrayRef sizes = in.operands[0].sizes();
    const Variable deviations = in.operands[0] - in.operands[1].expand(sizes);
    const Variable weight = in.grad / in.grad.scalar(freedom);
    return kind == Spread::kDeviation ? along_direction(deviations, in.result, weight)
                                      : weight.expand(sizes) * deviations * 2;
  });
}

Tensor spread(Spread kind, const Tensor& self, OptionalIntArrayRef dim,
              const std::optional<Scalar>& correction, bool keepdim) {
  const ReducedDims call(self, dim, keepdim);
  const Variable x = read_widened(self, self.scalar_type());
  const double freedom =
      std::max(static_cast<double>(call.length()) - correction.value_or(1).toDouble(), 0.0);
  Variable result = spread_of(kind, call, x.real(), freedom);
  if (x.is_complex) {
    result = result.map(kind == Spread::kDeviation ? Op::kHypot : Op::kAdd,
                        spread_of(kind, call, x.imag(), freedom));
  }
  return call.finish(result, real_type(self.scalar_type()));
}

Variable length_rule(const RuleInputs& in) {
  const Variable& x = in.operands[0];
  const Variable of_real = along_direction(x.real(), in.result, in.grad);
  return x.is_complex ? make_complex(of_real, along_direction(x.imag(), in.result, in.grad))
                      : of_real;
}

// Of magnitudes. The slope is a power of a ratio, and 0 where either side of that is 0.
Variable power_norm(const ReducedDims& call, const Variable& sizes, double p) {
  const auto power = [](const Variable& x, double exponent) {
    return x.map(Op::kPow, x.scalar(exponent));
  };
  const Variable value = power(call.over(Op::kSum, power(sizes.detached(), p)), 1 / p);
  return with_rule(value, {sizes}, Saves::kOperandsAndResult, [=](const RuleInputs& in) {
    const Variable& size = in.operands[0];
    const Variable norm = in.result.expand(size.sizes());
    const Variable is_flat = (size == 0) | (norm == 0);
    const Variable one = size.constant(1);
    const Variable slope = power(choose(is_flat, one, size) / choose(is_flat, one, norm), p - 1);
    return choose(is_flat, size.constant(0), in.grad.expand(size.sizes()) * slope);
  });
}

// Of magnitudes. A NaN is the result, so it takes the gradient from the others.
Variable extreme_norm(const ReducedDims& call, const Variable& sizes, double p) {
  const Op op = p > 0 ? Op::kAmax : Op::kAmin;
  Variable value = call.over(op, sizes.detached());
  if (!sizes.history) return value;
  return value.with_gradient_of(call.over(op, choose(is_nan(sizes), sizes.constant(p), sizes)));
}

Variable vector_norm(const ReducedDims& call, const Variable& x, double p) {
  // One element needs no powers, which could leave the range.
  if (call.length() == 1 && p != 0) return x.map(Op::kAbs);
  if (p == 2) {
    return with_rule(call.over(Op::kSum, squared_magnitude(x.detached())).map(Op::kSqrt), {x},
                     Saves::kOperandsAndResult, length_rule);
  }
  const Variable size = x.map(Op::kAbs);
  if (p < 0 || std::isinf(p)) call.needs_elements();
  if (std::isinf(p)) return extreme_norm(call, size, p);
  if (p == 0) return call.over(Op::kSum, (size != 0).cast(size.dtype()).flat_in(size));
  if (p == 1) return call.over(Op::kSum, size);
  return power_norm(call, size, p);
}

Tensor normalise(Op op, const Tensor& x, int64_t dim, std::optional<ScalarType> dtype) {
  const ScalarType type = dtype.value_or(x.scalar_type());
  const Axes axis = axis_bit(wrap_dim(dim, x.dim()));
  if (x.numel() == 0) return make_tensor(read(x).cast(type));
  WEFT_CHECK(isFloatingType(type), "not defined for {}. Convert the tensor to floats.", type);
  const Variable values = read(at_least_1d(x)).cast(type);
  return make_tensor(record_op({op, type, to_dims(values.sizes()), axis}, {&values}),
                     Layout::contiguous(x.sizes()));
}

}  // namespace

Tensor ReductionsOps::mean(const Tensor& self, std::optional<ScalarType> dtype) {
  return mean(self, {}, false, dtype);
}

Tensor ReductionsOps::mean(const Tensor& self, OptionalIntArrayRef dim, bool keepdim,
                           std::optional<ScalarType> dtype) {
  const ScalarType type = dtype.value_or(self.scalar_type());
  const ReducedDims call(self, dim, keepdim);
  return call.finish(call.mean(read_widened(self, type)), type);
}

Tensor ReductionsOps::var(const Tensor& self, OptionalIntArrayRef dim, bool unbiased,
                          bool keepdim) {
  return var(self, dim, Scalar(int{unbiased}), keepdim);
}
Tensor ReductionsOps::std(const Tensor& self, OptionalIntArrayRef dim, bool unbiased,
                          bool keepdim) {
  return std(self, dim, Scalar(int{unbiased}), keepdim);
}

Tensor ReductionsOps::var(const Tensor& self, OptionalIntArrayRef dim,
                          const std::optional<Scalar>& correction, bool keepdim) {
  return spread(Spread::kVariance, self, dim, correction, keepdim);
}

Tensor ReductionsOps::std(const Tensor& self, OptionalIntArrayRef dim,
                          const std::optional<Scalar>& correction, bool keepdim) {
  return spread(Spread::kDeviation, self, dim, correction, keepdim);
}

Tensor ReductionsOps::norm(const Tensor& self, const std::optional<Scalar>& p,
                           OptionalIntArrayRef dim, bool keepdim, std::optional<ScalarType> dtype) {
  require_inexact(self.scalar_type());
  const ScalarType type = dtype.value_or(self.scalar_type());
  const ReducedDims call(self, dim, keepdim);
  return call.finish(vector_norm(call, read_widened(self, type), p.value_or(2).toDouble()),
                     real_type(type));
}

Tensor ReductionsOps::norm(const Tensor& self, std::string_view p, OptionalIntArrayRef dim,
                           bool keepdim, std::optional<ScalarType> dtype) {
  if (p == "nuc")
    return linalg_matrix_norm(self, p, dim ? *dim : IntArrayRef({0, 1}), keepdim, dtype);
  WEFT_CHECK(p == "fro", R"(p is "{}"; it must be a number, "fro" or "nuc")", p);
  return norm(self, Scalar(2), dim, keepdim, dtype);
}

// The shift keeps `exp` in range and does not change the result, so no gradient goes through it.
Tensor ReductionsOps::logsumexp(const Tensor& self, IntArrayRef dim, bool keepdim) {
  const ScalarType type = float_type(self.scalar_type());
  const ReducedDims call(self, dim, keepdim);
  const Variable x = read_widened(self, type);
  const Variable largest = call.over(Op::kAmax, x.detached().real());
  const double bound = largest.dtype() == kFloat64 ? DBL_MAX : FLT_MAX;
  const Variable shift = largest.map(Op::kMaximum, largest.constant(-bound))
                             .map(Op::kMinimum, largest.constant(bound))
                             .cast(x.dtype());
  return call.finish(
      call.over(Op::kSum, (x - shift.expand(x.sizes())).map(Op::kExp)).map(Op::kLog) + shift, type);
}

Tensor ReductionsOps::softmax(const Tensor& self, int64_t dim, std::optional<ScalarType> dtype) {
  return normalise(Op::kSoftmax, self, dim, dtype);
}
Tensor ReductionsOps::log_softmax(const Tensor& self, int64_t dim,
                                  std::optional<ScalarType> dtype) {
  return normalise(Op::kLogSoftmax, self, dim, dtype);
}

}  // namespace weft
