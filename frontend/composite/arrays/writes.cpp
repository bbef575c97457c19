// Copies with a part replaced, and tensors of indices.
#include <algorithm>

#include "frontend/composite/arrays/generated/definitions.h"
#include "frontend/composite/composite.h"
#include "frontend/ops/broadcast.h"

namespace weft {
namespace {

Tensor with_part(const Tensor& x, const Tensor& src, const auto& part_of) {
  const Tensor copy = x.clone();
  const Tensor part = part_of(copy);
  WEFT_CHECK(part.sizes() == src.sizes(), "the part has shape {}, but the source {}", part.sizes(),
             src.sizes());
  part.copy_(src);
  return copy;
}

Tensor indices_where(const Tensor& mask, const TensorOptions& options) {
  return mask.nonzero().t().contiguous().to(options.dtype_opt().value_or(kInt64));
}

}  // namespace

Tensor ArraysOps::select_scatter(const Tensor& self, const Tensor& src, int64_t dim,
                                 int64_t index) {
  return with_part(self, src, [&](const Tensor& x) { return x.select(dim, index); });
}

Tensor ArraysOps::slice_scatter(const Tensor& self, const Tensor& src, int64_t dim,
                                std::optional<int64_t> start, std::optional<int64_t> end,
                                int64_t step) {
  return with_part(self, src, [&](const Tensor& x) { return x.slice(dim, start, end, step); });
}

Tensor ArraysOps::diagonal_scatter(const Tensor& self, const Tensor& src, int64_t offset,
                                   int64_t dim1, int64_t dim2) {
  return with_part(self, src, [&](const Tensor& x) { return x.diagonal(offset, dim1, dim2); });
}

// The strides count in the input's storage, so all of that is copied.
Tensor ArraysOps::as_strided_scatter(const Tensor& self, const Tensor& src, IntArrayRef size,
                                     IntArrayRef stride, std::optional<int64_t> storage_offset) {
  const Layout& own = layout_of(self);
  const Tensor storage = zeros(impl_of(self).capacity(), self.options());
  const Tensor copy = own.may_overlap()
                          ? self.clone()
                          : storage.as_strided(own.sizes, own.strides, own.offset).copy_(self);
  const Tensor part = copy.as_strided(size, stride, storage_offset);
  WEFT_CHECK(part.sizes() == src.sizes(), "the part has shape {}, but the source {}", part.sizes(),
             src.sizes());
  part.copy_(src);
  return copy;
}

Tensor ArraysOps::masked_scatter(const Tensor& self, const Tensor& mask, const Tensor& source) {
  static constexpr Complaint kTooFew{"the mask asks for element {0}, but the source has only {1}"};
  check_same_dtype(self, source);
  WEFT_CHECK(mask.scalar_type() == kBool, "the mask is {}, not bool", mask.scalar_type());
  const Dims sizes = broadcast_sizes(self.sizes(), mask.sizes());
  const Tensor chosen = mask.expand(sizes).flatten();
  const Tensor counts = chosen.cumsum(0);
  const Tensor places = checked(counts, counts > source.numel(), kTooFew, source.numel());
  const Tensor values =
      pick(constant_pad_nd(source.flatten(), {1, 0}), 0, places.clamp_max(source.numel()));
  return where(chosen, values, self.expand(sizes).flatten()).view(sizes);
}

Tensor ArraysOps::put(const Tensor& self, const Tensor& index, const Tensor& source,
                      bool accumulate) {
  WEFT_CHECK(index.scalar_type() == kInt64, "the index is {}, not int64", index.scalar_type());
  WEFT_CHECK_AS(IndexError, index.numel() == source.numel(), "there are {} indices for {} values",
                index.numel(), source.numel());
  return self.flatten()
      .index_put({index.flatten()}, source.flatten(), accumulate)
      .view(self.sizes());
}

Tensor& ArraysOps::fill_diagonal_(const Tensor& self, const Scalar& fill_value, bool wrap) {
  WEFT_CHECK(self.dim() == 2 || (self.dim() > 2 && self.sizes() == Dims(self.dim(), self.size(0))),
             "shape {} is neither a matrix nor a cube", self.sizes());
  Tensor diagonal = self;
  while (diagonal.dim() > 1) diagonal = diagonal.diagonal();
  diagonal.fill_(fill_value);
  const int64_t period = self.size(1) + 1;
  for (int64_t row = period; wrap && self.dim() == 2 && row < self.size(0); row += period)
    self.diagonal(-row).fill_(fill_value);
  return chain(self);
}

Tensor ArraysOps::nonzero_static(const Tensor& self, int64_t size, int64_t fill_value) {
  WEFT_CHECK(size >= 0, "the size is {}, but cannot be negative", size);
  // Each true element goes to the place that a running count gives it, and the rest to a spare one.
  const Tensor mask = self.flatten().to(kBool);
  const Tensor places = where(mask, mask.cumsum(0) - 1, size).clamp_max(size);
  const Tensor all = counting(mask.numel(), self);
  Tensor found = all.new_full(size + 1, -1).scatter(0, places, all).narrow(0, 0, size).unsqueeze(1);
  const Tensor is_missing = found < 0;
  Tensors columns{all.new_empty({size, 0})};
  for (int64_t dim = self.dim(); dim-- > 0;) {
    const int64_t length = std::max<int64_t>(self.size(dim), 1);
    columns.insert(columns.begin(), found.fmod(length));
    found = found.div(length, "trunc");
  }
  return where(is_missing, fill_value, cat(columns, 1));
}

Tensors ArraysOps::unravel_index(const Tensor& indices, IntArrayRef shape) {
  WEFT_CHECK_AS(TypeError, isIntegralType(indices.scalar_type(), false),
                "the indices are {}, not integers", indices.scalar_type());
  WEFT_CHECK_AS(ValueError, std::ranges::all_of(shape, [](int64_t size) { return size >= 0; }),
                "shape {} has a negative size", shape);
  Tensors coordinates(shape.size());
  Tensor rest = indices.to(kInt64);
  for (size_t dim = shape.size(); dim-- > 0; rest = floor_divide(rest, shape[dim]))
    coordinates[dim] = rest % shape[dim];
  return coordinates;
}

Tensor ArraysOps::tril_indices(int64_t row, int64_t col, int64_t offset,
                               const TensorOptions& options) {
  return indices_where(ones({row, col}, options.dtype(kBool)).tril(offset), options);
}

Tensor ArraysOps::triu_indices(int64_t row, int64_t col, int64_t offset,
                               const TensorOptions& options) {
  return indices_where(ones({row, col}, options.dtype(kBool)).triu(offset), options);
}

Tensor ArraysOps::scalar_tensor(const Scalar& s, const TensorOptions& options) {
  return full({}, s, options.dtype(options.dtype()));
}

Tensor ArraysOps::empty_permuted(IntArrayRef size, IntArrayRef physical_layout,
                                 const TensorOptions& options) {
  const Dims dims = Layout::contiguous(Dims(size.size(), 2)).memory_order();
  WEFT_CHECK(std::ranges::is_permutation(physical_layout, dims),
             "{} is not an order of the dims of shape {}", physical_layout, size);
  check_sizes(size);
  return empty_strided(size, Layout::in_order(size, physical_layout).strides, options);
}

Tensor ArraysOps::new_empty_strided(const Tensor& self, IntArrayRef size, IntArrayRef stride,
                                    const TensorOptions& options) {
  return empty_strided(size, stride,
                       options.dtype(options.dtype_opt().value_or(self.scalar_type()))
                           .device(options.device_opt().value_or(self.device())));
}

}  // namespace weft
