#include "frontend/python/sequences.h"

#include "frontend/ops/arguments.h"
#include "frontend/python/arguments.h"
#include "frontend/python/arrays.h"
#include "frontend/tensor/tensor_impl.h"

namespace weft::python {
namespace {

// A tensor, or a NumPy array or number, which is copied if no tensor could share its memory.
std::optional<Tensor> as_array(nb::handle data) {
  if (const Tensor* tensor = tensor_in(data)) return tensor->detach();
  if (is_list(data) || PyLong_CheckExact(data.ptr()) || PyFloat_CheckExact(data.ptr()) ||
      (!is_numpy(data, "ndarray") && !is_numpy(data, "generic"))) {
    return std::nullopt;
  }
  const nb::object native = data.attr("dtype").attr("newbyteorder")("=");
  nb::object array = nb::module_::import_("numpy").attr("require")(data, native, "A");
  const auto width = nb::cast<int64_t>(array.attr("itemsize"));
  for (const int64_t stride : to_integers(array.attr("strides"))) {
    if (stride < 0 || stride % std::max<int64_t>(width, 1) != 0)
      return share_array(array.attr("copy")());
  }
  return share_array(array);
}

bool is_sequence(nb::handle data) {
  return PySequence_Check(data.ptr()) != 0 && !nb::isinstance<nb::str>(data) &&
         !nb::isinstance<nb::bytes>(data);
}

// Takes the shape from the first item at each depth, then holds every other item to it.
class Flattener {
 public:
  explicit Flattener(nb::handle data) {
    nb::object item = nb::borrow(data);
    std::optional<Tensor> array;
    while (!(array = as_array(item)) && is_sequence(item)) {
      sizes_.push_back(static_cast<int64_t>(nb::len(item)));
      WEFT_CHECK_AS(ValueError, std::ssize(sizes_) <= kMaxTensorRank,
                    "tensor: the lists are nested more than {} deep", kMaxTensorRank);
      if (sizes_.back() == 0) break;
      item = item[0];
    }
    // As in PyTorch, a tensor of one element counts as a number.
    if (array && (array->numel() != 1 || tensor_in(item) == nullptr))
      sizes_.insert(sizes_.end(), array->sizes().begin(), array->sizes().end());
    check_sizes(sizes_);
    values_.reserve(product(sizes_));
    append(data, sizes_);
  }

  Tensor finish(const TensorOptions& options) && {
    return tensor(TensorData(std::move(values_), sizes_),
                  options.dtype(options.dtype_opt() ? options.dtype_opt() : dtype_));
  }

 private:
  void append(nb::handle item, IntArrayRef sizes) {
    if (const std::optional<Tensor> array = as_array(item)) {
      WEFT_CHECK_AS(ValueError, array->sizes() == sizes || (sizes.empty() && array->numel() == 1),
                    "tensor: the lists are ragged: an item has shape {}, not {}", array->sizes(),
                    sizes);
      note(array->scalar_type());
      const Tensor dense = on_host(*array).contiguous();
      const void* memory = dense.const_data_ptr();
      for (int64_t k = 0; k < dense.numel(); ++k)
        values_.push_back(load_scalar(memory, dense.scalar_type(), k));
    } else if (const std::optional<Scalar> number = number_in(item)) {
      WEFT_CHECK_AS(ValueError, sizes.empty(),
                    "tensor: the lists are ragged: a number stands where {} items should",
                    sizes[0]);
      note(natural_type(number->type()));
      values_.push_back(*number);
    } else {
      WEFT_CHECK_AS(TypeError, is_sequence(item), "tensor: {} is neither a number nor a sequence",
                    nb::inst_name(item).c_str());
      const auto length = static_cast<int64_t>(nb::len(item));
      WEFT_CHECK_AS(ValueError, !sizes.empty() && length == sizes[0],
                    "tensor: the lists are ragged: {} items stand where shape {} should", length,
                    sizes);
      for (int64_t k = 0; k < length; ++k) append(nb::object(item[k]), sizes.slice(1));
    }
  }

  void note(ScalarType dtype) {
    WEFT_CHECK_AS(TypeError, !isQIntType(dtype), "tensor: cannot take items of {}", dtype);
    dtype_ = promote_types(dtype_.value_or(dtype), dtype);
  }

  Dims sizes_;
  std::vector<Scalar> values_;
  std::optional<ScalarType> dtype_;
};

nb::object nested(const TensorImpl& tensor, const void* memory, int64_t dim, int64_t place) {
  if (dim == tensor.layout.rank()) return to_python(load_scalar(memory, tensor.dtype, place));
  nb::object list = nb::steal(PyList_New(tensor.layout.sizes[dim]));
  if (!list.is_valid()) throw nb::python_error();
  for (int64_t k = 0; k < tensor.layout.sizes[dim]; ++k) {
    PyList_SetItem(
        list.ptr(), k,
        nested(tensor, memory, dim + 1, place + k * tensor.layout.strides[dim]).release().ptr());
  }
  return list;
}

}  // namespace

Tensor copy_of(nb::handle data, const TensorOptions& options) {
  const std::optional<Tensor> array = as_array(data);
  if (!array) return Flattener(data).finish(options);
  const Tensor copy = array->to(options.device_opt(), options.dtype_opt(), false, true);
  return (options.pinned_memory() ? copy.pin_memory() : copy)
      .requires_grad_(options.requires_grad());
}

Tensor shared_or_copied(nb::handle data, std::optional<ScalarType> dtype) {
  if (const Tensor* tensor = tensor_in(data)) return *tensor;
  return is_numpy(data, "ndarray") ? share_array(data)
                                   : copy_of(data, TensorOptions().dtype(dtype));
}

// Making a list can run other Python code, so the memory is held on to meanwhile.
nb::object to_list(const Tensor& tensor) {
  const Tensor source = on_host(tensor.is_quantized() ? tensor.dequantize() : tensor.detach());
  const TensorImpl& impl = impl_of(source);
  const void* memory = impl.storage->memory("tolist()");
  const NodeRef held = impl.storage->value();
  return nested(impl, memory, 0, impl.layout.offset);
}

}  // namespace weft::python
