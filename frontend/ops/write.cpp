// Ops that overwrite elements without computing on them.
#include "frontend/ops/write.h"

#include "frontend/autograd/aliasing.h"
#include "frontend/ops/broadcast.h"
#include "frontend/ops/shape/generated/definitions.h"

namespace weft {
namespace {

bool repeats_along(const Layout& layout, int64_t dim) {
  return layout.sizes[dim] > 1 && layout.strides[dim] == 0;
}

}  // namespace

Tensor& write(const Tensor& target, Variable elements) {
  TensorImpl& impl = impl_of(target);
  for (int64_t dim = 0; dim < impl.layout.rank() && target.numel() > 0; ++dim) {
    WEFT_CHECK(!repeats_along(impl.layout, dim),
               "cannot write to a tensor whose elements share memory along dim {}, as after "
               "expand(). Write to a clone().",
               dim);
  }
  check_write_is_trackable(impl, elements.history);
  impl.storage->write(impl.stored_layout(), std::move(elements.value));
  rebase_history(target, std::move(elements.history));
  return chain(target);
}

void check_no_partial_overlap(const Tensor& target, const Tensor& source) {
  if (!target.is_alias_of(source) || source.layout() != kStrided) return;
  const Layout a = impl_of(target).stored_layout();
  const Layout b = impl_of(source).stored_layout();
  if (a.numel() == 0 || b.numel() == 0 || !a.is_dense() || !b.is_dense()) return;
  const bool same = a.offset == b.offset && a.end() == b.end() && a.strides == b.strides;
  WEFT_CHECK(same || a.end() <= b.offset || b.end() <= a.offset,
             "an operand overlaps part of the tensor being written. Pass a clone() of it.");
}

Variable fill_value(const Operand& value, ScalarType dtype, IntArrayRef sizes) {
  const Tensor* tensor = value.tensor();
  WEFT_CHECK(!isQIntType(dtype), "not defined for {}", dtype);
  if (tensor == nullptr) return run_time_scalar(dtype, sizes, check_fits(value.number(), dtype));
  WEFT_CHECK(tensor->dim() == 0, "the value has shape {}, but must be a number or a 0-d tensor",
             tensor->sizes());
  WEFT_CHECK(!tensor->is_complex() || isComplexType(dtype), "a complex value does not fit in {}",
             dtype);
  return read_on(*tensor, RecordOn::device()).cast(dtype).expand(sizes);
}

Tensor& ShapeOps::copy_(const Tensor& self, const Tensor& other, bool non_blocking) {
  WEFT_CHECK(self.sizes() == broadcast_sizes(self.sizes(), other.sizes()),
             "a source of shape {} does not broadcast to shape {}", other.sizes(), self.sizes());
  check_no_partial_overlap(self, other);
  return write(
      self,
      read_on(other, self.device(), non_blocking).cast(self.scalar_type()).expand(self.sizes()));
}

Tensor& ShapeOps::fill_(const Tensor& self, const Operand& value) {
  TensorImpl& impl = impl_of(self);
  // Elements that share memory all get the same value, so one of each will do.
  for (int64_t dim = 0; dim < self.dim(); ++dim) {
    if (!repeats_along(impl.layout, dim)) continue;
    fill_(narrow(self, dim, 0, 1), value);
    return chain(self);
  }
  check_write_is_trackable(impl);
  const bool is_plain = value.tensor() == nullptr && impl.dtype == impl.storage->dtype();
  if (is_plain &&
      impl.storage->try_fill(impl.layout,
                             to_literal(check_fits(value.number(), impl.dtype), impl.dtype))) {
    rebase_history(self, {});
    return chain(self);
  }
  return write(self, fill_value(value, impl.dtype, self.sizes()));
}

Tensor& ShapeOps::zero_(const Tensor& self) { return fill_(self, 0); }

Tensor ShapeOps::fill(const Tensor& self, const Operand& value) {
  return fill_(clone(self), value);
}

}  // namespace weft
