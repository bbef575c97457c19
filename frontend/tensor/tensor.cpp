// A tensor's attributes, and the ways to read its elements.
#include "weft/tensor.h"

#include "frontend/ops/arguments.h"
#include "frontend/ops/run_op.h"
#include "frontend/tensor/packed_weight.h"
#include "frontend/tensor/tensor_impl.h"
#include "runtime/device/cuda/memory.h"
#include "runtime/trace/pending.h"
#include "support/check.h"
#include "weft/cuda.h"
#include "weft/eval.h"

namespace weft {
namespace {

int64_t existing_dim(const Tensor& tensor, int64_t dim) {
  return wrap_existing_dim(dim, tensor.dim());
}

const Quantizer& quantizer_of(const Tensor& tensor) {
  WEFT_CHECK(tensor.is_quantized(), "a tensor of {} has no scale or zero point",
             tensor.scalar_type());
  WEFT_CHECK(!impl_of(tensor).quantizer.channels,
             "the tensor is quantised by channel. Use q_per_channel_scales() and "
             "q_per_channel_zero_points().");
  return impl_of(tensor).quantizer;
}

const Channels& channels_of(const Tensor& tensor) {
  WEFT_CHECK(impl_of(tensor).quantizer.channels, "the tensor is not quantised by channel");
  return *impl_of(tensor).quantizer.channels;
}

int64_t byte_offset(const Tensor& tensor) {
  return tensor.numel() == 0 ? 0 : tensor.storage_offset() * tensor.element_size();
}

const void* first_element(const Tensor& tensor, const char* why) {
  return static_cast<const char*>(impl_of(tensor).storage->memory(why)) + byte_offset(tensor);
}

// The tensor's memory is about to be read by the host's own code.
void hand_out(const Tensor& tensor) {
  const Buffer& memory = *impl_of(tensor).storage->value()->buffer;
  if (memory.device().is_cuda())
    cuda::hand_out(memory.device().index(), memory.is_own() ? memory.data() : nullptr);
}

}  // namespace

IntArrayRef Tensor::sizes() const {
  const TensorImpl& impl = any_impl_of(*this);
  return impl.pattern ? impl.pattern->sizes : impl.layout.sizes;
}
IntArrayRef Tensor::strides() const { return layout_of(*this).strides; }
int64_t Tensor::size(int64_t dim) const { return sizes()[existing_dim(*this, dim)]; }
int64_t Tensor::stride(int64_t dim) const { return strides()[existing_dim(*this, dim)]; }
int64_t Tensor::storage_offset() const { return layout_of(*this).offset; }
int64_t Tensor::numel() const { return product(sizes()); }
ScalarType Tensor::scalar_type() const { return any_impl_of(*this).dtype; }
bool Tensor::is_contiguous(MemoryFormat format) const {
  return has_format(layout_of(*this), format);
}
MemoryFormat Tensor::suggest_memory_format() const { return closest_format(layout_of(*this)); }
Storage Tensor::storage() const { return Storage(detach()); }
bool Tensor::is_alias_of(const Tensor& other) const {
  return any_impl_of(*this).storage == any_impl_of(other).storage;
}
double Tensor::q_scale() const { return quantizer_of(*this).scale; }
int64_t Tensor::q_zero_point() const { return quantizer_of(*this).zero_point; }
Tensor Tensor::q_per_channel_scales() const { return channels_of(*this).scales.clone(); }
Tensor Tensor::q_per_channel_zero_points() const { return channels_of(*this).zero_points.clone(); }
int64_t Tensor::q_per_channel_axis() const { return channels_of(*this).axis; }
int64_t Tensor::packed_bits() const {
  const PackedWeight* weight = packing_of(any_impl_of(*this));
  return weight != nullptr ? weight->bits() : 0;
}
bool Tensor::is_evaluated() const { return any_impl_of(*this).storage->value()->is_evaluated(); }

LayoutKind Tensor::layout() const {
  const auto& pattern = any_impl_of(*this).pattern;
  return pattern ? pattern->kind : kStrided;
}
int64_t Tensor::sparse_dim() const {
  return layout() == kStrided ? 0 : impl_->pattern->coordinates.size(0);
}
int64_t Tensor::_nnz() const {
  WEFT_CHECK(layout() != kStrided, "_nnz: the tensor is not sparse. Use count_nonzero().");
  return impl_->layout.sizes[0];
}

Device Tensor::device() const { return any_impl_of(*this).storage->device(); }

Scalar Tensor::item() const {
  WEFT_CHECK(numel() == 1, "item: a tensor of shape {} is not a single number. Use to_vector().",
             sizes());
  if (is_quantized()) return dequantize().item();
  if (!is_cpu() || packing_of(*impl_) != nullptr) return on_host(*this).item();
  const char* op = is_watched() ? current_op() : nullptr;
  return load_scalar(first_element(*this, op != nullptr ? op : "item()"), scalar_type(), 0);
}

const void* Tensor::const_data_ptr() const {
  const void* first = first_element(*this, "const_data_ptr()");
  hand_out(*this);
  return first;
}

void* Tensor::data_ptr() const {
  void* memory = impl_of(*this).storage->share();
  hand_out(*this);
  return static_cast<char*>(memory) + byte_offset(*this);
}

void Tensor::record_stream(const cuda::CUDAStream& stream) const {
  WEFT_CHECK(device() == stream.device(),
             "record_stream: the tensor is on {}, but the stream on {}", device().str(),
             stream.device().str());
  const void* memory = impl_of(*this).storage->memory("record_stream()");
  if (impl_of(*this).storage->value()->buffer->is_own())
    cuda::use_on_stream(stream.device_index(), memory, stream.stream());
}

void Tensor::expect_dtype(ScalarType dtype) const {
  WEFT_CHECK(dtype == scalar_type(), "asked for {} elements of a {} tensor. Convert it with to().",
             dtype, scalar_type());
}

void Tensor::expect_accessible(size_t rank) const {
  WEFT_CHECK(is_cpu(), "accessor: the tensor is on {}. Use cpu() first.", device().str());
  WEFT_CHECK(rank == sizes().size(), "accessor: asked for {} dims of shape {}", rank, sizes());
}

void Tensor::for_each_element(const std::function<void(const Scalar&)>& visit) const {
  const Tensor source = on_host(is_quantized() ? dequantize() : *this);
  const TensorImpl& impl = impl_of(source);
  const void* memory = impl.storage->memory("to_vector()");
  const Layout stored = impl.stored_layout();
  const Buffer dense(numel() * source.element_size());
  copy_elements(impl.storage->dtype(), memory, stored, dense.data(),
                Layout::contiguous(stored.sizes));
  for (int64_t k = 0, count = numel(); k < count; ++k)
    visit(load_scalar(dense.data(), impl.dtype, k));
}

size_t Storage::nbytes() const { return impl_of(owner_).storage->value()->bytes(); }
void* Storage::mutable_data() const { return impl_of(owner_).storage->share(); }
const void* Storage::data() const {
  const void* memory = impl_of(owner_).storage->memory("a storage's data()");
  hand_out(owner_);
  return memory;
}

void eval(TensorList tensors) {
  const auto is_packed = [](const Tensor& x) { return packing_of(any_impl_of(x)) != nullptr; };
  if (std::ranges::any_of(tensors, is_packed)) {
    std::vector<Tensor> others = tensors.vec();
    std::erase_if(others, is_packed);
    eval(others);
    return;
  }
  evaluate(values_of(tensors), "eval()");
  for (const Tensor& tensor : tensors) {
    const StorageImpl& storage = *any_impl_of(tensor).storage;
    if (!storage.value()->is_example) storage.memory("eval()");
  }
}

}  // namespace weft
