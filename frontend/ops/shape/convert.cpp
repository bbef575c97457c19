// Copies, and conversions of dtype, memory format and device.

#include "frontend/ops/broadcast.h"
#include "frontend/ops/shape/generated/definitions.h"
#include "frontend/ops/shape/quantize.h"
#include "frontend/ops/write.h"
#include "frontend/tensor/packed_weight.h"
#include "runtime/device/cuda/memory.h"
#include "weft/autograd.h"

namespace weft {
namespace {

// Autograd must see a copy of a weight that requires grad.
bool stays_packed(const Tensor& tensor, ScalarType dtype) {
  return packing_of(impl_of(tensor)) != nullptr && isFloatingType(dtype) &&
         !has_derivative(tensor) && layout_of(tensor).is_dense();
}

}  // namespace

Tensor ShapeOps::clone(const Tensor& self, std::optional<MemoryFormat> memory_format) {
  if (self.is_quantized())
    return from_codes(clone(codes_of(self), memory_format), self.scalar_type(),
                      impl_of(self).quantizer);
  if (stays_packed(self, self.scalar_type()) && self.is_contiguous() && self.dim() < 4)
    return repacked(self, self.device(), self.scalar_type());
  return make_tensor(read(self).copy(), copy_layout(layout_of(self), memory_format));
}

Tensor ShapeOps::contiguous(const Tensor& self, std::optional<MemoryFormat> memory_format) {
  const MemoryFormat format = memory_format.value_or(MemoryFormat::Contiguous);
  if (self.is_contiguous(format)) return self;
  WEFT_CHECK(format != MemoryFormat::Preserve,
             "needs a definite memory format, not preserve_format");
  return clone(self, format);
}

Tensor ShapeOps::to(const Tensor& self, ScalarType dtype, bool /*non_blocking*/, bool copy,
                    std::optional<MemoryFormat> memory_format) {
  if (dtype_def(dtype).dtype != self.scalar_type()) {
    if (stays_packed(self, dtype) && !memory_format) return repacked(self, self.device(), dtype);
    return make_tensor(read(self).cast(dtype), copy_layout(layout_of(self), memory_format));
  }
  const MemoryFormat format = memory_format.value_or(MemoryFormat::Preserve);
  const bool fits = format == MemoryFormat::Preserve || format == self.suggest_memory_format();
  return fits && !copy ? self : clone(self, format);
}

Tensor ShapeOps::to(const Tensor& self, std::optional<Device> device,
                    std::optional<ScalarType> dtype, bool non_blocking, bool copy,
                    std::optional<MemoryFormat> memory_format) {
  const Device target = usable_device(device.value_or(self.device()));
  const ScalarType type = dtype.value_or(self.scalar_type());
  const RecordOn place(target);
  if (target == self.device()) return to(self, type, non_blocking, copy, memory_format);
  if (stays_packed(self, type) && !memory_format) return repacked(self, target, type);
  if (self.is_quantized() && type == self.scalar_type())
    return from_codes(to(codes_of(self), target, {}, non_blocking, copy, memory_format), type,
                      impl_of(self).quantizer);
  return make_tensor(read_on(self, target, non_blocking).cast(dtype_def(type).dtype),
                     copy_layout(layout_of(self), memory_format));
}

Tensor ShapeOps::to(const Tensor& self, const Tensor& other, bool non_blocking, bool copy,
                    std::optional<MemoryFormat> memory_format) {
  return to(self, other.device(), other.scalar_type(), non_blocking, copy, memory_format);
}

Tensor ShapeOps::type_as(const Tensor& self, const Tensor& other) { return to(self, other); }
Tensor ShapeOps::cpu(const Tensor& self) { return to(self, Device(kCPU)); }
Tensor ShapeOps::cuda(const Tensor& self) { return to(self, Device(kCUDA)); }

bool ShapeOps::is_pinned(const Tensor& self) { return impl_of(self).storage->is_pinned(); }

// The memory must stay where it is, just as the host's own does.
Tensor ShapeOps::pin_memory(const Tensor& self) {
  WEFT_CHECK(self.is_cpu(), "only a tensor on the CPU can be pinned, and this is on {}",
             self.device().str());
  if (is_pinned(self)) return self;
  const Variable elements = read(self);
  const Tensor pinned = make_shared_tensor(
      BufferRef::make(weft::cuda::allocate_pinned(self.numel() * self.element_size()),
                      weft::cuda::deallocate_pinned),
      copy_layout(layout_of(self)), self.scalar_type());
  impl_of(pinned).storage->mark_pinned();
  return write(pinned, elements);
}

}  // namespace weft
