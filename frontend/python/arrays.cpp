#include "frontend/python/arrays.h"

#include "frontend/ops/arguments.h"
#include "frontend/tensor/tensor_impl.h"
#include "weft/unchanged.h"

namespace weft::python {
namespace {

nb::dlpack::dtype dlpack_type(ScalarType dtype) {
  using Code = nb::dlpack::dtype_code;
  Code code = isFloatingType(dtype) ? Code::Float : Code::Int;
  if (dtype == kBool) code = Code::Bool;
  if (dtype == kUInt8 || isBarebonesUnsignedType(dtype)) code = Code::UInt;
  if (dtype == kBFloat16) code = Code::Bfloat;
  if (isComplexType(dtype)) code = Code::Complex;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * elementSize(dtype)), 1};
}

[[noreturn]] void refuse_array(nb::handle array) {
  throw TypeError(fmt::format(
      "cannot share the memory of this {} (dtype {}). It must be an array on the CPU or a CUDA "
      "GPU, "
      "in their byte order, of bool, an integer, a float or a complex type.",
      nb::inst_name(array).c_str(), nb::str(nb::getattr(array, "dtype", nb::none())).c_str()));
}

template <typename Framework>
nb::object export_as(const Tensor& tensor) {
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

// How DLPack 1.0 and later begin what a capsule points at. nanobind does not expose it.
struct VersionedHeader {
  static constexpr uint64_t kIsCopied = 2;

  /// Null unless the object is such a capsule, and has not been used.
  static VersionedHeader* of(nb::handle object) {
    constexpr const char* kName = "dltensor_versioned";
    if (PyCapsule_IsValid(object.ptr(), kName) == 0) return nullptr;
    return static_cast<VersionedHeader*>(PyCapsule_GetPointer(object.ptr(), kName));
  }

  uint32_t major, minor;
  void* context;
  void (*deleter)(void*);
  uint64_t flags;
};

// A read-only array may be only a view of memory that something else writes.
bool has_no_writer(nb::handle array) {
  nb::object owner = nb::borrow(array);
  for (; is_numpy(owner, "ndarray"); owner = owner.attr("base")) {
    if (nb::cast<bool>(owner.attr("flags").attr("writeable"))) return false;
    if (nb::cast<bool>(owner.attr("flags").attr("owndata"))) return true;
  }
  return nb::isinstance<nb::bytes>(owner);
}

// Memory that another library owns.
class ForeignArray {
 public:
  explicit ForeignArray(nb::handle array) {
    const VersionedHeader* header = VersionedHeader::of(array);
    WEFT_CHECK_AS(TypeError, header == nullptr || header->major == nb::dlpack::major_version,
                  "the array is of DLPack {}.{}, but only version {} can be read", header->major,
                  header->minor, nb::dlpack::major_version);
    nb::ndarray<> writable;
    is_writable_ = nb::try_cast(array, writable, false);
    if (is_writable_) view_ = nb::ndarray<nb::ro>(writable);
    if ((!is_writable_ && !nb::try_cast(array, view_, false)) || !view_.is_valid())
      refuse_array(array);
    is_unchanging_ = !is_writable_ && has_no_writer(array);
    const int kind = view_.device_type();
    const bool is_cuda = kind == nb::device::cuda::value || kind == nb::device::cuda_managed::value;
    const auto* type = std::ranges::find(
        kDtypes, view_.dtype(), [](const DtypeDef& def) { return dlpack_type(def.dtype); });
    if (type == kDtypes.end() ||
        (!is_cuda && kind != nb::device::cpu::value && kind != nb::device::cuda_host::value))
      refuse_array(array);
    options_ = TensorOptions(type->dtype).device(is_cuda ? Device(kCUDA, view_.device_id()) : kCPU);

    check_sizes(sizes());
    strides_ = Layout::contiguous(sizes()).strides;
    for (int64_t dim = 0; dim < std::ssize(strides_); ++dim) {
      const bool runs_backwards = view_.stride(dim) < 0;
      if (runs_backwards && (sizes()[dim] == 1 || view_.size() == 0)) continue;
      if (runs_backwards) reversed_.push_back(dim);
      strides_[dim] = std::abs(view_.stride(dim));
    }
  }

  bool can_be_shared() const {
    return reversed_.empty() &&
           reinterpret_cast<uintptr_t>(view_.data()) % elementSize(real_type(options_.dtype())) ==
               0;
  }

  Tensor share() const {
    WEFT_CHECK_AS(
        ValueError, reversed_.empty(),
        "the array has a negative stride in dim {}, which a tensor cannot. Pass array.copy().",
        reversed_[0]);
    Tensor tensor = from_blob(
        const_cast<void*>(view_.data()), sizes(), strides_, [view = view_](void*) {}, options_);
    if (!is_writable_) impl_of(tensor).storage->make_read_only();
    return is_unchanging_ ? detail::unchanging(tensor, true) : tensor;
  }

  // Some files put weights at odd addresses. A CPU's kernels and routines read those as they are.
  Tensor borrow(int64_t offset) const {
    WEFT_CHECK(can_be_shared() || (reversed_.empty() && options_.device().is_cpu()),
               "cannot read the array where it lies");
    char* start = static_cast<char*>(const_cast<void*>(view_.data())) -
                  (view_.size() == 0 ? 0 : offset * byte_width(options_.dtype()));
    return make_shared_tensor(BufferRef::make(
                                  start, [view = view_](void*) {}, options_.device()),
                              checked_layout(sizes(), strides_, offset), options_.dtype());
  }

  // The owner may reuse the memory on a stream of its own, so a GPU must have finished reading it.
  Tensor copy() const {
    Tensor result = can_be_shared() ? share().clone() : copy_as_bytes();
    if (result.is_cuda()) cuda::synchronize(result.get_device());
    return result;
  }

 private:
  IntArrayRef sizes() const { return {view_.shape_ptr(), view_.ndim()}; }

  // Bytes need no alignment. They are read from the lowest address up, and then turned round.
  Tensor copy_as_bytes() const {
    const Tensor aligned = empty(sizes(), options_);
    const int64_t width = aligned.element_size();
    Dims byte_sizes = to_dims(sizes());
    byte_sizes.push_back(width);
    Dims byte_strides;
    for (const int64_t stride : strides_) byte_strides.push_back(stride * width);
    byte_strides.push_back(1);
    auto* lowest = static_cast<char*>(const_cast<void*>(view_.data()));
    for (const int64_t dim : reversed_) lowest -= (sizes()[dim] - 1) * byte_strides[dim];
    const TensorOptions bytes = options_.dtype(kUInt8);
    from_blob(aligned.data_ptr(), byte_sizes, bytes)
        .copy_(from_blob(lowest, byte_sizes, byte_strides, bytes));
    return reversed_.empty() ? aligned.clone() : aligned.flip(reversed_);
  }

  nb::ndarray<nb::ro> view_;
  bool is_writable_ = false;
  bool is_unchanging_ = false;
  TensorOptions options_;
  Dims strides_;   // Without their signs.
  Dims reversed_;  // The dims whose strides are negative.
};

}  // namespace

