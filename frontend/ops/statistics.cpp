// Reductions that only floats have: means, spreads, norms and softmax.
#include <cmath>

#include "frontend/ops/ops.h"
#include "frontend/ops/reduction.h"

namespace weft {
namespace {

Variable read_widened(const Tensor& x, ScalarType dtype) {
  require_inexact(dtype);
  return read(x).cast(dtype).cast(widened(dtype));
}

Variable squared_magnitude(const Variable& x) {
  return x.is_complex ? squared_magnitude(x.real()) + squared_magnitude(x.imag()) : x * x;
}

// x to a power below 1. At 0 the gradient is 0, not the 0 / 0 that the power would give.
Variable guarded_root(const Variable& x, absl::FunctionRef<Variable(const Variable&)> root) {
  if (!x.history) return root(x);
  return choose(x == 0, root(x.detached()), root(choose(x == 0, x.constant(1), x)));
}

Variable guarded_sqrt(const Variable& x) {
  return guarded_root(x, [](const Variable& value) { return value.map(Op::kSqrt); });
}

Variable guarded_power(const Variable& x, double exponent) {
  return guarded_root(
      x, [&](const Variable& value) { return value.map(Op::kPow, value.scalar(exponent)); });
}

Variable variance(const ReducedDims& call, const Tensor& x,
                  const std::optional<Scalar>& correction) {
  const Variable values = read_widened(x, x.scalar_type());
  const Variable total =
      call.over(Op::kSum, squared_magnitude(values - call.mean(values).expand(x.sizes())));
  return total / total.scalar(std::max(
                     static_cast<double>(call.length()) - correction.value_or(1).toDouble(), 0.0));
}

Variable vector_norm(const ReducedDims& call, const Variable& x, double p) {
  if (p == 2) return guarded_sqrt(call.over(Op::kSum, squared_magnitude(x)));
  const Variable size = x.map(Op::kAbs);
  if (p < 0 || std::isinf(p)) call.needs_elements();
  if (std::isinf(p)) return call.over(p > 0 ? Op::kAmax : Op::kAmin, size);
  if (p == 0) return call.over(Op::kSum, (size != 0).cast(size.dtype()).flat_in(size));
  if (p == 1) return call.over(Op::kSum, size);
  return guarded_power(call.over(Op::kSum, guarded_power(size, p)), 1 / p);
}

Tensor normalise(Op op, const Tensor& x, int64_t dim, std::optional<ScalarType> dtype) {
  const ScalarType type = dtype.value_or(x.scalar_type());
  const Axes axis = axis_bit(wrap_dim(dim, x.dim()));
  if (x.numel() == 0) return make_tensor(read(x).cast(type));
  WEFT_CHECK(isFloatingType(type), "not defined for {}. Convert the tensor to floats.", type);
  const Variable values = read(at_least_1d(x)).cast(type);
  return make_tensor(
      record_op({.op = op, .dtype = type, .sizes = to_dims(values.sizes()), .axes = axis},
                {&values}),
      Layout::contiguous(x.sizes()));
}

}  // namespace

Tensor Ops::mean(const Tensor& self, std::optional<ScalarType> dtype) {
  return mean(self, {}, false, dtype);
}

Tensor Ops::mean(const Tensor& self, OptionalIntArrayRef dim, bool keepdim,
                 std::optional<ScalarType> dtype) {
  const ScalarType type = dtype.value_or(self.scalar_type());
  const ReducedDims call(self, dim, keepdim);
  return call.finish(call.mean(read_widened(self, type)), type);
}

Tensor Ops::var(const Tensor& self, OptionalIntArrayRef dim, bool unbiased, bool keepdim) {
  return var(self, dim, Scalar(int{unbiased}), keepdim);
}
Tensor Ops::std(const Tensor& self, OptionalIntArrayRef dim, bool unbiased, bool keepdim) {
  return std(self, dim, Scalar(int{unbiased}), keepdim);
}

Tensor Ops::var(const Tensor& self, OptionalIntArrayRef dim,
                const std::optional<Scalar>& correction, bool keepdim) {
  const ReducedDims call(self, dim, keepdim);
  return call.finish(variance(call, self, correction), real_type(self.scalar_type()));
}

Tensor Ops::std(const Tensor& self, OptionalIntArrayRef dim,
                const std::optional<Scalar>& correction, bool keepdim) {
  const ReducedDims call(self, dim, keepdim);
  return call.finish(guarded_sqrt(variance(call, self, correction)), real_type(self.scalar_type()));
}

Tensor Ops::norm(const Tensor& self, const std::optional<Scalar>& p, OptionalIntArrayRef dim,
                 bool keepdim, std::optional<ScalarType> dtype) {
  require_inexact(self.scalar_type());
  const ScalarType type = dtype.value_or(self.scalar_type());
  const ReducedDims call(self, dim, keepdim);
  return call.finish(vector_norm(call, read_widened(self, type), p.value_or(2).toDouble()),
                     real_type(type));
}

Tensor Ops::norm(const Tensor& self, std::string_view p, OptionalIntArrayRef dim, bool keepdim,
                 std::optional<ScalarType> dtype) {
  WEFT_CHECK(p == "fro", R"(p is "{}"; it must be a number or "fro")", p);
  return norm(self, Scalar(2), dim, keepdim, dtype);
}

// The shift keeps `exp` in range and does not change the result, so no gradient goes through it.
Tensor Ops::logsumexp(const Tensor& self, IntArrayRef dim, bool keepdim) {
  const ScalarType type = float_type(self.scalar_type());
  const ReducedDims call(self, dim, keepdim);
  const Variable x = read_widened(self, type);
  const Variable largest = call.over(Op::kAmax, x.detached().real());
  const Variable shift =
      choose(largest.map(Op::kAbs) == INFINITY, largest.constant(0), largest).cast(x.dtype());
  return call.finish(
      call.over(Op::kSum, (x - shift.expand(x.sizes())).map(Op::kExp)).map(Op::kLog) + shift, type);
}

Tensor Ops::softmax(const Tensor& self, int64_t dim, std::optional<ScalarType> dtype) {
  return normalise(Op::kSoftmax, self, dim, dtype);
}
Tensor Ops::log_softmax(const Tensor& self, int64_t dim, std::optional<ScalarType> dtype) {
  return normalise(Op::kLogSoftmax, self, dim, dtype);
}

}  // namespace weft
