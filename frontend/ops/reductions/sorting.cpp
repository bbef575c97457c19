// Every sort is stable. The values are gathered from the positions, which gives their gradient.

#include "frontend/ops/reductions/generated/definitions.h"

namespace weft {
namespace {

using Ranked = std::tuple<Tensor, Tensor>;

Ranked first_in_order(const Tensor& x, int64_t dim, int64_t count, bool largest,
                      const Layout& layout) {
  WEFT_CHECK(!x.is_complex(), "not defined for {}", x.scalar_type());
  const Tensor source = at_least_1d(x);
  const Variable rows = read(source.transpose(dim, -1));
  Dims sizes = to_dims(rows.sizes());
  sizes.back() = count;
  Layout turned = Layout::contiguous(sizes);
  std::swap(turned.sizes[dim], turned.sizes.back());
  std::swap(turned.strides[dim], turned.strides.back());
  const Variable positions =
      record_op({largest ? Op::kLargest : Op::kSmallest, kInt64, sizes}, {&rows}).view(turned);
  return {make_tensor(read(source).gather(dim, positions), layout), make_tensor(positions, layout)};
}

}  // namespace

Ranked ReductionsOps::sort(const Tensor& self, int64_t dim, bool descending) {
  dim = wrap_dim(dim, self.dim());
  return first_in_order(self, dim, at_least_1d(self).size(dim), descending,
                        copy_layout(layout_of(self)));
}

Ranked ReductionsOps::sort(const Tensor& self, std::optional<bool> /*stable*/, int64_t dim,
                           bool descending) {
  return sort(self, dim, descending);
}

Tensor ReductionsOps::argsort(const Tensor& self, int64_t dim, bool descending) {
  return std::get<1>(sort(self, dim, descending));
}

Tensor ReductionsOps::argsort(const Tensor& self, bool /*stable*/, int64_t dim, bool descending) {
  return argsort(self, dim, descending);
}

Ranked ReductionsOps::topk(const Tensor& self, int64_t k, int64_t dim, bool largest,
                           bool /*sorted*/) {
  dim = wrap_dim(dim, self.dim());
  WEFT_CHECK(self.scalar_type() != kBool, "not defined for bool");
  WEFT_CHECK(k >= 0 && k <= at_least_1d(self).size(dim),
             "cannot take {} entries from dim {} of shape {}", k, dim, self.sizes());
  Dims sizes = to_dims(self.sizes());
  if (!sizes.empty()) sizes[dim] = k;
  return first_in_order(self, dim, sizes.empty() ? 1 : k, largest, Layout::contiguous(sizes));
}

}  // namespace weft
