#include <algorithm>
#include <numeric>

#include "frontend/ops/arguments.h"
#include "frontend/ops/variables.h"
#include "frontend/tensor_impl.h"
#include "ir/check.h"

namespace weft {
namespace {

// For a view whose effect on a layout does not depend on the strides that it finds.
Tensor restride(const Tensor& source, absl::FunctionRef<Layout(Layout)> change) {
  return make_view(source, change(layout_of(source)),
                   [&] { return change(Layout::contiguous(source.sizes())); });
}

void erase_dim(Layout& layout, int64_t dim) {
  layout.sizes.erase(layout.sizes.begin() + dim);
  layout.strides.erase(layout.strides.begin() + dim);
}

Tensor take(const Tensor& source, int64_t dim, int64_t start, int64_t length, int64_t step) {
  return restride(source, [&](Layout layout) {
    layout.offset += start * layout.strides[dim];
    layout.sizes[dim] = length;
    layout.strides[dim] *= step;
    return layout;
  });
}

int64_t dim_to_cut(const char* op, const Tensor& source, int64_t dim) {
  WEFT_CHECK(source.dim() > 0, "{}: cannot index a 0-d tensor. Use item() for its value.", op);
  return wrap_dim(op, dim, source.dim());
}

// The sizes, with a -1 replaced by whatever makes up the tensor's elements.
Dims infer_sizes(const char* op, const Tensor& source, IntArrayRef wanted) {
  Dims sizes = to_dims(wanted);
  WEFT_CHECK(std::ranges::count(sizes, -1) <= 1, "{}: only one size in {} may be -1", op, wanted);
  auto* const open = std::ranges::find(sizes, -1);
  if (open != sizes.end()) *open = 1;
  check_sizes(op, sizes);
  if (open != sizes.end()) {
    WEFT_CHECK(product(sizes) > 0, "{}: the -1 in {} could be any size. Give it.", op, wanted);
    *open = source.numel() / product(sizes);
  }
  WEFT_CHECK(product(sizes) == source.numel(),
             "{}: shape {} does not hold the {} elements of shape {}", op, wanted, source.numel(),
             source.sizes());
  return sizes;
}

// Old dims that step evenly form a run of memory, which new dims may divide up but not straddle.
std::optional<Layout> regroup(const Layout& old, const Dims& sizes) {
  Layout result = Layout::contiguous(sizes);
  result.offset = old.offset;
  if (old.numel() == 0 && old.sizes == sizes) return old;
  if (old.numel() == 0 || old.rank() == 0) return result;
  int64_t next = result.rank() - 1;
  for (int64_t dim = old.rank() - 1; dim >= 0;) {
    const int64_t step = old.strides[dim];
    int64_t run = old.sizes[dim--];
    while (dim >= 0 && (old.sizes[dim] == 1 || old.strides[dim] == run * step))
      run *= old.sizes[dim--];
    int64_t covered = 1;
    for (; next >= 0 && (covered < run || sizes[next] == 1); covered *= sizes[next--]) {
      result.strides[next] = covered * step;
    }
    if (covered != run) return std::nullopt;
  }
  return result;
}

Tensor regrouped_view(const Tensor& source, const Layout& layout) {
  return make_view(source, layout, [&] { return Layout::contiguous(layout.sizes); });
}

}  // namespace

Tensor Tensor::view(IntArrayRef sizes) const {
  const std::optional<Layout> layout = regroup(layout_of(*this), infer_sizes("view", *this, sizes));
  WEFT_CHECK(layout,
             "view: shape {} with strides {} cannot be seen as {} without a copy. Use reshape().",
             this->sizes(), strides(), sizes);
  return regrouped_view(*this, *layout);
}

Tensor Tensor::reshape(IntArrayRef sizes) const {
  const Dims target = infer_sizes("reshape", *this, sizes);
  if (const auto layout = regroup(layout_of(*this), target)) return regrouped_view(*this, *layout);
  return make_tensor(elementwise(Op::kContiguous, {read(*this)}), Layout::contiguous(target));
}

Tensor Tensor::flatten(int64_t start_dim, int64_t end_dim) const {
  const int64_t first = wrap_dim("flatten", start_dim, dim());
  const int64_t last = wrap_dim("flatten", end_dim, dim());
  WEFT_CHECK(first <= last, "flatten: start_dim {} comes after end_dim {}", start_dim, end_dim);
  if (dim() == 0) return reshape({1});
  if (first == last) return *this;
  Dims target = to_dims(sizes());
  target[first] = product(sizes().slice(first, last - first + 1));
  target.erase(target.begin() + first + 1, target.begin() + last + 1);
  return reshape(target);
}

Tensor Tensor::permute(IntArrayRef dims) const {
  WEFT_CHECK(std::ssize(dims) == dim(), "permute: {} must name each of the {} dims once", dims,
             dim());
  wrap_dims("permute", dims, dim());
  Dims order;
  for (const int64_t named : dims) order.push_back(wrap_dim("permute", named, dim()));
  return restride(*this, [&](const Layout& layout) { return layout.permuted(order); });
}

Tensor Tensor::transpose(int64_t dim0, int64_t dim1) const {
  const int64_t a = wrap_dim("transpose", dim0, dim());
  const int64_t b = wrap_dim("transpose", dim1, dim());
  Dims order(dim());
  std::iota(order.begin(), order.end(), 0);
  if (a != b) std::swap(order[a], order[b]);
  return permute(order);
}

Tensor Tensor::t() const {
  WEFT_CHECK(dim() <= 2, "t: shape {} has more than 2 dims. Use transpose().", sizes());
  return transpose(0, -1);
}

Tensor Tensor::expand(IntArrayRef sizes) const {
  const int64_t added = std::ssize(sizes) - dim();
  WEFT_CHECK(added >= 0, "expand: {} has fewer dims than shape {}", sizes, this->sizes());
  Dims target = to_dims(sizes);
  for (int64_t dim = 0; dim < this->dim(); ++dim) {
    int64_t& size = target[added + dim];
    if (size == -1) size = this->size(dim);
    WEFT_CHECK(size == this->size(dim) || this->size(dim) == 1,
               "expand: cannot grow dim {} of shape {} to {}; only a dim of size 1 can grow. "
               "Use cat() to tile the data.",
               dim, this->sizes(), size);
  }
  check_sizes("expand", target);
  return restride(*this, [&](const Layout& layout) { return layout.expanded(target); });
}

Tensor Tensor::squeeze() const {
  return restride(*this, [](Layout layout) {
    for (int64_t dim = layout.rank() - 1; dim >= 0; --dim) {
      if (layout.sizes[dim] == 1) erase_dim(layout, dim);
    }
    return layout;
  });
}

Tensor Tensor::squeeze(int64_t dim) const {
  dim = wrap_dim("squeeze", dim, this->dim());
  return restride(*this, [&](Layout layout) {
    if (layout.rank() > 0 && layout.sizes[dim] == 1) erase_dim(layout, dim);
    return layout;
  });
}

Tensor Tensor::unsqueeze(int64_t dim) const {
  dim = wrap_dim("unsqueeze", dim, this->dim() + 1);
  return restride(*this, [&](Layout layout) {
    const int64_t stride = dim == layout.rank() ? 1 : layout.sizes[dim] * layout.strides[dim];
    layout.sizes.insert(layout.sizes.begin() + dim, 1);
    layout.strides.insert(layout.strides.begin() + dim, stride);
    check_sizes("unsqueeze", layout.sizes);
    return layout;
  });
}

Tensor Tensor::narrow(int64_t dim, int64_t start, int64_t length) const {
  dim = dim_to_cut("narrow", *this, dim);
  const int64_t first = start < 0 ? start + size(dim) : start;
  WEFT_CHECK(first >= 0 && length >= 0 && length <= size(dim) - first,
             "narrow: {} entries from {} do not lie within dim {} of shape {}", length, start, dim,
             sizes());
  return take(*this, dim, first, length, 1);
}

Tensor Tensor::slice(int64_t dim, std::optional<int64_t> start, std::optional<int64_t> end,
                     int64_t step) const {
  dim = dim_to_cut("slice", *this, dim);
  WEFT_CHECK(step > 0, "slice: the step is {}, but must be positive", step);
  const int64_t whole = size(dim);
  const auto clip = [&](int64_t k) { return std::clamp<int64_t>(k < 0 ? k + whole : k, 0, whole); };
  const int64_t first = clip(start.value_or(0));
  const int64_t span = clip(end.value_or(whole)) - first;
  // A step past the end picks one entry however large it is, and must not overflow the stride.
  const int64_t largest_step =
      kMaxElements / std::max<int64_t>({stride(dim), layout_of(*this).numel(), 1});
  return take(*this, dim, first, span <= 0 ? 0 : (span - 1) / step + 1,
              std::min(step, std::max(whole, largest_step)));
}

Tensor Tensor::select(int64_t dim, int64_t index) const {
  dim = dim_to_cut("select", *this, dim);
  WEFT_CHECK(index >= -size(dim) && index < size(dim),
             "select: index {} is out of range for dim {} of shape {}", index, dim, sizes());
  return restride(*this, [&](Layout layout) {
    layout.offset += (index < 0 ? index + layout.sizes[dim] : index) * layout.strides[dim];
    erase_dim(layout, dim);
    return layout;
  });
}

}  // namespace weft
