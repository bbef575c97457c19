// Ops between complex numbers and their parts.
#include <numbers>

#include "frontend/ops/broadcast.h"
#include "frontend/ops/elementwise/generated/definitions.h"
#include "frontend/tensor/complex_math.h"
#include "weft/generated/shape.h"

namespace weft {
namespace {

Broadcast pair_up(const Tensor& a, const Tensor& b) {
  check_same_dtype(a, b);
  WEFT_CHECK(a.scalar_type() == kFloat32 || a.scalar_type() == kFloat64,
             "the parts are {}, but must be float32 or float64", a.scalar_type());
  return Broadcast({a, b});
}

}  // namespace

Tensor ElementwiseOps::complex(const Tensor& real, const Tensor& imag) {
  Broadcast call = pair_up(real, imag);
  return call.finish(make_complex(call(real), call(imag)));
}

Tensor ElementwiseOps::polar(const Tensor& abs, const Tensor& angle) {
  Broadcast call = pair_up(abs, angle);
  return call.finish(from_polar(call(abs), call(angle)));
}

Tensor ElementwiseOps::view_as_real(const Tensor& self) {
  WEFT_CHECK(self.is_complex(), "not defined for {}, which is not complex", self.scalar_type());
  return make_view(self, impl_of(self).stored_layout(), real_type(self.scalar_type()),
                   [](const Variable& z) { return z.parts(); });
}

Tensor ElementwiseOps::view_as_complex(const Tensor& self) {
  WEFT_CHECK(self.scalar_type() == kFloat32 || self.scalar_type() == kFloat64, "not defined for {}",
             self.scalar_type());
  Layout layout = layout_of(self);
  bool fits =
      self.dim() > 0 && self.size(-1) == 2 && self.stride(-1) == 1 && layout.offset % 2 == 0;
  for (int64_t dim = 0; dim < layout.rank() - 1; ++dim) {
    fits &= layout.sizes[dim] == 1 || layout.strides[dim] % 2 == 0;
    layout.strides[dim] /= 2;
  }
  WEFT_CHECK(fits,
             "needs a last dim of size 2 and stride 1, and even strides and offset otherwise, but "
             "the shape is {} with strides {}",
             self.sizes(), self.strides());
  layout.sizes.pop_back();
  layout.strides.pop_back();
  layout.offset /= 2;
  return make_view(self, std::move(layout), complex_type(self.scalar_type()),
                   [](const Variable& x) { return x.as_complex(); });
}

Tensor ElementwiseOps::real(const Tensor& self) {
  return self.is_complex() ? select(view_as_real(self), -1, 0) : self;
}

Tensor ElementwiseOps::imag(const Tensor& self) { return select(view_as_real(self), -1, 1); }

Tensor ElementwiseOps::conj(const Tensor& self) {
  if (!self.is_complex()) return self;
  return make_tensor(conjugate(read(self)), copy_layout(layout_of(self)));
}

Tensor ElementwiseOps::angle(const Tensor& self) {
  Broadcast call({self}, float_type(self.scalar_type()));
  const Variable x = call(self);
  if (x.is_complex) return call.finish(phase(x));
  return call.finish(choose(is_nan(x), x, (x < 0).cast(x.dtype()) * std::numbers::pi).flat_in(x));
}

}  // namespace weft
