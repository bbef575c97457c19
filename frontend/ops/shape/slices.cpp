// Views that show part of a tensor, or of its storage.
#include <algorithm>

#include "frontend/autograd/aliasing.h"
#include "frontend/ops/shape/generated/definitions.h"
#include "frontend/ops/shape/restride.h"

namespace weft {
namespace {

// A step past the end picks one entry however large it is, and must not overflow the stride.
int64_t safe_step(const Tensor& source, int64_t dim, int64_t step) {
  const int64_t largest = kMaxElements / (1 + std::max(source.stride(dim), source.numel()));
  return std::min(step, std::max(source.size(dim), largest));
}

}  // namespace

Tensor ShapeOps::narrow(const Tensor& self, int64_t dim, int64_t start, int64_t length) {
  dim = wrap_existing_dim(dim, self.dim());
  const int64_t size = self.size(dim);
  WEFT_CHECK_AS(IndexError, start >= -size && start <= size,
                "start {} is out of range for dim {} of shape {}", start, dim, self.sizes());
  const int64_t first = start < 0 ? start + size : start;
  WEFT_CHECK(length >= 0 && length <= size - first,
             "{} entries from {} do not lie within dim {} of shape {}", length, start, dim,
             self.sizes());
  return restride(self, [&](const Layout& layout) { return layout.narrowed(dim, first, length); });
}

Tensor ShapeOps::slice(const Tensor& self, int64_t dim, std::optional<int64_t> start,
                       std::optional<int64_t> end, int64_t step) {
  dim = wrap_existing_dim(dim, self.dim());
  WEFT_CHECK_AS(ValueError, step > 0,
                "the step is {}, but must be positive. Use flip() to reverse.", step);
  const int64_t whole = self.size(dim);
  const auto clip = [&](int64_t k) { return std::clamp<int64_t>(k < 0 ? k + whole : k, 0, whole); };
  const int64_t first = clip(start.value_or(0));
  const int64_t span = clip(end.value_or(whole)) - first;
  return restride(self, [&](const Layout& layout) {
    Layout part = layout.narrowed(dim, first, span <= 0 ? 0 : (span - 1) / step + 1);
    part.strides[dim] *= safe_step(self, dim, step);
    return part;
  });
}

Tensor ShapeOps::select(const Tensor& self, int64_t dim, int64_t index) {
  dim = wrap_existing_dim(dim, self.dim());
  const int64_t size = self.size(dim);
  WEFT_CHECK_AS(IndexError, index >= -size && index < size,
                "index {} is out of range for dim {} of shape {}", index, dim, self.sizes());
  return restride(self, [&](Layout layout) {
    layout.offset += (index < 0 ? index + size : index) * layout.strides[dim];
    erase_dim(layout, dim);
    return layout;
  });
}

Tensor ShapeOps::diagonal(const Tensor& self, int64_t offset, int64_t dim1, int64_t dim2) {
  const int64_t rows = wrap_dim(dim1, self.dim());
  const int64_t columns = wrap_dim(dim2, self.dim());
  WEFT_CHECK(rows != columns, "dims {} and {} must differ", dim1, dim2);
  const int64_t row = -std::clamp<int64_t>(offset, -kMaxElements, 0);
  const int64_t column = std::max<int64_t>(offset, 0);
  const int64_t length =
      std::max<int64_t>(std::min(self.size(rows) - row, self.size(columns) - column), 0);
  return restride(self, [&](Layout layout) {
    if (length > 0) layout.offset += row * layout.strides[rows] + column * layout.strides[columns];
    layout.sizes.push_back(length);
    layout.strides.push_back(layout.strides[rows] + layout.strides[columns]);
    erase_dim(layout, std::max(rows, columns));
    erase_dim(layout, std::min(rows, columns));
    return layout;
  });
}

Tensor ShapeOps::unfold(const Tensor& self, int64_t dimension, int64_t size, int64_t step) {
  const int64_t dim = wrap_dim(dimension, self.dim());
  const int64_t whole = at_least_1d(self).size(dim);
  WEFT_CHECK(size >= 0 && size <= whole && step > 0,
             "cannot take windows of {} in steps of {} from dim {} of shape {}", size, step, dim,
             self.sizes());
  return restride(self, [&](Layout layout) {
    layout.strides.push_back(self.dim() == 0 ? 1 : layout.strides[dim]);
    layout.sizes.push_back(size);
    if (self.dim() > 0) {
      layout.sizes[dim] = (whole - size) / step + 1;
      layout.strides[dim] *= safe_step(self, dim, step);
    }
    check_sizes(layout.sizes);
    return layout;
  });
}

Tensor ShapeOps::as_strided(const Tensor& self, IntArrayRef size, IntArrayRef stride,
                            std::optional<int64_t> storage_offset) {
  const TensorImpl& impl = impl_of(self);
  const Layout layout = checked_layout(size, stride, storage_offset.value_or(impl.layout.offset));
  WEFT_CHECK(layout.numel() == 0 || layout.end() <= impl.capacity(),
             "shape {} with strides {} and offset {} reaches past the storage's {} elements", size,
             stride, layout.offset, impl.capacity());
  return make_view(self, layout, impl.dtype, [&](const Variable& x) {
    return Variable{{},
                    view_history(storage_history(impl, x.history),
                                 x.is_complex ? layout_of_parts(layout) : layout)};
  });
}

std::vector<Tensor> ShapeOps::split_with_sizes(const Tensor& self, IntArrayRef split_sizes,
                                               int64_t dim) {
  const int64_t whole = self.size(dim);
  std::vector<Tensor> pieces;
  int64_t start = 0;
  for (const int64_t length : split_sizes) {
    pieces.push_back(narrow(self, dim, start, length));
    start += length;
  }
  WEFT_CHECK(start == whole, "sizes {} do not add up to dim {} of shape {}", split_sizes, dim,
             self.sizes());
  return pieces;
}

std::vector<Tensor> ShapeOps::split(const Tensor& self, IntArrayRef split_size, int64_t dim) {
  return split_with_sizes(self, split_size, dim);
}

std::vector<Tensor> ShapeOps::split(const Tensor& self, int64_t split_size, int64_t dim) {
  const int64_t whole = self.size(dim);
  WEFT_CHECK(split_size > 0 || (split_size == 0 && whole == 0),
             "the size is {}, but must be positive", split_size);
  std::vector<Tensor> pieces;
  for (int64_t start = 0; start < whole || pieces.empty(); start += split_size) {
    pieces.push_back(narrow(self, dim, start, std::min(split_size, whole - start)));
  }
  return pieces;
}

std::vector<Tensor> ShapeOps::chunk(const Tensor& self, int64_t chunks, int64_t dim) {
  WEFT_CHECK(chunks > 0, "cannot make {} chunks", chunks);
  const int64_t whole = self.size(dim);
  return whole == 0 ? split_with_sizes(self, Dims(chunks, 0), dim)
                    : split(self, (whole - 1) / chunks + 1, dim);
}

std::vector<Tensor> ShapeOps::unbind(const Tensor& self, int64_t dim) {
  std::vector<Tensor> pieces(self.size(dim));
  for (int64_t k = 0; k < std::ssize(pieces); ++k) pieces[k] = select(self, dim, k);
  return pieces;
}

}  // namespace weft
