// Ops that copy or overwrite elements without computing on them.
#include "frontend/ops/write.h"

#include "frontend/autograd/aliasing.h"
#include "frontend/ops/arguments.h"
#include "frontend/ops/broadcast.h"
#include "frontend/ops/variables.h"
#include "frontend/tensor_impl.h"
#include "ir/check.h"
#include "runtime/pending.h"
#include "weft/autograd.h"

namespace weft {
namespace {

bool repeats_along(const Layout& layout, int64_t dim) {
  return layout.sizes[dim] > 1 && layout.strides[dim] == 0;
}

Variable copy_of(const Tensor& tensor) { return elementwise(Op::kContiguous, {read(tensor)}); }

}  // namespace

void write(const char* op, const Tensor& target, Variable elements) {
  TensorImpl& impl = impl_of(target);
  for (int64_t dim = 0; dim < impl.layout.rank() && target.numel() > 0; ++dim) {
    WEFT_CHECK(!repeats_along(impl.layout, dim),
               "{}: cannot write to a tensor whose elements share memory along dim {}, as after "
               "expand(). Write to a clone().",
               op, dim);
  }
  check_write_is_trackable(op, impl, static_cast<bool>(elements.history));
  impl.storage->write(impl.layout, std::move(elements.value));
  rebase_history(impl, std::move(elements.history));
  finish_op(impl.storage->value());
}

void check_no_partial_overlap(const char* op, const Tensor& target, const Tensor& source) {
  if (impl_of(target).storage != impl_of(source).storage) return;
  const Layout& a = layout_of(target);
  const Layout& b = layout_of(source);
  if (a.numel() == 0 || b.numel() == 0 || !a.is_dense() || !b.is_dense()) return;
  const bool same = a.offset == b.offset && a.end() == b.end() && a.strides == b.strides;
  WEFT_CHECK(same || a.end() <= b.offset || b.end() <= a.offset,
             "{}: an operand overlaps part of the tensor being written. Pass a clone() of it.", op);
}

Tensor& Tensor::copy_(const Tensor& source) const {
  WEFT_CHECK(IntArrayRef(broadcast_sizes("copy_", sizes(), source.sizes())) == sizes(),
             "copy_: a source of shape {} does not broadcast to shape {}", source.sizes(), sizes());
  check_no_partial_overlap("copy_", *this, source);
  write("copy_", *this, weft::expand(cast(read(source), scalar_type()), sizes()));
  return chain(*this);
}

Tensor& Tensor::fill_(const Scalar& value) const {
  const Literal element = checked_literal("fill_", value, scalar_type());
  // Elements that share memory all get the same value, so one of each will do.
  for (int64_t dim = 0; dim < this->dim(); ++dim) {
    if (!repeats_along(impl_->layout, dim)) continue;
    narrow(dim, 0, 1).fill_(value);
    return chain(*this);
  }
  check_write_is_trackable("fill_", *impl_, false);
  if (impl_->storage->try_fill(impl_->layout, element)) {
    rebase_history(*impl_, {});
  } else {
    write("fill_", *this, run_time_scalar(scalar_type(), sizes(), element));
  }
  return chain(*this);
}

Tensor Tensor::clone() const {
  return make_tensor(copy_of(*this), preserved_layout(layout_of(*this)));
}

Tensor Tensor::contiguous() const { return is_contiguous() ? *this : make_tensor(copy_of(*this)); }

Tensor Tensor::to(const TensorOptions& options) const {
  WEFT_CHECK(!options.requires_grad(),
             "to: cannot set requires_grad. Call requires_grad_() after.");
  const ScalarType dtype = dtype_def(options.dtype_opt().value_or(scalar_type())).dtype;
  if (dtype == scalar_type()) return *this;
  return make_tensor(cast(read(*this), dtype), preserved_layout(layout_of(*this)));
}

}  // namespace weft
