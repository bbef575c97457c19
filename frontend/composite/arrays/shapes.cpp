// Splits, joins and other arrangements.
#include <algorithm>

#include "frontend/composite/arrays/generated/definitions.h"
#include "frontend/composite/composite.h"
#include "frontend/ops/broadcast.h"

namespace weft {
namespace {

Tensors each_of(TensorList tensors, const auto& change) {
  Tensors changed;
  for (const Tensor& tensor : tensors) changed.push_back(change(tensor));
  return changed;
}

// The dim that hsplit, vsplit or dsplit cuts.
int64_t split_dim(const Tensor& x, int64_t dim, int64_t least_rank) {
  WEFT_CHECK(x.dim() >= least_rank, "shape {} has fewer than {} dims", x.sizes(), least_rank);
  return std::min(dim, x.dim() - 1);
}

Tensors split_evenly(const Tensor& x, int64_t count, int64_t dim) {
  WEFT_CHECK(count > 0 && x.size(dim) % count == 0,
             "dim {} of shape {} does not split into {} equal parts", dim, x.sizes(), count);
  return x.tensor_split(count, dim);
}

}  // namespace

Tensor ArraysOps::adjoint(const Tensor& self) {
  return self.dim() == 0 ? self.conj() : adjoint_of(self);
}
Tensor ArraysOps::fliplr(const Tensor& self) { return self.flip(split_dim(self, 1, 2)); }
Tensor ArraysOps::flipud(const Tensor& self) { return self.flip(split_dim(self, 0, 1)); }
Tensor ArraysOps::atleast_1d(const Tensor& self) { return at_least_1d(self); }

Tensor ArraysOps::atleast_2d(const Tensor& self) {
  return self.dim() < 2 ? at_least_1d(self).unsqueeze(0) : self;
}

Tensor ArraysOps::atleast_3d(const Tensor& self) {
  return self.dim() < 3 ? atleast_2d(self).unsqueeze(-1) : self;
}

// A value has one dtype, so the two tensors can only have memory in common.
Tensor ArraysOps::view(const Tensor& self, ScalarType dtype) {
  if (dtype == self.scalar_type()) return self.detach();
  Layout layout = layout_of(self);
  const int64_t from = self.element_size();
  const auto to = static_cast<int64_t>(elementSize(dtype));
  if (from != to) {
    WEFT_CHECK(self.dim() > 0 && self.stride(-1) == 1,
               "to view {} as {}, the last dim must have a stride of 1. Call contiguous() first.",
               self.scalar_type(), dtype);
    const auto rescale = [&](int64_t& count) {
      WEFT_CHECK(count * from % to == 0,
                 "shape {} with strides {} does not divide into elements of {}", self.sizes(),
                 self.strides(), dtype);
      count = count * from / to;
    };
    rescale(layout.sizes.back());
    rescale(layout.offset);
    std::for_each(layout.strides.begin(), layout.strides.end() - 1, rescale);
  }
  const Storage storage = self.storage();
  return from_blob(
             storage.mutable_data(), static_cast<int64_t>(storage.nbytes()) / to,
             [owner = self.detach()](void*) {}, self.options().dtype(dtype))
      .as_strided(layout.sizes, layout.strides, layout.offset);
}

Tensor ArraysOps::rot90(const Tensor& self, int64_t k, IntArrayRef dims) {
  WEFT_CHECK(dims.size() == 2 && self.dim() >= 2, "it turns in two dims, but got {} of shape {}",
             dims, self.sizes());
  wrap_dims(dims, self.dim());
  switch ((k % 4 + 4) % 4) {
    case 1: return self.flip(dims[1]).transpose(dims[0], dims[1]);
    case 2: return self.flip(dims);
    case 3: return self.flip(dims[0]).transpose(dims[0], dims[1]);
    default: return self.clone(MemoryFormat::Contiguous);
  }
}

Tensors ArraysOps::tensor_split(const Tensor& self, int64_t indices_or_sections, int64_t dim) {
  constexpr int64_t kMaxParts = 1 << 24;
  const int64_t parts = indices_or_sections;
  WEFT_CHECK(parts > 0 && parts <= kMaxParts, "cannot split into {} parts", parts);
  const int64_t size = self.size(dim);
  Dims ends;
  for (int64_t k = 1; k < parts; ++k)
    ends.push_back(k * (size / parts) + std::min(k, size % parts));
  return tensor_split(self, ends, dim);
}

Tensors ArraysOps::tensor_split(const Tensor& self, IntArrayRef indices_or_sections, int64_t dim) {
  Tensors parts;
  int64_t start = 0;
  for (const int64_t end : indices_or_sections)
    parts.push_back(self.slice(dim, std::exchange(start, end), end));
  parts.push_back(self.slice(dim, start));
  return parts;
}

Tensors ArraysOps::tensor_split(const Tensor& self, const Tensor& indices_or_sections,
                                int64_t dim) {
  const Tensor& given = indices_or_sections;
  WEFT_CHECK(given.scalar_type() == kInt64 && given.dim() <= 1,
             "the places must be an int64 number or vector");
  return given.dim() == 0 ? tensor_split(self, given.item<int64_t>(), dim)
                          : tensor_split(self, given.to_vector<int64_t>(), dim);
}

#define WEFT_SPLIT(name, dim, least_rank)                                             \
  Tensors ArraysOps::name(const Tensor& self, int64_t indices_or_sections) {          \
    return split_evenly(self, indices_or_sections, split_dim(self, dim, least_rank)); \
  }                                                                                   \
  Tensors ArraysOps::name(const Tensor& self, IntArrayRef indices_or_sections) {      \
    return tensor_split(self, indices_or_sections, split_dim(self, dim, least_rank)); \
  }
WEFT_SPLIT(hsplit, 1, 1)
WEFT_SPLIT(vsplit, 0, 2)
WEFT_SPLIT(dsplit, 2, 3)
#undef WEFT_SPLIT

Tensor ArraysOps::dstack(TensorList tensors) { return cat(each_of(tensors, atleast_3d), 2); }

Tensor ArraysOps::column_stack(TensorList tensors) {
  return cat(
      each_of(tensors, [](const Tensor& x) { return x.dim() < 2 ? x.reshape({x.numel(), 1}) : x; }),
      1);
}

Tensor ArraysOps::block_diag(TensorList tensors) {
  if (tensors.empty()) return zeros({1, 0});
  const Tensors blocks = each_of(tensors, atleast_2d);
  int64_t after = 0;
  for (const Tensor& block : blocks) {
    require_rank(block, 2, "block");
    after += block.size(1);
  }
  int64_t before = 0;
  return cat(each_of(blocks, [&](const Tensor& block) {
    after -= block.size(1);
    return constant_pad_nd(block, {std::exchange(before, before + block.size(1)), after});
  }));
}

Tensor ArraysOps::cartesian_prod(TensorList tensors) {
  for (const Tensor& tensor : tensors) require_rank(tensor, 1);
  if (tensors.size() == 1) return tensors[0];
  return stack(each_of(meshgrid(tensors, "ij"), [](const Tensor& x) { return x.flatten(); }), 1);
}

// Each round extends every choice so far by each element that may follow its last.
Tensor ArraysOps::combinations(const Tensor& self, int64_t r, bool with_replacement) {
  require_rank(self, 1);
  WEFT_CHECK(r >= 0 && r <= kMaxTensorRank, "cannot choose {} elements", r);
  if (r == 0) return empty({0}, self.options());
  const Tensor all = counting(self.numel(), self);
  Tensor chosen = all.unsqueeze(1);
  for (int64_t k = 1; k < r; ++k) {
    const Tensor found = (all >= chosen.slice(1, -1) + int{!with_replacement}).nonzero();
    chosen = cat({chosen.index_select(0, found.select(1, 0)), found.slice(1, 1)}, 1);
  }
  return self.index_select(0, chosen.flatten()).view(chosen.sizes());
}

Tensor ArraysOps::diagflat(const Tensor& self, int64_t offset) {
  return self.flatten().diag(offset);
}

Tensor ArraysOps::sum_to_size(const Tensor& self, IntArrayRef size) {
  if (size.empty()) return self.sum();
  if (self.sizes() == size) return self;
  WEFT_CHECK(self.sizes() == broadcast_sizes(size, self.sizes()),
             "shape {} does not broadcast to shape {}", size, self.sizes());
  const Dims lined_up = joined(Dims(self.dim() - size.size(), 1), size);
  Dims dims;
  for (int64_t dim = 0; dim < self.dim(); ++dim) {
    if (lined_up[dim] == 1) dims.push_back(dim);
  }
  return self.sum(dims, true).reshape(size);
}

Tensor ArraysOps::diff(const Tensor& self, int64_t n, int64_t dim, OptionalTensor prepend,
                       OptionalTensor append) {
  WEFT_CHECK(n >= 0 && self.dim() > 0, "cannot take {} differences of shape {}", n, self.sizes());
  if (n == 0) return self.clone();
  Tensor x = is_given(prepend) ? cat({*prepend, self}, dim) : self;
  if (is_given(append)) x = cat({x, *append}, dim);
  for (int64_t k = 0; k < n && x.size(dim) > 0; ++k) {
    const Tensor later = x.slice(dim, 1);
    const Tensor earlier = x.slice(dim, 0, -1);
    x = x.scalar_type() == kBool ? later ^ earlier : later - earlier;
  }
  return x;
}

}  // namespace weft
