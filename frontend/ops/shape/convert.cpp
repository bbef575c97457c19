// Copies, and conversions of dtype, memory format and device.
#include <cmath>

#include "frontend/ops/broadcast.h"
#include "frontend/ops/shape/generated/definitions.h"
#include "frontend/ops/write.h"
#include "runtime/device/cuda/memory.h"

namespace weft {
namespace {

Tensor codes_of(const Tensor& quantized) {
  WEFT_CHECK(quantized.is_quantized(), "a tensor of {} is not quantised", quantized.scalar_type());
  return make_alias(quantized, layout_of(quantized), dtype_def(quantized.scalar_type()).stored);
}

Tensor from_codes(const Tensor& codes, ScalarType dtype, Quantizer quantizer) {
  Tensor result = make_alias(codes, layout_of(codes), dtype);
  impl_of(result).quantizer = quantizer;
  return result;
}

}  // namespace

Tensor ShapeOps::clone(const Tensor& self, std::optional<MemoryFormat> memory_format) {
  if (self.is_quantized())
    return from_codes(clone(codes_of(self), memory_format), self.scalar_type(),
                      impl_of(self).quantizer);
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

// As in PyTorch, the float32 reciprocal of the scale multiplies.
Tensor ShapeOps::quantize_per_tensor(const Tensor& self, double scale, int64_t zero_point,
                                     ScalarType dtype) {
  WEFT_CHECK(isQIntType(dtype) && self.scalar_type() == kFloat32,
             "takes float32 to a quantised dtype, not {} to {}", self.scalar_type(), dtype);
  const ScalarType stored = dtype_def(dtype).stored;
  const auto limit = [&](Op op) {
    return convert(identity_of(op, stored), stored, kInt64).as<int64_t>();
  };
  const int64_t lowest = limit(Op::kAmax);
  const int64_t highest = limit(Op::kAmin);
  WEFT_CHECK(zero_point >= lowest && zero_point <= highest, "the zero point {} does not fit in {}",
             zero_point, dtype);
  const Tensor steps = (self.detach() * (1 / static_cast<float>(scale))).round().to(kFloat64);
  return from_codes((steps + zero_point).clamp(lowest, highest).to(stored), dtype,
                    {scale, zero_point});
}

Tensor ShapeOps::dequantize(const Tensor& self) {
  if (!self.is_quantized()) return to(self, kFloat32);
  return (codes_of(self).to(kFloat32) - self.q_zero_point()) * self.q_scale();
}

Tensor ShapeOps::int_repr(const Tensor& self) { return clone(codes_of(self)); }

}  // namespace weft
