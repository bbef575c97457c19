#include "frontend/python/protocols.h"

#include <cmath>

#include "frontend/python/arguments.h"
#include "frontend/python/sequences.h"
#include "frontend/tensor/tensor_impl.h"

namespace weft::python {
namespace {

using indexing::TensorIndex;

// Far past any use, and small enough for products of settings to fit.
constexpr int64_t kMaxPrintSetting = 1000000;
PrintOptions current_print_options;

TensorIndex to_index(nb::handle item) {
  if (item.is_none()) return indexing::None;
  if (item.ptr() == Py_Ellipsis) return indexing::Ellipsis;
  if (PyBool_Check(item.ptr())) return item.ptr() == Py_True;
  if (const Tensor* tensor = tensor_in(item)) return *tensor;
  if (PySlice_Check(item.ptr())) {
    Py_ssize_t start = 0;
    Py_ssize_t stop = 0;
    Py_ssize_t step = 0;
    if (PySlice_Unpack(item.ptr(), &start, &stop, &step) != 0) throw nb::python_error();
    return indexing::Slice(start, stop, step);
  }
  if (is_integer(item)) {
    const Py_ssize_t position = PyNumber_AsSsize_t(item.ptr(), PyExc_IndexError);
    if (position == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
    return position;
  }
  WEFT_CHECK_AS(IndexError,
                (PySequence_Check(item.ptr()) != 0 && !nb::isinstance<nb::str>(item)) ||
                    is_numpy(item, "bool_"),
                "index: {} is no index. Use an integer, a slice, ..., None, or integers or bools "
                "in a tensor or list.",
                nb::inst_name(item).c_str());
  const Tensor positions = copy_of(item, {});
  return isIntegralType(positions.scalar_type(), false) && positions.scalar_type() != kUInt8
             ? positions.to(kInt64)
             : positions;
}

// PyTorch also takes a short list as a tuple, if it holds anything but numbers.
bool has_several_indices(nb::handle key) {
  if (!nb::isinstance<nb::list>(key)) return nb::isinstance<nb::tuple>(key);
  constexpr size_t kShortList = 32;
  bool has_other = false;
  for (size_t k = 0; nb::len(key) < kShortList && k < nb::len(key); ++k)
    has_other |= !number_in(nb::object(key[k]));
  return has_other;
}

}  // namespace

std::vector<TensorIndex> to_indices(nb::handle key) {
  if (!has_several_indices(key)) return {to_index(key)};
  std::vector<TensorIndex> indices;
  for (const nb::handle item : key) indices.push_back(to_index(item));
  return indices;
}

int64_t length_of(const Tensor& tensor) {
  WEFT_CHECK_AS(TypeError, tensor.dim() > 0,
                "a 0-d tensor has no length and no items. Use item() for its value.");
  return tensor.size(0);
}

int64_t as_index(const Tensor& tensor) {
  WEFT_CHECK_AS(TypeError, tensor.numel() == 1 && isIntegralType(tensor.scalar_type(), true),
                "a tensor of {} with shape {} is not one integer", tensor.scalar_type(),
                tensor.sizes());
  return tensor.item<int64_t>();
}

// The original is kept beside its copy, so that no other storage can take its address.
Tensor in_copied_storage(const Tensor& tensor, nb::handle copies) {
  if (tensor.layout() != kStrided) return tensor.detach().clone();
  const TensorImpl& impl = impl_of(tensor);
  const nb::int_ key(reinterpret_cast<uintptr_t>(&*impl.storage));
  if (!nb::cast<nb::dict>(copies).contains(key)) {
    const Tensor whole = make_alias(
        tensor, Layout::contiguous(impl.storage->value()->operation.sizes), impl.storage->dtype());
    copies[key] = to_python(std::vector{whole.clone(), whole});
  }
  Tensor copy = make_alias(to_tensors(copies[key]).at(0), impl.layout, impl.dtype);
  if (packing_of(impl) == nullptr) impl_of(copy).quantizer = impl.quantizer;
  return copy;
}

Tensor whole_storage(const Tensor& tensor) {
  return tensor.detach().as_strided(impl_of(tensor).capacity(), 1, 0);
}

Tensor construct(nb::handle given, ScalarType dtype) {
  const nb::tuple arguments(given);
  if (arguments.empty()) return empty(0, dtype);
  const nb::handle first = arguments[0];
  if (arguments.size() > 1 || (is_integer(first) && tensor_in(first) == nullptr))
    return empty(to_integers(arguments), dtype);
  if (nb::isinstance(first, helper("Size"))) return empty(to_integers(first), dtype);
  if (const Tensor* tensor = tensor_in(first)) return tensor->index({indexing::Ellipsis}).to(dtype);
  return copy_of(first, dtype);
}

ScalarType dtype_of_constructor(nb::handle constructor) {
  const std::optional<ScalarType> dtype = dtype_in(nb::getattr(constructor, "dtype", nb::none()));
  WEFT_CHECK_AS(TypeError, dtype, "type: {} is not a dtype or a type such as FloatTensor",
                nb::inst_name(constructor).c_str());
  return *dtype;
}

const PrintOptions& print_options() { return current_print_options; }

void set_print_options(std::optional<int64_t> precision, std::optional<double> threshold,
                       std::optional<int64_t> edge_items, std::optional<int64_t> line_width,
                       std::optional<std::string_view> profile, std::optional<bool> scientific) {
  WEFT_CHECK_AS(ValueError,
                !profile || profile == "default" || profile == "short" || profile == "full",
                R"(set_printoptions: the profile is "{}"; it must be "default", "short" or "full")",
                *profile);
  PrintOptions options = profile ? PrintOptions{} : current_print_options;
  if (profile == "short") options = {.precision = 2, .edge_items = 2};
  if (profile == "full") options.threshold = INFINITY;
  const auto set = [](int& setting, std::optional<int64_t> value) {
    WEFT_CHECK_AS(ValueError, !value || (*value >= 0 && *value <= kMaxPrintSetting),
                  "set_printoptions: {} is not from 0 to {}", *value, kMaxPrintSetting);
    setting = static_cast<int>(value.value_or(setting));
  };
  set(options.precision, precision);
  set(options.edge_items, edge_items);
  set(options.line_width, line_width);
  options.threshold = threshold.value_or(options.threshold);
  options.scientific = scientific;
  current_print_options = options;
}

}  // namespace weft::python
