// The rows of table.txt that take more than one call. Each has its row's parameters.
#pragma once
#include <algorithm>
#include <climits>

#include "frontend/nn/sequence_rules.h"
#include "frontend/ops/sparse/forms.h"
#include "frontend/optim/rules.h"
#include "frontend/python/arrays.h"
#include "frontend/python/autograd.h"
#include "frontend/python/files.h"
#include "frontend/python/protocols.h"
#include "frontend/python/sequences.h"
#include "frontend/tensor/promotion.h"
#include "runtime/settings.h"
#include "runtime/trace/capturing.h"
#include "weft/amp.h"
#include "weft/inspect.h"
#include "weft/nn/init.h"
#include "weft/quantize.h"

namespace weft::python {

// Attributes

inline nb::object shape_of(const Tensor& self) { return make_size(self.sizes()); }
inline nb::object layout_object(const Tensor& self) { return helper(layout_name(self.layout())); }
inline int64_t byte_count(const Tensor& self) { return self.element_size() * self.numel(); }
inline Tensor adjoint_of_matrix(const Tensor& self) { return self.t().conj(); }
inline void set_real(const Tensor& self, const Operand& value) {
  real(self).index_put_({indexing::Ellipsis}, value);
}
inline void set_imag(const Tensor& self, const Operand& value) {
  imag(self).index_put_({indexing::Ellipsis}, value);
}
inline bool is_contiguous_as(const Tensor& self, std::optional<MemoryFormat> format) {
  return self.is_contiguous(format.value_or(MemoryFormat::Contiguous));
}
inline intptr_t address_of(const Tensor& self) {
  return reinterpret_cast<intptr_t>(self.data_ptr());
}
inline nb::object typed_storage(const Tensor& self) {
  return helper("TypedStorage")(to_python(whole_storage(self)));
}
inline nb::object untyped_storage(const Tensor& self) {
  return helper("UntypedStorage")(to_python(whole_storage(self)));
}
inline bool is_tensor(nb::handle object) { return tensor_in(object) != nullptr; }

// Conversions

template <ScalarType kDtype>
Tensor to_dtype(const Tensor& self, std::optional<MemoryFormat> format) {
  return self.to(kDtype, false, false, format);
}
inline constexpr auto to_bool = to_dtype<kBool>;
inline constexpr auto to_byte = to_dtype<kUInt8>;
inline constexpr auto to_char = to_dtype<kInt8>;
inline constexpr auto to_short = to_dtype<kInt16>;
inline constexpr auto to_int = to_dtype<kInt32>;
inline constexpr auto to_long = to_dtype<kInt64>;
inline constexpr auto to_half = to_dtype<kFloat16>;
inline constexpr auto to_bfloat16 = to_dtype<kBFloat16>;
inline constexpr auto to_float = to_dtype<kFloat32>;
inline constexpr auto to_double = to_dtype<kFloat64>;
inline constexpr auto to_chalf = to_dtype<kComplexHalf>;
inline constexpr auto to_cfloat = to_dtype<kComplexFloat>;
inline constexpr auto to_cdouble = to_dtype<kComplexDouble>;

inline Tensor to_type_of_constructor(const Tensor& self, nb::handle constructor,
                                     bool non_blocking) {
  return self.to(dtype_of_constructor(constructor), non_blocking);
}
inline Tensor to_cuda(const Tensor& self, std::optional<Device> device, bool non_blocking) {
  return self.to(device.value_or(kCUDA), {}, non_blocking);
}
inline nb::object as_int(const Tensor& self) { return nb::int_(to_python(self.item())); }
inline nb::object as_float(const Tensor& self) { return nb::float_(to_python(self.item())); }
inline Scalar as_complex(const Tensor& self) { return self.item<std::complex<double>>(); }
inline std::string as_text(const Tensor& self) { return tensor_text(self, print_options()); }
inline nb::object formatted(const Tensor& self, nb::handle spec) {
  return (self.dim() == 0 ? to_python(self.item()) : to_python(as_text(self)))
      .attr("__format__")(spec);
}
inline nb::object deep_copy(const Tensor& self, nb::handle memo) {
  return nb::module_::import_("weft._copying").attr("deep_copy")(to_python(self), memo);
}
inline nb::object shallow_copy(const Tensor& self) {
  return nb::module_::import_("weft._copying").attr("shallow_copy")(to_python(self));
}

// Data from and to Python

inline Tensor new_tensor(const Tensor& self, nb::handle data, const TensorOptions& options) {
  return copy_of(data, options.dtype(options.dtype_opt().value_or(self.scalar_type()))
                           .device(options.device_opt().value_or(self.device())));
}
inline nb::object bytes_of(const Tensor& tensor) {
  const Tensor dense = tensor.detach().cpu().contiguous();
  return nb::bytes(dense.const_data_ptr(), dense.nbytes());
}
inline Tensor from_bytes(nb::handle data, ScalarType dtype, IntArrayRef sizes) {
  const auto bytes = nb::cast<nb::bytes>(data);
  const size_t needed = empty(sizes, dtype).nbytes();
  WEFT_CHECK(bytes.size() == needed, "shape {} of {} takes {} bytes, not {}", sizes, dtype, needed,
             bytes.size());
  return from_blob(const_cast<void*>(bytes.data()), sizes, dtype).clone();
}
inline Tensor as_tensor(nb::handle data, std::optional<ScalarType> dtype,
                        std::optional<Device> device) {
  return shared_or_copied(data, dtype).to(device, dtype);
}
inline nb::object as_numpy(const Tensor& self, bool force) {
  return to_numpy(force ? self.detach().cpu() : self);
}
inline nb::object as_array(const Tensor& self, nb::handle dtype, nb::handle copy) {
  return nb::module_::import_("numpy").attr("array")(to_numpy(self), dtype, nb::arg("copy") = copy);
}
inline Tensor wrap_array(const Tensor& /*self*/, nb::handle array, nb::handle /*context*/,
                         bool /*return_scalar*/) {
  return shared_or_copied(array, {});
}
inline nb::object export_dlpack(const Tensor& self, nb::handle stream, nb::handle max_version,
                                nb::handle device, std::optional<bool> copy) {
  return nb::module_::import_("weft._dlpack")
      .attr("export")(to_python(self), stream, max_version, device,
                      copy ? to_python(*copy) : nb::none());
}
inline nb::object dlpack_device_tuple(const Tensor& self) {
  const auto [kind, index] = dlpack_device(self);
  return nb::make_tuple(kind, index);
}

// Containers and operators

inline Tensor get_item(const Tensor& self, nb::handle key) { return self.index(to_indices(key)); }
inline void set_item(const Tensor& self, nb::handle key, const Operand& value) {
  self.index_put_(to_indices(key), value);
}
inline nb::object rows_of(const Tensor& self) {
  const nb::module_ builtins = nb::module_::import_("builtins");
  return builtins.attr("map")(to_python(self).attr("__getitem__"),
                              builtins.attr("range")(length_of(self)));
}
inline bool contains(const Tensor& self, const Operand& element) {
  return self.eq(element).any().is_nonzero();
}
inline Tensor reversed(const Tensor& self) { return self.flip(0); }
inline Tensor divide_into(const Tensor& self, const Operand& other) {
  return self.reciprocal().mul(other);
}
inline Tensor unchanged(const Tensor& self) { return self; }

// Other spellings of ops

inline Tensor var_of_all(const Tensor& self, bool unbiased, bool keepdim) {
  return self.var(std::nullopt, unbiased, keepdim);
}
inline Tensor std_of_all(const Tensor& self, bool unbiased, bool keepdim) {
  return self.std(std::nullopt, unbiased, keepdim);
}
inline Tensor sum_of_all(const Tensor& self, bool keepdim, std::optional<ScalarType> dtype) {
  return self.sum(std::nullopt, keepdim, dtype);
}
inline Tensor mean_of_all(const Tensor& self, bool keepdim, std::optional<ScalarType> dtype) {
  return self.mean(std::nullopt, keepdim, dtype);
}
inline std::tuple<Tensor, Tensor> sort_stably(const Tensor& self, int64_t dim, bool descending,
                                              std::optional<bool> stable) {
  return self.sort(stable, dim, descending);
}
inline Tensor argsort_stably(const Tensor& self, int64_t dim, bool descending, bool stable) {
  return self.argsort(stable, dim, descending);
}
inline nb::object nonzero_as(const Tensor& self, bool as_tuple) {
  return as_tuple ? to_python(self.nonzero_numpy()) : to_python(self.nonzero());
}
inline Tensor to_layout(const Tensor& self, nb::handle layout) {
  const LayoutKind kind = layout.is_none() ? kSparse : layout_in(layout);
  return kind == kStrided ? self.to_dense() : as_kind(self.to_sparse(), kind);
}
inline Tensor random_below(const Tensor& self, int64_t high,
                           const std::optional<Generator>& generator) {
  return self.random_(0, high, generator);
}

// Autograd

inline void assign_grad(const Tensor& self, const std::optional<Tensor>& value) {
  set_grad(self, value.value_or(Tensor()));
}
inline nb::object grad_fn_of(const Tensor& self) {
  return self.is_leaf() ? nb::none() : helper("node")(to_python(self.grad_fn()->name()));
}
inline void backward_from(const Tensor& self, const std::optional<Tensor>& gradient,
                          std::optional<bool> retain_graph, bool create_graph, nb::handle inputs) {
  self.backward(gradient.value_or(Tensor()), retain_graph, create_graph, to_tensors(inputs));
}
inline void run_backward(nb::handle outputs, nb::handle gradients, std::optional<bool> retain_graph,
                         bool create_graph, nb::handle inputs) {
  autograd::backward(to_tensors(outputs), to_tensors(gradients), retain_graph, create_graph,
                     to_tensors(inputs));
}
inline std::vector<Tensor> run_grad(nb::handle outputs, nb::handle inputs, nb::handle gradients,
                                    std::optional<bool> retain_graph, bool create_graph,
                                    bool allow_unused, bool is_batched) {
  return autograd::grad(to_tensors(outputs), to_tensors(inputs), to_tensors(gradients),
                        retain_graph, create_graph, allow_unused, is_batched);
}
inline bool is_autocast_enabled(std::optional<Device> device) {
  return autocast::is_autocast_enabled(device.value_or(kCUDA).type());
}
inline void set_autocast_enabled(Device device, bool enabled) {
  autocast::set_autocast_enabled(device.type(), enabled);
}
inline ScalarType get_autocast_dtype(Device device) {
  return autocast::get_autocast_dtype(device.type());
}
inline void set_autocast_dtype(Device device, ScalarType dtype) {
  autocast::set_autocast_dtype(device.type(), dtype);
}

// For ends that cannot be read as numbers, as within `vmap`. It rounds as `linspace` does for
// numbers, since an integer dtype would turn a last bit into a difference of 1.
inline Tensor spaced_between(const Operand& start, const Operand& end, int64_t steps,
                             const TensorOptions& options) {
  const Tensor count = arange(steps, options.dtype(kFloat64));
  const auto repeated = [&](const Operand& x) {
    WEFT_CHECK(x.tensor() == nullptr || x.tensor()->dim() == 0,
               "an end of a range must be a number or a 0-d tensor, but has shape {}",
               x.tensor()->sizes());
    const Tensor all = x.tensor() != nullptr
                           ? zeros_like(count) + x.tensor()->detach().to(count.device())
                           : add(zeros_like(count), x);
    return isIntegralType(options.dtype_opt().value_or(kFloat32), true) ? all.trunc() : all;
  };
  const Tensor first = repeated(start);
  const Tensor last = repeated(end);
  const Tensor step = (last - first) / std::max<int64_t>(steps - 1, 1);
  return where(count < std::max<int64_t>(steps / 2, 1), first + count * step,
               last + (count - (steps - 1)) * step);
}
inline Tensor linspace_between(const Operand& start, const Operand& end, int64_t steps,
                               const TensorOptions& options) {
  return spaced_between(start, end, steps, options)
      .to(options.dtype_opt().value_or(get_default_dtype()));
}
inline Tensor logspace_between(const Operand& start, const Operand& end, int64_t steps, double base,
                               const TensorOptions& options) {
  return weft::pow(base, spaced_between(start, end, steps, options))
      .to(options.dtype_opt().value_or(get_default_dtype()));
}

// Settings and evaluation

inline ScalarType result_type_of(const Operand& a, const Operand& b) { return result_type({a, b}); }
inline void set_thread_count(int64_t count) {
  set_num_threads(static_cast<int>(std::clamp<int64_t>(count, INT_MIN, INT_MAX)));
}
inline std::string dump_stage(TensorList tensors, std::string_view stage) {
  return dump(tensors, parse_stage("dump", stage));
}
inline void write_report_to(nb::handle tensors, nb::handle path) {
  write_report(to_tensors(tensors), path_in(path));
}
inline void set_name_to(const Tensor& tensor, nb::handle name) { set_name(tensor, text_in(name)); }
inline nb::object stats_object() { return nb::cast(stats()); }

// For nn and optim

inline nb::object to_python(const nn::NamedShapes& shapes) {
  nb::dict named;
  for (const auto& [name, sizes] : shapes) named[name.c_str()] = to_python(IntArrayRef(sizes));
  return named;
}
inline Tensor interpolate_by(const Tensor& input, OptionalIntArrayRef size, nb::handle scales,
                             std::string_view mode, std::optional<bool> align_corners,
                             bool recomputes, bool antialias) {
  std::vector<double> numbers;
  for (const nb::handle scale : scales) numbers.push_back(nb::cast<double>(scale));
  return nn::interpolate(input, size, numbers, mode, align_corners, recomputes, antialias);
}
inline double gain_of(int64_t nonlinearity, double slope) {
  return nn::init::calculate_gain(static_cast<Nonlinearity>(nonlinearity), slope);
}
inline Tensor kaiming_uniform_with(const Tensor& tensor, double a, bool fan_out,
                                   int64_t nonlinearity) {
  return nn::init::kaiming_uniform_(tensor, a, fan_out ? kFanOut : kFanIn,
                                    static_cast<Nonlinearity>(nonlinearity));
}
inline Tensor kaiming_normal_with(const Tensor& tensor, double a, bool fan_out,
                                  int64_t nonlinearity) {
  return nn::init::kaiming_normal_(tensor, a, fan_out ? kFanOut : kFanIn,
                                   static_cast<Nonlinearity>(nonlinearity));
}
inline void adam_step(const Tensor& parameter, const Tensor& gradient, const Tensor& mean,
                      const Tensor& square, const nn::MaybeTensor& largest, const Tensor& steps,
                      double lr, double beta1, double beta2, double eps, double weight_decay,
                      bool decoupled) {
  nn::adam_update(parameter, gradient, {mean, square, largest},
                  is_capturing() ? Operand(steps.add_(1)) : nn::count_step(steps), lr, beta1, beta2,
                  eps, weight_decay, decoupled);
}

inline void quantize_weights(TensorList weights, int64_t bits, bool activations) {
  quantize(weights, {bits, activations});
}

}  // namespace weft::python
