#include "frontend/python/arrays.h"

#include "frontend/tensor_impl.h"

namespace weft::python {
namespace {

nb::dlpack::dtype dlpack_type(ScalarType dtype) {
  using Code = nb::dlpack::dtype_code;
  Code code = isFloatingType(dtype) ? Code::Float : Code::Int;
  if (dtype == kBool) code = Code::Bool;
  if (dtype == kUInt8) code = Code::UInt;
  if (dtype == kBFloat16) code = Code::Bfloat;
  if (isComplexType(dtype)) code = Code::Complex;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * elementSize(dtype)), 1};
}

[[noreturn]] void refuse_array(nb::handle array) {
  throw TypeError(fmt::format(
      "cannot share the memory of this {} (dtype {}). It must be an array on the CPU or a CUDA "
      "GPU, "
      "in their byte order, of bool, uint8, a signed integer, a float or a complex type.",
      nb::inst_name(array).c_str(), nb::str(nb::getattr(array, "dtype", nb::none())).c_str()));
}

template <typename Framework>
nb::object export_as(const Tensor& tensor) {
  WEFT_CHECK(!tensor.requires_grad(), "cannot export a tensor that requires grad. Use detach().");
  WEFT_CHECK_AS(TypeError, !tensor.is_quantized(),
                "cannot export {}. Use dequantize() or int_repr().", tensor.scalar_type());
  struct Loan {
    Ref<StorageImpl> storage;
    ~Loan() { storage->unshare(); }
  };
  void* data = tensor.data_ptr();
  const nb::capsule owner(new Loan{impl_of(tensor).storage},
                          [](void* loan) noexcept { delete static_cast<Loan*>(loan); });
  const std::vector<size_t> shape(tensor.sizes().begin(), tensor.sizes().end());
  const auto make = [&]<typename... Access>() -> nb::object {
    return nb::ndarray<Framework, Access...>(
               data, shape.size(), shape.data(), owner, tensor.strides().data(),
               dlpack_type(tensor.scalar_type()), dlpack_device(tensor).first,
               dlpack_device(tensor).second)
        .cast(nb::rv_policy::reference);
  };
  nb::object array = impl_of(tensor).storage->is_read_only() ? make.template operator()<nb::ro>()
                                                             : make.template operator()<>();
  if (!array.is_valid()) throw nb::python_error();
  return array;
}

}  // namespace

Tensor share_array(nb::handle array) {
  nb::ndarray<nb::ro> view;
  nb::ndarray<> writable;
  const bool is_writable = nb::try_cast(array, writable, false);
  if (is_writable) view = nb::ndarray<nb::ro>(writable);
  if ((!is_writable && !nb::try_cast(array, view, false)) || !view.is_valid() ||
      (view.device_type() != nb::device::cpu::value &&
       view.device_type() != nb::device::cuda::value))
    refuse_array(array);
  const auto* type = std::ranges::find(kDtypes, view.dtype(),
                                       [](const DtypeDef& def) { return dlpack_type(def.dtype); });
  if (type == kDtypes.end()) refuse_array(array);

  const IntArrayRef sizes(view.shape_ptr(), view.ndim());
  Dims strides = Layout::contiguous(sizes).strides;
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    WEFT_CHECK_AS(
        ValueError, view.stride(dim) >= 0 || sizes[dim] == 1 || view.size() == 0,
        "the array has a negative stride in dim {}, which a tensor cannot. Pass array.copy().",
        dim);
    if (view.stride(dim) >= 0) strides[dim] = view.stride(dim);
  }
  const Device device =
      view.device_type() == nb::device::cpu::value ? kCPU : Device(kCUDA, view.device_id());
  Tensor tensor = from_blob(
      const_cast<void*>(view.data()), sizes, strides, [view](void*) {},
      TensorOptions(type->dtype).device(device));
  if (!is_writable) impl_of(tensor).storage->make_read_only();
  return tensor;
}

nb::object to_numpy(const Tensor& tensor) {
  WEFT_CHECK_AS(TypeError, tensor.scalar_type() != kBFloat16,
                "numpy: NumPy has no bfloat16. Use float() first.");
  WEFT_CHECK_AS(TypeError, tensor.is_cpu(), "numpy: the tensor is on {}. Use cpu() first.",
                tensor.device().str());
  return export_as<nb::numpy>(tensor);
}

std::pair<int, int> dlpack_device(const Tensor& tensor) {
  if (tensor.is_cpu()) return {nb::device::cpu::value, 0};
  return {nb::device::cuda::value, tensor.get_device()};
}

// DLPack calls the default stream None or 1, and asks for no ordering with -1.
nb::object to_dlpack(const Tensor& tensor, nb::handle stream, nb::handle max_version,
                     nb::handle device) {
  const nb::object array = export_as<nb::array_api>(tensor);
  if (tensor.is_cuda() && !stream.is_none() && !stream.equal(nb::int_(1)) &&
      !stream.equal(nb::int_(-1)))
    cuda::synchronize(tensor.get_device());
  return array.attr("__dlpack__")(nb::arg("max_version") = max_version,
                                  nb::arg("dl_device") = device);
}

}  // namespace weft::python
