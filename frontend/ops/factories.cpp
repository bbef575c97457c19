#include "weft/factories.h"

#include <cmath>

#include "frontend/ops/arguments.h"
#include "frontend/ops/broadcast.h"
#include "frontend/ops/factory.h"
#include "frontend/ops/variables.h"
#include "frontend/tensor_impl.h"
#include "ir/check.h"

namespace weft {
namespace {

Tensor filled(const Factory& factory, double value) {
  return factory.finish(constant(factory.dtype(), factory.sizes(), value));
}

Tensor filled_at_run_time(const Factory& factory, const Scalar& value) {
  return factory.finish(run_time_scalar(factory.dtype(), factory.sizes(),
                                        checked_literal(factory.op(), value, factory.dtype())));
}

Variable number_like(const Variable& model, const Scalar& value) {
  return run_time_scalar(model.dtype(), model.sizes(), to_literal(value, model.dtype()));
}

// start + steps * step
Variable advance(const Scalar& start, const Variable& steps, const Scalar& step) {
  return elementwise(Op::kAdd, {number_like(steps, start),
                                elementwise(Op::kMul, {steps, number_like(steps, step)})});
}

int64_t range_length(const Scalar& start, const Scalar& end, const Scalar& step, bool is_whole) {
  const double ratio = (end.toDouble() - start.toDouble()) / step.toDouble();
  WEFT_CHECK(step.toDouble() != 0 && std::isfinite(ratio) && ratio >= 0,
             "arange: steps of {} do not lead from {} to {}", step.toDouble(), start.toDouble(),
             end.toDouble());
  WEFT_CHECK(ratio <= kMaxElements, "arange: {} elements are too many; the limit is 2^56", ratio);
  if (!is_whole) return static_cast<int64_t>(std::ceil(ratio));
  const __int128 span = __int128{end.toLong()} - start.toLong();
  return static_cast<int64_t>(span / step.toLong() + int{span % step.toLong() != 0});
}

// Each dim must step past all that the narrower ones reach, or be a plain repeat.
void check_strides(const Layout& layout) {
  int64_t reach = 0;
  const Dims order = layout.memory_order();
  for (auto dim = order.rbegin(); dim != order.rend() && layout.numel() > 0; ++dim) {
    const int64_t stride = layout.strides[*dim];
    const int64_t last = layout.sizes[*dim] - 1;
    WEFT_CHECK(stride >= 0 && stride <= (kMaxElements - reach) / std::max<int64_t>(last, 1),
               "from_blob: strides {} are negative or too large", IntArrayRef(layout.strides));
    WEFT_CHECK(last == 0 || stride == 0 || stride > reach,
               "from_blob: with strides {}, the dims of shape {} overlap or interleave",
               IntArrayRef(layout.strides), IntArrayRef(layout.sizes));
    reach += last * stride;
  }
}

}  // namespace

Factory::Factory(const char* op, IntArrayRef sizes, const TensorOptions& options,
                 ScalarType default_dtype)
    : op_(op),
      dtype_(dtype_def(options.dtype_opt().value_or(default_dtype)).dtype),
      requires_grad_(options.requires_grad()) {
  check_sizes(op, sizes);
  WEFT_CHECK(!requires_grad_ || isFloatingType(dtype_), "{}: a tensor of {} cannot require grad",
             op, dtype_);
  layout_ = Layout::contiguous(sizes);
}

Factory::Factory(const char* op, const Tensor& model, const TensorOptions& options)
    : Factory(op, model.sizes(), options, model.scalar_type()) {
  layout_ = preserved_layout(layout_of(model));
}

Tensor Factory::finish(Variable elements) const {
  return make_tensor(cast(std::move(elements), dtype_), layout_).requires_grad_(requires_grad_);
}

TensorData::TensorData(std::initializer_list<TensorData> items) : TensorData() {
  if (items.size() == 0) return;
  const TensorData& first = *items.begin();
  type_ = first.type_;
  for (const TensorData& item : items) {
    WEFT_CHECK(item.sizes_ == first.sizes_,
               "tensor: the lists are ragged: one item has shape {} and another {}",
               IntArrayRef(first.sizes_), IntArrayRef(item.sizes_));
    values_.insert(values_.end(), item.values_.begin(), item.values_.end());
    type_ = promote(type_, item.type_);
  }
  sizes_ = first.sizes_;
  sizes_.insert(sizes_.begin(), static_cast<int64_t>(items.size()));
}

Tensor tensor(const TensorData& data, const TensorOptions& options) {
  const Factory factory("tensor", data.sizes_, options,
                        data.type_ == kFloat64 ? kFloat32 : data.type_);
  const ScalarType dtype = factory.dtype();
  BufferRef buffer = BufferRef::make(std::ssize(data.values_) * byte_width(dtype));
  for (int64_t k = 0; k < std::ssize(data.values_); ++k) {
    // A double too large for float32 becomes infinite, as in PyTorch.
    const Scalar& value = data.values_[k];
    store_element(
        buffer->data(), dtype, k,
        isFloatingType(dtype) ? to_literal(value, dtype) : checked_literal("tensor", value, dtype));
  }
  return factory.finish({evaluated_node(dtype, factory.sizes(), std::move(buffer))});
}

Tensor from_blob(void* data, IntArrayRef sizes, IntArrayRef strides,
                 const std::function<void(void*)>& deleter, const TensorOptions& options) {
  const ScalarType dtype = Factory("from_blob", sizes, options).dtype();
  WEFT_CHECK(sizes.size() == strides.size(), "from_blob: strides {} do not match shape {}", strides,
             sizes);
  Layout layout{to_dims(sizes), to_dims(strides)};
  check_strides(layout);
  WEFT_CHECK(data != nullptr || layout.numel() == 0, "from_blob: the data pointer is null");
  WEFT_CHECK(reinterpret_cast<uintptr_t>(data) % elementSize(dtype) == 0,
             "from_blob: the address is not a multiple of {}, the size of a {}", elementSize(dtype),
             dtype);
  NodeRef value = evaluated_node(dtype, {layout.end()}, BufferRef::make(data, deleter));
  return detail::TensorAccess::make(Ref<Storage>::make(std::move(value), true), std::move(layout))
      .requires_grad_(options.requires_grad());
}

Tensor from_blob(void* data, IntArrayRef sizes, const std::function<void(void*)>& deleter,
                 const TensorOptions& options) {
  check_sizes("from_blob", sizes);
  return from_blob(data, sizes, Layout::contiguous(sizes).strides, deleter, options);
}

Tensor from_blob(void* data, IntArrayRef sizes, IntArrayRef strides, const TensorOptions& options) {
  return from_blob(data, sizes, strides, nullptr, options);
}

Tensor from_blob(void* data, IntArrayRef sizes, const TensorOptions& options) {
  return from_blob(data, sizes, std::function<void(void*)>(), options);
}

// Zeros cost nothing until they are read, so `empty` has no reason to leave memory undefined.
Tensor empty(IntArrayRef sizes, const TensorOptions& options) {
  return filled({"empty", sizes, options}, 0);
}
Tensor zeros(IntArrayRef sizes, const TensorOptions& options) {
  return filled({"zeros", sizes, options}, 0);
}
Tensor ones(IntArrayRef sizes, const TensorOptions& options) {
  return filled({"ones", sizes, options}, 1);
}
Tensor empty_like(const Tensor& self, const TensorOptions& options) {
  return filled({"empty_like", self, options}, 0);
}
Tensor zeros_like(const Tensor& self, const TensorOptions& options) {
  return filled({"zeros_like", self, options}, 0);
}
Tensor ones_like(const Tensor& self, const TensorOptions& options) {
  return filled({"ones_like", self, options}, 1);
}

Tensor full(IntArrayRef sizes, const Scalar& value, const TensorOptions& options) {
  return filled_at_run_time({"full", sizes, options, result_type({value})}, value);
}

Tensor full_like(const Tensor& self, const Scalar& value, const TensorOptions& options) {
  return filled_at_run_time({"full_like", self, options}, value);
}

Tensor arange(const Scalar& end, const TensorOptions& options) {
  return arange(0, end, 1, options);
}

Tensor arange(const Scalar& start, const Scalar& end, const TensorOptions& options) {
  return arange(start, end, 1, options);
}

Tensor arange(const Scalar& start, const Scalar& end, const Scalar& step,
              const TensorOptions& options) {
  const bool is_whole = !isFloatingType(result_type({start, end, step}));
  const Factory factory("arange", range_length(start, end, step, is_whole), options,
                        is_whole ? kInt64 : kFloat32);
  WEFT_CHECK(factory.dtype() != kBool, "arange: not defined for bool");
  return factory.finish(
      advance(start, cast(iota(factory.sizes()), is_whole ? kInt64 : kFloat64), step));
}

// Each half counts from its own end, so that both ends are exact.
Tensor linspace(const Scalar& start, const Scalar& end, int64_t steps,
                const TensorOptions& options) {
  const Factory factory("linspace", steps, options);
  const double step =
      steps > 1 ? (end.toDouble() - start.toDouble()) / static_cast<double>(steps - 1) : 0;
  const Variable from_start = cast(iota(steps), kFloat64);
  const Variable from_end = elementwise(Op::kSub, {from_start, number_like(from_start, steps - 1)});
  const Variable in_first_half =
      elementwise(Op::kLt, {from_start, number_like(from_start, std::max<int64_t>(steps / 2, 1))});
  return factory.finish(elementwise(
      Op::kWhere, {in_first_half, advance(start, from_start, step), advance(end, from_end, step)}));
}

Tensor eye(int64_t rows, const TensorOptions& options) { return eye(rows, rows, options); }

Tensor eye(int64_t rows, int64_t columns, const TensorOptions& options) {
  const Factory factory("eye", {rows, columns}, options);
  return factory.finish(elementwise(
      Op::kEq, {expand(iota({rows, 1}), factory.sizes()), expand(iota(columns), factory.sizes())}));
}

}  // namespace weft
