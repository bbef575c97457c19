// A tensor's attributes, and the ways to read its elements.
#include "weft/tensor.h"

#include "frontend/ops/arguments.h"
#include "frontend/tensor_impl.h"
#include "ir/check.h"
#include "runtime/pending.h"
#include "weft/eval.h"

namespace weft {
namespace {

int64_t existing_dim(const char* op, const Tensor& tensor, int64_t dim) {
  WEFT_CHECK(tensor.dim() > 0, "{}: a 0-d tensor has no dim {}", op, dim);
  return wrap_dim(op, dim, tensor.dim());
}

int64_t byte_offset(const Tensor& tensor) {
  return tensor.numel() == 0 ? 0 : tensor.storage_offset() * tensor.element_size();
}

std::vector<NodeRef> values_of(TensorList tensors) {
  std::vector<NodeRef> values;
  values.reserve(tensors.size());
  for (const Tensor& tensor : tensors) values.push_back(impl_of(tensor).storage->value());
  return values;
}

}  // namespace

IntArrayRef Tensor::sizes() const { return layout_of(*this).sizes; }
IntArrayRef Tensor::strides() const { return layout_of(*this).strides; }
int64_t Tensor::size(int64_t dim) const { return sizes()[existing_dim("size", *this, dim)]; }
int64_t Tensor::stride(int64_t dim) const { return strides()[existing_dim("stride", *this, dim)]; }
int64_t Tensor::storage_offset() const { return layout_of(*this).offset; }
int64_t Tensor::numel() const { return layout_of(*this).numel(); }
ScalarType Tensor::scalar_type() const { return impl_of(*this).dtype; }
bool Tensor::is_contiguous() const { return layout_of(*this).is_contiguous(); }
bool Tensor::is_evaluated() const { return impl_of(*this).storage->value()->is_evaluated(); }

Device Tensor::device() const {
  impl_of(*this);
  return kCPU;
}

Scalar Tensor::item() const {
  WEFT_CHECK(numel() == 1, "item: a tensor of shape {} is not a single number. Use to_vector().",
             sizes());
  const Literal element = load_element(const_data_ptr(), scalar_type(), 0);
  return visit_dtype(scalar_type(), [&]<typename T>(T) { return Scalar(element.as<T>()); });
}

const void* Tensor::const_data_ptr() const {
  return static_cast<const char*>(impl_of(*this).storage->memory()) + byte_offset(*this);
}

void* Tensor::data_ptr() const {
  return static_cast<char*>(impl_of(*this).storage->share()) + byte_offset(*this);
}

void Tensor::expect_dtype(const char* caller, ScalarType dtype) const {
  WEFT_CHECK(dtype == scalar_type(),
             "{}: asked for {} elements of a {} tensor. Convert it with to().", caller, dtype,
             scalar_type());
}

void Tensor::copy_to(void* destination, ScalarType through, ScalarType dtype) const {
  const ScalarType own = scalar_type();
  const Buffer dense(numel() * element_size());
  copy_elements(own, impl_->storage->memory(), impl_->layout, dense.data(),
                Layout::contiguous(sizes()));
  for (int64_t k = 0, count = numel(); k < count; ++k) {
    const Literal element = convert(load_element(dense.data(), own, k), own, through);
    store_element(destination, dtype, k, convert(element, through, dtype));
  }
}

void eval(TensorList tensors) {
  evaluate(values_of(tensors));
  for (const Tensor& tensor : tensors) impl_of(tensor).storage->memory();
}

std::string dump(TensorList tensors, Stage stage) { return describe(values_of(tensors), stage); }

}  // namespace weft
