// Tensors made from the caller's data.
#include "frontend/ops/creation/factory.h"
#include "frontend/ops/ops.h"
#include "frontend/ops/run_op.h"
#include "weft/factories.h"

namespace weft {

TensorData::TensorData(std::initializer_list<TensorData> items) : TensorData() {
  if (items.size() == 0) return;
  const TensorData& first = *items.begin();
  type_ = first.type_;
  own_type_ = first.own_type_;
  for (const TensorData& item : items) {
    WEFT_CHECK_AS(ValueError, item.sizes_ == first.sizes_,
                  "tensor: the lists are ragged: one item has shape {} and another {}",
                  IntArrayRef(first.sizes_), IntArrayRef(item.sizes_));
    values_.insert(values_.end(), item.values_.begin(), item.values_.end());
    type_ = promote_types(type_, item.type_);
    if (item.own_type_ != own_type_) own_type_.reset();
  }
  sizes_ = first.sizes_;
  sizes_.insert(sizes_.begin(), static_cast<int64_t>(items.size()));
}

TensorData::TensorData(std::vector<Scalar> values, IntArrayRef sizes)
    : sizes_(sizes.vec()), values_(std::move(values)) {
  check_sizes(sizes);
  WEFT_CHECK(product(sizes) == std::ssize(values_), "tensor: {} values do not fill shape {}",
             values_.size(), sizes);
  if (!values_.empty()) type_ = kBool;
  for (const Scalar& value : values_) type_ = promote_types(type_, value.type());
}

Tensor tensor(const TensorData& data, const TensorOptions& options) {
  return run_op<Tensor>("tensor", {}, [&] {
    const Factory factory(data.sizes_, options, data.own_type_.value_or(natural_type(data.type_)));
    const ScalarType dtype = factory.dtype();
    WEFT_CHECK_AS(TypeError, !isComplexType(data.type_) || isComplexType(dtype),
                  "complex numbers do not fit in {}", dtype);
    BufferRef buffer = BufferRef::make(std::ssize(data.values_) * byte_width(dtype));
    for (int64_t k = 0; k < std::ssize(data.values_); ++k) {
      // A number too large for a float type becomes infinite, as in PyTorch.
      const Scalar& value = data.values_[k];
      store_scalar(buffer->data(), dtype, k, is_inexact(dtype) ? value : check_fits(value, dtype));
    }
    Dims stored = factory.sizes();
    if (isComplexType(dtype)) stored.push_back(2);
    return factory.finish({evaluated_node(stored_type(dtype), stored, std::move(buffer)),
                           {},
                           isComplexType(dtype),
                           isBarebonesUnsignedType(dtype)});
  });
}

Tensor from_blob(void* data, IntArrayRef sizes, IntArrayRef strides,
                 const std::function<void(void*)>& deleter, const TensorOptions& options) {
  return run_op<Tensor>("from_blob", {}, [&] {
    const ScalarType dtype = Factory(sizes, options).dtype();
    Layout layout = checked_layout(sizes, strides);
    WEFT_CHECK(data != nullptr || layout.numel() == 0, "the data pointer is null");
    const size_t alignment = elementSize(real_type(dtype));
    WEFT_CHECK(reinterpret_cast<uintptr_t>(data) % alignment == 0,
               "the address is not a multiple of {}, as {} needs. Pass a copy.", alignment, dtype);
    return make_shared_tensor(BufferRef::make(data, deleter, usable_device(options.device())),
                              std::move(layout), dtype)
        .requires_grad_(options.requires_grad());
  });
}

Tensor from_blob(void* data, IntArrayRef sizes, const std::function<void(void*)>& deleter,
                 const TensorOptions& options) {
  return run_op<Tensor>("from_blob", {}, [&] {
    check_sizes(sizes);
    return from_blob(data, sizes, Layout::contiguous(sizes).strides, deleter, options);
  });
}

Tensor from_blob(void* data, IntArrayRef sizes, IntArrayRef strides, const TensorOptions& options) {
  return from_blob(data, sizes, strides, nullptr, options);
}

Tensor from_blob(void* data, IntArrayRef sizes, const TensorOptions& options) {
  return from_blob(data, sizes, std::function<void(void*)>(), options);
}

}  // namespace weft
