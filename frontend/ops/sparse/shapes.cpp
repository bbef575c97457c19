// Ops that move a sparse tensor's values about, which is arithmetic on its coordinates.
#include <numeric>

#include "frontend/ops/sparse/forms.h"
#include "weft/factories.h"
#include "weft/generated/creation.h"
#include "weft/generated/indexing.h"
#include "weft/generated/shape.h"

namespace weft {
namespace {

// The dim of the values that stands for a dense dim of the tensor.
int64_t in_values(const Tensor& sparse, int64_t dim) { return dim - sparse.sparse_dim() + 1; }

}  // namespace

Tensor SparseForms::zeros_like(const Tensor& self, const TensorOptions& options,
                               Format /*format*/) {
  const Tensor none = listed_values(self).detach().slice(0, 0, 0);
  const Tensor empty = make_sparse(
      none.to(options.device_opt(), options.dtype_opt(), false, true),
      {kSparse, to_dims(self.sizes()), pattern_of(self).coordinates.slice(1, 0, 0), true});
  return as_kind(empty, self.layout()).requires_grad_(options.requires_grad());
}

Tensor& SparseForms::zero_(const Tensor& self) {
  return replace_sparse(self, zeros_like(self, {}, {}));
}

Tensor& SparseForms::copy_(const Tensor& self, const Tensor& other, bool /*non_blocking*/) {
  WEFT_CHECK(self.layout() == other.layout(),
             "the two layouts differ. Use to_dense() or to_sparse().");
  return replace_sparse(self, other.to(self.scalar_type(), false, true));
}

Tensor SparseForms::permute(const Tensor& self, IntArrayRef dims) {
  const int64_t rank = self.sparse_dim();
  WEFT_CHECK(std::ssize(dims) == self.dim(), "{} is no order of the dims of shape {}", dims,
             self.sizes());
  wrap_dims(dims, self.dim());
  SparsePattern pattern = pattern_of(self);
  std::vector<int64_t> of_coordinates;
  Dims of_values{0};
  for (int64_t k = 0; k < self.dim(); ++k) {
    const int64_t dim = wrap_dim(dims[k], self.dim());
    WEFT_CHECK((dim < rank) == (k < rank), "a sparse dim cannot trade places with a dense one");
    pattern.sizes[k] = self.size(dim);
    k < rank ? of_coordinates.push_back(dim) : of_values.push_back(in_values(self, dim));
  }
  if (!std::ranges::is_sorted(of_coordinates)) {
    pattern.coordinates =
        pattern.coordinates.index_select(0, tensor(of_coordinates, pattern.coordinates.options()));
    pattern.is_coalesced = pattern.kind != kSparse;
    if (pattern.kind != kSparse)
      pattern.kind = pattern.kind == kSparseCsr ? kSparseCsc : kSparseCsr;
  }
  return make_sparse(listed_values(self).permute(of_values), std::move(pattern));
}

Tensor SparseForms::transpose(const Tensor& self, int64_t dim0, int64_t dim1) {
  Dims dims(self.dim());
  std::iota(dims.begin(), dims.end(), 0);
  if (self.dim() > 0) std::swap(dims[wrap_dim(dim0, self.dim())], dims[wrap_dim(dim1, self.dim())]);
  return permute(self, dims);
}

Tensor SparseForms::t(const Tensor& self) {
  WEFT_CHECK(self.dim() <= 2, "shape {} is no matrix. Use transpose().", self.sizes());
  return transpose(self, 0, -1);
}

Tensor SparseForms::unsqueeze(const Tensor& self, int64_t dim) {
  dim = wrap_dim(dim, self.dim() + 1);
  SparsePattern pattern = pattern_of(as_kind(self, kSparse));
  pattern.sizes.insert(pattern.sizes.begin() + dim, 1);
  if (dim > self.sparse_dim())
    return make_sparse(listed_values(self).unsqueeze(in_values(self, dim)), std::move(pattern));
  const Tensor& old = pattern.coordinates;
  pattern.coordinates =
      weft::cat({old.slice(0, 0, dim), old.new_zeros({1, self._nnz()}), old.slice(0, dim)});
  return make_sparse(listed_values(self), std::move(pattern));
}

Tensor SparseForms::select(const Tensor& self, int64_t dim, int64_t index) {
  dim = wrap_existing_dim(dim, self.dim());
  const int64_t size = self.size(dim);
  WEFT_CHECK_AS(IndexError, index >= -size && index < size,
                "index {} is out of range for dim {} of shape {}", index, dim, self.sizes());
  return sum(index_select(self, dim, full(1, (index + size) % size, self.options().dtype(kInt64))),
             dim, false, self.scalar_type());
}

Tensor SparseForms::index_select(const Tensor& self, int64_t dim, const Tensor& index) {
  dim = wrap_existing_dim(dim, self.dim());
  WEFT_CHECK(index.dim() == 1, "the index has shape {}, but must be a vector", index.sizes());
  SparsePattern pattern = pattern_of(as_kind(self, kSparse));
  pattern.sizes[dim] = index.numel();
  if (dim >= self.sparse_dim())
    return make_sparse(listed_values(self).index_select(in_values(self, dim), index),
                       std::move(pattern));
  const auto [taken, places] = matching_pairs(pattern.coordinates[dim], index, self.size(dim));
  pattern.coordinates = pattern.coordinates.index_select(1, taken);
  pattern.coordinates[dim] = places;
  pattern.is_coalesced = false;
  return make_sparse(listed_values(self).index_select(0, taken), std::move(pattern));
}

Tensor SparseForms::cat(TensorList tensors, int64_t dim) {
  const Tensor& first = tensors[0];
  dim = wrap_existing_dim(dim, first.dim());
  WEFT_CHECK(dim < first.sparse_dim(), "sparse tensors are joined only along a sparse dim");
  Dims sizes = to_dims(first.sizes());
  sizes[dim] = 0;
  std::vector<Tensor> coordinates;
  std::vector<Tensor> values;
  for (const Tensor& piece : tensors) {
    Dims own = pattern_of(piece).sizes;
    if (piece.dim() == first.dim()) own[dim] = sizes[dim];
    WEFT_CHECK(own == sizes && piece.sparse_dim() == first.sparse_dim(),
               "shapes {} and {} differ in more than dim {}", first.sizes(), piece.sizes(), dim);
    coordinates.emplace_back(pattern_of(piece).coordinates.clone())[dim] += sizes[dim];
    values.push_back(listed_values(piece));
    sizes[dim] += piece.size(dim);
  }
  return make_sparse(weft::cat(values), {kSparse, sizes, weft::cat(coordinates, 1)});
}

Tensor SparseForms::stack(TensorList tensors, int64_t dim) {
  std::vector<Tensor> pieces;
  for (const Tensor& piece : tensors) pieces.push_back(unsqueeze(piece, dim));
  return cat(pieces, dim);
}

}  // namespace weft