// nanobind would take a producer's refusal as the cue to try its older interfaces.
Tensor share_array(nb::handle array) {
  if (is_numpy(array, "ndarray") || !nb::hasattr(array, "__dlpack__"))
    return ForeignArray(array).share();
  return *tensor_in(
      nb::module_::import_("weft._dlpack").attr("from_dlpack")(array, nb::arg("copy") = false));
}

Tensor import_array(nb::handle array, std::optional<bool> copy) {
  const ForeignArray foreign(array);
  return copy.value_or(!foreign.can_be_shared()) ? foreign.copy() : foreign.share();
}

Tensor borrow_array(nb::handle array, int64_t offset) { return ForeignArray(array).borrow(offset); }

nb::object to_numpy(const Tensor& tensor) {
  WEFT_CHECK_AS(TypeError,
                tensor.scalar_type() != kBFloat16 && tensor.scalar_type() != kComplexHalf,
                "numpy: NumPy has no {}. Use {}() first.", tensor.scalar_type(),
                tensor.is_complex() ? "cfloat" : "float");
  WEFT_CHECK_AS(TypeError, tensor.is_cpu(), "numpy: the tensor is on {}. Use cpu() first.",
                tensor.device().str());
  WEFT_CHECK(!tensor.requires_grad() || !GradMode::is_enabled(),
             "cannot export a tensor that requires grad. Use detach().");
  return export_as<nb::numpy>(tensor);
}

std::pair<int, int> dlpack_device(const Tensor& tensor) {
  if (tensor.is_cpu()) return {nb::device::cpu::value, 0};
  return {nb::device::cuda::value, tensor.get_device()};
}

nb::object to_capsule(const Tensor& tensor, bool versioned, bool is_copy) {
  WEFT_CHECK(versioned || !impl_of(tensor).storage->is_read_only(),
             "the tensor is read-only, which DLPack can say only from version 1.0. Ask for that "
             "version, or for a copy.");
  nb::object capsule = export_as<nb::array_api>(tensor).attr("__dlpack__")(
      nb::arg("max_version") = nb::make_tuple(versioned ? nb::dlpack::major_version : 0, 0));
  if (versioned && is_copy) VersionedHeader::of(capsule)->flags |= VersionedHeader::kIsCopied;
  return capsule;
}

void add_unchanged_guard(nb::module_& module) {
  struct Block {
    explicit Block(std::vector<Tensor> tensors) : tensors(std::move(tensors)) {}
    Block(const Block&) = delete;
    std::vector<Tensor> tensors;
    std::vector<std::unique_ptr<UnchangedGuard>> open;
  };
  nb::class_<Block>(module, "UnchangedGuard")
      .def(
          "__init__",
          [](Block* self, nb::handle tensors) { new (self) Block(to_tensors(tensors)); },
          nb::arg("tensors"))
      .def("__enter__",
           [](Block& self) { self.open.push_back(std::make_unique<UnchangedGuard>(self.tensors)); })
      .def("__exit__", [](Block& self, const nb::args&) {
        if (!self.open.empty()) self.open.pop_back();
      });
}

}  // namespace weft::python
