// Views that show all of a tensor's elements, regrouped, reordered or repeated.
#include <algorithm>
#include <numeric>

#include "frontend/ops/broadcast.h"
#include "frontend/ops/shape/generated/definitions.h"
#include "frontend/ops/shape/restride.h"

namespace weft {
namespace {

// The sizes, with a -1 replaced by whatever makes up `count` elements.
Dims infer_sizes(IntArrayRef wanted, IntArrayRef source) {
  Dims sizes = to_dims(wanted);
  const int64_t count = product(source);
  WEFT_CHECK(std::ranges::count(sizes, -1) <= 1, "only one size in {} may be -1", wanted);
  auto* const open = std::ranges::find(sizes, -1);
  if (open != sizes.end()) *open = 1;
  check_sizes(sizes);
  if (open != sizes.end()) {
    WEFT_CHECK(product(sizes) > 0, "the -1 in {} could be any size. Give it.", wanted);
    *open = count / product(sizes);
  }
  WEFT_CHECK(product(sizes) == count, "shape {} does not hold the {} elements of shape {}", wanted,
             count, source);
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
  return make_view(source, layout, source.scalar_type(),
                   [&](const Variable& x) { return x.reshape(layout.sizes); });
}

Tensor squeeze_axes(const Tensor& source, absl::FunctionRef<bool(int64_t)> is_named) {
  return restride(source, [&](Layout layout) {
    for (int64_t dim = layout.rank() - 1; dim >= 0; --dim) {
      if (layout.sizes[dim] == 1 && is_named(dim)) erase_dim(layout, dim);
    }
    return layout;
  });
}

Tensor reordered(const Tensor& source, const Dims& order) {
  return restride(source, [&](const Layout& layout) { return layout.permuted(order); });
}

Dims in_order(int64_t rank) {
  Dims order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

}  // namespace

Tensor ShapeOps::view(const Tensor& self, IntArrayRef size) {
  const std::optional<Layout> layout = regroup(layout_of(self), infer_sizes(size, self.sizes()));
  WEFT_CHECK(layout, "shape {} with strides {} cannot be seen as {} without a copy. Use reshape().",
             self.sizes(), self.strides(), size);
  return regrouped_view(self, *layout);
}

Tensor ShapeOps::reshape(const Tensor& self, IntArrayRef shape) {
  const Dims target = infer_sizes(shape, self.sizes());
  if (const auto layout = regroup(layout_of(self), target)) return regrouped_view(self, *layout);
  if (self.is_quantized()) return view(contiguous(self), target);
  return make_tensor(read(self).copy(), Layout::contiguous(target));
}

Tensor ShapeOps::view_as(const Tensor& self, const Tensor& other) {
  return view(self, other.sizes());
}
Tensor ShapeOps::reshape_as(const Tensor& self, const Tensor& other) {
  return reshape(self, other.sizes());
}
Tensor ShapeOps::ravel(const Tensor& self) { return view(contiguous(self), -1); }

Tensor ShapeOps::flatten(const Tensor& self, int64_t start_dim, int64_t end_dim) {
  const int64_t first = wrap_dim(start_dim, self.dim());
  const int64_t last = wrap_dim(end_dim, self.dim());
  WEFT_CHECK(first <= last, "start_dim {} comes after end_dim {}", start_dim, end_dim);
  if (self.dim() == 0) return reshape(self, 1);
  if (first == last) return self;
  Dims target = to_dims(self.sizes());
  target[first] = product(self.sizes().slice(first, last - first + 1));
  target.erase(target.begin() + first + 1, target.begin() + last + 1);
  return reshape(self, target);
}

Tensor ShapeOps::unflatten(const Tensor& self, int64_t dim, IntArrayRef sizes) {
  dim = wrap_existing_dim(dim, self.dim());
  WEFT_CHECK(!sizes.empty(), "needs at least one size");
  const Dims parts = infer_sizes(sizes, self.size(dim));
  Dims target = to_dims(self.sizes());
  target.insert(target.erase(target.begin() + dim), parts.begin(), parts.end());
  return view(self, target);
}

Tensor ShapeOps::squeeze(const Tensor& self) {
  return squeeze_axes(self, [](int64_t) { return true; });
}

Tensor ShapeOps::squeeze(const Tensor& self, IntArrayRef dim) {
  return squeeze_axes(self,
                      [axes = wrap_dims(dim, self.dim())](int64_t k) { return has_axis(axes, k); });
}

Tensor ShapeOps::unsqueeze(const Tensor& self, int64_t dim) {
  dim = wrap_dim(dim, self.dim() + 1);
  return restride(self, [&](Layout layout) {
    const int64_t stride = dim == layout.rank() ? 1 : layout.sizes[dim] * layout.strides[dim];
    layout.sizes.insert(layout.sizes.begin() + dim, 1);
    layout.strides.insert(layout.strides.begin() + dim, stride);
    check_sizes(layout.sizes);
    return layout;
  });
}

Tensor ShapeOps::permute(const Tensor& self, IntArrayRef dims) {
  WEFT_CHECK(std::ssize(dims) == self.dim(), "{} must name each of the {} dims once", dims,
             self.dim());
  wrap_dims(dims, self.dim());
  Dims order;
  for (const int64_t dim : dims) order.push_back(wrap_dim(dim, self.dim()));
  return reordered(self, order);
}

Tensor ShapeOps::transpose(const Tensor& self, int64_t dim0, int64_t dim1) {
  const int64_t a = wrap_dim(dim0, self.dim());
  const int64_t b = wrap_dim(dim1, self.dim());
  Dims order = in_order(self.dim());
  if (a != b) std::swap(order[a], order[b]);
  return reordered(self, order);
}

Tensor ShapeOps::t(const Tensor& self) {
  WEFT_CHECK(self.dim() <= 2, "shape {} has more than 2 dims. Use transpose().", self.sizes());
  return transpose(self, 0, -1);
}

Tensor ShapeOps::mT(const Tensor& self) {
  WEFT_CHECK(self.dim() != 1, "shape {} is not a matrix or a batch of them", self.sizes());
  return self.dim() == 0 ? self : transpose(self, -2, -1);
}

Tensor ShapeOps::numpy_T(const Tensor& self) {
  Dims order = in_order(self.dim());
  std::ranges::reverse(order);
  return reordered(self, order);
}

Tensor ShapeOps::movedim(const Tensor& self, IntArrayRef source, IntArrayRef destination) {
  WEFT_CHECK(source.size() == destination.size(), "cannot move dims {} to {}", source, destination);
  const Axes moved = wrap_dims(source, self.dim());
  const Axes taken = wrap_dims(destination, self.dim());
  Dims order(self.dim());
  for (size_t k = 0; k < source.size() && self.dim() > 0; ++k)
    order[wrap_dim(destination[k], self.dim())] = wrap_dim(source[k], self.dim());
  for (int64_t place = 0, next = 0; place < self.dim(); ++place) {
    if (has_axis(taken, place)) continue;
    while (has_axis(moved, next)) ++next;
    order[place] = next++;
  }
  return reordered(self, order);
}

Tensor ShapeOps::expand(const Tensor& self, IntArrayRef size) {
  const int64_t added = std::ssize(size) - self.dim();
  WEFT_CHECK(added >= 0, "{} has fewer dims than shape {}", size, self.sizes());
  Dims target = to_dims(size);
  for (int64_t dim = 0; dim < self.dim(); ++dim) {
    int64_t& wanted = target[added + dim];
    if (wanted == -1) wanted = self.size(dim);
    WEFT_CHECK(wanted == self.size(dim) || self.size(dim) == 1,
               "cannot grow dim {} of shape {} to {}; only a dim of size 1 can grow. Use repeat() "
               "to tile the data.",
               dim, self.sizes(), wanted);
  }
  check_sizes(target);
  return restride(self, [&](const Layout& layout) { return layout.expanded(target); });
}

Tensor ShapeOps::expand_as(const Tensor& self, const Tensor& other) {
  return expand(self, other.sizes());
}
Tensor ShapeOps::broadcast_to(const Tensor& self, IntArrayRef size) { return expand(self, size); }

std::vector<Tensor> ShapeOps::broadcast_tensors(TensorList tensors) {
  Dims sizes;
  for (const Tensor& tensor : tensors) sizes = broadcast_sizes(sizes, tensor.sizes());
  std::vector<Tensor> results;
  for (const Tensor& tensor : tensors)
    results.push_back(tensor.sizes() == sizes ? tensor : expand(tensor, sizes));
  return results;
}

std::vector<Tensor> ShapeOps::meshgrid(TensorList tensors,
                                       std::optional<std::string_view> indexing) {
  WEFT_CHECK(!tensors.empty(), "needs at least one tensor");
  WEFT_CHECK(!indexing || indexing == "ij" || indexing == "xy",
             R"(indexing is "{}"; it must be "ij" or "xy")", *indexing);
  Dims places = in_order(std::ssize(tensors));
  if (indexing == "xy" && places.size() > 1) std::swap(places[0], places[1]);
  Dims sizes;
  for (const int64_t k : places) {
    WEFT_CHECK(tensors[k].dim() <= 1, "tensor {} has shape {}, but must be a vector", k,
               tensors[k].sizes());
    check_same_dtype(tensors[0], tensors[k]);
    sizes.push_back(tensors[k].numel());
  }
  std::vector<Tensor> grids;
  for (size_t k = 0; k < tensors.size(); ++k) {
    Dims own(sizes.size(), 1);
    own[places[k]] = tensors[k].numel();
    grids.push_back(expand(view(tensors[k], own), sizes));
  }
  return grids;
}

}  // namespace weft
