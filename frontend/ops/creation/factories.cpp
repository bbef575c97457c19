// Tensors made from a rule.
#include <cmath>

#include "frontend/ops/creation/factory.h"
#include "frontend/ops/creation/generated/definitions.h"
#include "weft/generated/shape.h"

namespace weft {
namespace {

Tensor filled(const Factory& factory, double value) {
  return factory.finish(constant(factory.dtype(), factory.sizes(), value));
}

Tensor filled_at_run_time(const Factory& factory, const Scalar& value) {
  return factory.finish(
      run_time_scalar(factory.dtype(), factory.sizes(), check_fits(value, factory.dtype())));
}

Variable advance(const Scalar& start, const Variable& steps, const Scalar& step) {
  return steps.scalar(start) + steps * steps.scalar(step);
}

// How many steps fit between the ends.
double count_steps(const Scalar& start, const Scalar& end, const Scalar& step) {
  const double ratio = (end.toDouble() - start.toDouble()) / step.toDouble();
  WEFT_CHECK(step.toDouble() != 0 && std::isfinite(ratio) && ratio >= 0,
             "steps of {} do not lead from {} to {}", step, start, end);
  WEFT_CHECK(ratio <= kMaxElements, "{} elements are too many; the limit is 2^56", ratio);
  return ratio;
}

// In an integer dtype, PyTorch drops the fractions of the start and the step.
Tensor progression(const Factory& factory, const Scalar& start, const Scalar& step) {
  WEFT_CHECK(factory.dtype() != kBool && !isComplexType(factory.dtype()), "not defined for {}",
             factory.dtype());
  return factory.finish(advance(
      start, iota(factory.sizes()).cast(isFloatingType(factory.dtype()) ? kFloat64 : kInt64),
      step));
}

// Each half counts from its own end, so that both ends are exact. For an integer dtype, PyTorch
// first drops their fractions.
Variable evenly_spaced(const Scalar& start, const Scalar& end, const Factory& factory) {
  const ScalarType dtype = factory.dtype();
  WEFT_CHECK(dtype != kBool && (isComplexType(dtype) || (!start.isComplex() && !end.isComplex())),
             "cannot space {} values from {} to {}", dtype, start, end);
  const auto as_element = [&](const Scalar& x) {
    return is_inexact(dtype)
               ? x.toComplexDouble()
               : convert(to_literal(check_fits(x, dtype), dtype), dtype, kFloat64).as<double>();
  };
  const int64_t steps = factory.sizes()[0];
  const Variable count = iota(steps).cast(kFloat64);
  const auto spaced = [&](double first, double last) {
    const double step = steps > 1 ? (last - first) / static_cast<double>(steps - 1) : 0;
    return choose(count < count.scalar(std::max<int64_t>(steps / 2, 1)),
                  advance(first, count, step),
                  advance(last, count - count.scalar(steps - 1), step));
  };
  const Variable real = spaced(as_element(start).real(), as_element(end).real());
  return isComplexType(dtype)
             ? make_complex(real, spaced(as_element(start).imag(), as_element(end).imag()))
             : real;
}

}  // namespace

Factory::Factory(IntArrayRef sizes, const TensorOptions& options, ScalarType default_dtype,
                 std::optional<MemoryFormat> format)
    : dtype_(dtype_def(options.dtype_opt().value_or(default_dtype)).dtype),
      requires_grad_(options.requires_grad()),
      pins_(options.pinned_memory()),
      place_(usable_device(options.device_opt().value_or(RecordOn::device()))) {
  check_sizes(sizes);
  WEFT_CHECK(!isQIntType(dtype_), "cannot make a tensor of {}. Use quantize_per_tensor().", dtype_);
  WEFT_CHECK_AS(TypeError, options.layout() == kStrided,
                "it makes only strided tensors. Use sparse_coo_tensor() or to_sparse().");
  WEFT_CHECK(!requires_grad_ || is_inexact(dtype_), "a tensor of {} cannot require grad", dtype_);
  layout_ = Layout::contiguous(sizes);
  if (format) layout_ = copy_layout(layout_, format);
}

Factory::Factory(const Tensor& model, const TensorOptions& options,
                 std::optional<MemoryFormat> format)
    : Factory(model.sizes(), options, model.scalar_type()) {
  layout_ = copy_layout(layout_of(model), format);
}

Tensor Factory::finish(const Variable& elements) const {
  Tensor result = make_tensor(elements.moved_to(RecordOn::device()).cast(dtype_), layout_);
  if (pins_) result = result.pin_memory();
  if (requires_grad_) result.requires_grad_();
  return result;
}

Tensor CreationOps::zeros(IntArrayRef size, const TensorOptions& options) {
  return filled({size, options}, 0);
}
Tensor CreationOps::ones(IntArrayRef size, const TensorOptions& options) {
  return filled({size, options}, 1);
}

// Zeros cost nothing until they are read, so `empty` has no reason to leave memory undefined.
Tensor CreationOps::empty(IntArrayRef size, const TensorOptions& options,
                          std::optional<MemoryFormat> memory_format) {
  return filled({size, options, get_default_dtype(), memory_format}, 0);
}

Tensor CreationOps::empty_strided(IntArrayRef size, IntArrayRef stride,
                                  const TensorOptions& options) {
  const Layout layout = checked_layout(size, stride);
  return make_alias(zeros(layout.end(), options), layout, options.dtype())
      .requires_grad_(options.requires_grad());
}

Tensor CreationOps::full(IntArrayRef size, const Scalar& fill_value, const TensorOptions& options) {
  return filled_at_run_time({size, options, natural_type(fill_value.type())}, fill_value);
}

Tensor CreationOps::empty_like(const Tensor& self, const TensorOptions& options,
                               std::optional<MemoryFormat> memory_format) {
  return zeros_like(self, options, memory_format);
}
Tensor CreationOps::zeros_like(const Tensor& self, const TensorOptions& options,
                               std::optional<MemoryFormat> memory_format) {
  return filled({self, options, memory_format}, 0);
}
Tensor CreationOps::ones_like(const Tensor& self, const TensorOptions& options,
                              std::optional<MemoryFormat> memory_format) {
  return filled({self, options, memory_format}, 1);
}
Tensor CreationOps::full_like(const Tensor& self, const Scalar& fill_value,
                              const TensorOptions& options,
                              std::optional<MemoryFormat> memory_format) {
  return filled_at_run_time({self, options, memory_format}, fill_value);
}

Tensor CreationOps::new_empty(const Tensor& self, IntArrayRef size, const TensorOptions& options) {
  return new_zeros(self, size, options);
}
Tensor CreationOps::new_zeros(const Tensor& self, IntArrayRef size, const TensorOptions& options) {
  return filled({size, options, self.scalar_type()}, 0);
}
Tensor CreationOps::new_ones(const Tensor& self, IntArrayRef size, const TensorOptions& options) {
  return filled({size, options, self.scalar_type()}, 1);
}
Tensor CreationOps::new_full(const Tensor& self, IntArrayRef size, const Scalar& fill_value,
                             const TensorOptions& options) {
  return filled_at_run_time({size, options, self.scalar_type()}, fill_value);
}

Tensor CreationOps::arange(const Scalar& end, const TensorOptions& options) {
  return arange(0, end, 1, options);
}
Tensor CreationOps::arange(const Scalar& start, const Scalar& end, const TensorOptions& options) {
  return arange(start, end, 1, options);
}

Tensor CreationOps::arange(const Scalar& start, const Scalar& end, const Scalar& step,
                           const TensorOptions& options) {
  const bool is_whole = !is_inexact(result_type({start, end, step}));
  auto length = static_cast<int64_t>(std::ceil(count_steps(start, end, step)));
  if (is_whole) {
    const __int128 span = __int128{end.toLong()} - start.toLong();
    length = static_cast<int64_t>(span / step.toLong() + int{span % step.toLong() != 0});
  }
  return progression({length, options, is_whole ? kInt64 : get_default_dtype()}, start, step);
}

Tensor CreationOps::range(const Scalar& start, const Scalar& end, const TensorOptions& options) {
  return range(start, end, 1, options);
}

Tensor CreationOps::range(const Scalar& start, const Scalar& end, const Scalar& step,
                          const TensorOptions& options) {
  return progression({static_cast<int64_t>(count_steps(start, end, step)) + 1, options}, start,
                     step);
}

Tensor CreationOps::linspace(const Scalar& start, const Scalar& end, int64_t steps,
                             const TensorOptions& options) {
  const Factory factory(steps, options, float_type(result_type({start, end})));
  return factory.finish(evenly_spaced(start, end, factory));
}

Tensor CreationOps::logspace(const Scalar& start, const Scalar& end, int64_t steps, double base,
                             const TensorOptions& options) {
  const Factory factory(steps, options, float_type(result_type({start, end})));
  const Variable exponents = evenly_spaced(start, end, factory);
  return factory.finish(exponents.scalar(base).map(Op::kPow, exponents));
}

Tensor CreationOps::eye(int64_t n, const TensorOptions& options) { return eye(n, n, options); }

Tensor CreationOps::eye(int64_t n, int64_t m, const TensorOptions& options) {
  const Factory factory({n, m}, options);
  return factory.finish(coordinate({n, m}, 0) == coordinate({n, m}, 1));
}

}  // namespace weft
