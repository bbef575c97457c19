// Making sparse tensors, taking them apart, and converting between layouts.
#include "frontend/ops/sparse/forms.h"
#include "frontend/ops/sparse/generated/definitions.h"
#include "weft/autograd.h"
#include "weft/generated/creation.h"
#include "weft/generated/indexing.h"
#include "weft/generated/shape.h"

namespace weft {
namespace {

Tensor alias_of_values(const Tensor& tensor) {
  const TensorImpl& impl = any_impl_of(tensor);
  if (!GradMode::is_enabled() && !has_derivative(tensor))
    return make_alias(tensor, impl.layout, impl.dtype);
  return make_view(tensor, impl.layout, impl.dtype, [](const Variable& all) { return all; });
}

Tensor counts_of(const Tensor& keys, int64_t count) {
  return zeros(count, keys.options()).index_add(0, keys, ones_like(keys));
}

const SparsePattern& pattern_of_kind(const Tensor& sparse, LayoutKind kind) {
  WEFT_CHECK(sparse.layout() == kind, "it needs the layout {}, not {}", layout_name(kind),
             layout_name(sparse.layout()));
  return pattern_of(sparse);
}

Tensor sum_by_place(const Tensor& values, SparsePattern pattern) {
  const int64_t count = values.size(0);
  pattern.is_coalesced = true;
  if (count < 2) return make_sparse(values, std::move(pattern));
  const auto [places, order] = flat_positions(pattern.coordinates, pattern.sizes).sort();
  const Tensor is_first =
      cat({ones(1, places.options().dtype(kBool)), places.slice(0, 1) != places.slice(0, 0, -1)});
  const Tensor firsts = order.masked_select(is_first);
  pattern.coordinates = pattern.coordinates.index_select(1, firsts);
  Dims sizes = to_dims(values.sizes());
  sizes[0] = firsts.numel();
  return make_sparse(zeros(sizes, values.options())
                         .index_add(0, is_first.cumsum(0) - 1, values.index_select(0, order)),
                     std::move(pattern));
}

// Without a size, the tensor is just large enough for its coordinates.
Tensor from_parts(SparsePattern pattern, const Tensor& given, OptionalIntArrayRef size,
                  const TensorOptions& options) {
  const Tensor values = given.to(options.device_opt(), options.dtype_opt());
  const Tensor& coordinates = pattern.coordinates;
  WEFT_CHECK(coordinates.dim() == 2 && values.dim() > 0 && values.size(0) == coordinates.size(1),
             "indices of shape {} do not suit values of shape {}: they need a row for each sparse "
             "dim, and a column for each value",
             coordinates.sizes(), values.sizes());
  const int64_t rank = coordinates.size(0);
  Dims least(rank, 0);
  if (coordinates.numel() > 0) {
    least = to_dims((coordinates.amax(1) + 1).to_vector<int64_t>());
    const auto lowest = coordinates.min().item<int64_t>();
    WEFT_CHECK(lowest >= 0, "the index {} is negative", lowest);
  }
  for (size_t dim = 0; dim < pattern.sizes.size(); ++dim)
    least[dim] = std::max(least[dim], pattern.sizes[dim]);
  least.insert(least.end(), values.sizes().begin() + 1, values.sizes().end());
  pattern.sizes = size ? to_dims(*size) : least;
  check_sizes(pattern.sizes);
  WEFT_CHECK(pattern.sizes.size() == least.size() &&
                 IntArrayRef(pattern.sizes).slice(rank) == values.sizes().slice(1) &&
                 std::ranges::equal(least, pattern.sizes, std::less_equal()),
             "the indices and values need shape {}, which does not fit in {}", IntArrayRef(least),
             IntArrayRef(pattern.sizes));
  if (!options.requires_grad()) return make_sparse(values, std::move(pattern));
  return make_sparse(values.detach(), std::move(pattern)).requires_grad_();
}

Tensor compressed(LayoutKind kind, const Tensor& starts, const Tensor& others, const Tensor& values,
                  OptionalIntArrayRef size, const TensorOptions& options) {
  WEFT_CHECK(starts.dim() == 1 && others.dim() == 1 && starts.numel() > 0,
             "the indices have shapes {} and {}, but must be vectors: there are no batches",
             starts.sizes(), others.sizes());
  WEFT_CHECK(starts.scalar_type() == others.scalar_type() &&
                 (starts.scalar_type() == kInt32 || starts.scalar_type() == kInt64),
             "the indices are {} and {}, but must both be int32 or int64", starts.scalar_type(),
             others.scalar_type());
  const Tensor lengths = (starts.slice(0, 1) - starts.slice(0, 0, -1)).to(kInt64);
  WEFT_CHECK(starts[0].item<int64_t>() == 0 && starts[-1].item<int64_t>() == others.numel() &&
                 (lengths >= 0).all().item<bool>(),
             "the compressed indices must rise from 0 to the number of values, {}", others.numel());
  const size_t dim = kind == kSparseCsr ? 0 : 1;
  WEFT_CHECK(!size || (size->size() >= 2 && (*size)[dim] == lengths.numel()),
             "{} compressed indices do not suit shape {}", starts.numel(), *size);
  std::array rows{repeat_interleave(lengths, std::optional(others.numel())), others.to(kInt64)};
  Dims least{lengths.numel(), 0};
  std::swap(rows[0], rows[dim]);
  std::swap(least[0], least[dim]);
  const Tensor coordinates = stack({rows[0], rows[1]});
  return from_parts({kind, least, coordinates, true, starts.clone(), others.clone()}, values, size,
                    options);
}

}  // namespace

const SparsePattern& pattern_of(const Tensor& sparse) {
  WEFT_CHECK(is_sparse(sparse), "it needs a sparse tensor. Use to_sparse().");
  return *any_impl_of(sparse).pattern;
}

Tensor listed_values(const Tensor& sparse) {
  pattern_of(sparse);
  return alias_of_values(sparse);
}

Tensor make_sparse(const Tensor& values, SparsePattern pattern) {
  Tensor result = alias_of_values(values);
  for (Tensor* part : {&pattern.coordinates, &pattern.starts, &pattern.others}) {
    if (part->defined() && part->device() != values.device()) *part = part->to(values.device());
  }
  impl_of(result).pattern = std::make_shared<SparsePattern>(std::move(pattern));
  return result;
}

Tensor map_values(const Tensor& sparse, absl::FunctionRef<Tensor(const Tensor&)> change) {
  const Tensor values = listed_values(sparse);
  const Tensor changed = change(values);
  return changed.is_same(values) ? sparse : make_sparse(changed, pattern_of(sparse));
}

Tensor coalesced(const Tensor& sparse) {
  const SparsePattern& pattern = pattern_of(sparse);
  return pattern.is_coalesced ? sparse : sum_by_place(listed_values(sparse), pattern);
}

// CSC is the CSR of the transpose.
Tensor as_kind(const Tensor& sparse, LayoutKind kind) {
  const SparsePattern& pattern = pattern_of(sparse);
  if (pattern.kind == kind) return sparse;
  if (kind == kSparse)
    return make_sparse(listed_values(sparse),
                       {kSparse, pattern.sizes, pattern.coordinates, pattern.kind == kSparseCsr});
  WEFT_CHECK(sparse.sparse_dim() == 2, "CSR and CSC have two sparse dims, not {}",
             sparse.sparse_dim());
  if (kind == kSparseCsc) return as_kind(sparse.transpose(0, 1), kSparseCsr).transpose(0, 1);
  const Tensor sorted = coalesced(as_kind(sparse, kSparse));
  const Tensor& coordinates = pattern_of(sorted).coordinates;
  const Tensor starts = counts_of(coordinates[0] + 1, sparse.size(0) + 1).cumsum(0);
  return make_sparse(listed_values(sorted),
                     {kind, pattern.sizes, coordinates, true, starts, coordinates[1].clone()});
}

Tensor flat_positions(const Tensor& coordinates, IntArrayRef sizes) {
  Tensor positions = zeros(coordinates.size(1), coordinates.options());
  for (int64_t dim = 0; dim < coordinates.size(0); ++dim)
    positions = positions * sizes[dim] + coordinates[dim];
  return positions;
}

std::pair<Tensor, Tensor> matching_pairs(const Tensor& keys, const Tensor& wanted, int64_t count) {
  const Tensor counts = counts_of(keys, count);
  const Tensor repeats = counts.index_select(0, wanted);
  const Tensor askers = repeat_interleave(repeats);
  // The keys of one number are a run once they are sorted. Each pair takes the next of its run.
  const Tensor shifts = counts.cumsum(0).index_select(0, wanted) - repeats.cumsum(0);
  return {keys.argsort().index_select(
              0, arange(askers.numel(), keys.options()) + shifts.index_select(0, askers)),
          askers};
}

Tensor& replace_sparse(const Tensor& self, const Tensor& result) {
  WEFT_CHECK(!GradMode::is_enabled() || !result.requires_grad(),
             "a sparse tensor cannot be changed in place while gradients are tracked. Use the "
             "out-of-place op.");
  WEFT_CHECK(is_sparse(result) && result.sizes() == self.sizes() &&
                 can_cast(result.scalar_type(), self.scalar_type()),
             "the result does not fit in place into a sparse tensor of {} with shape {}. Use the "
             "out-of-place op.",
             self.scalar_type(), self.sizes());
  self.set_data(as_kind(result, self.layout()).to(self.device(), self.scalar_type()));
  return chain(self);
}

// Values that share a place each get its whole gradient, which the tensor must list once.
Tensor gradient_with_pattern(const Tensor& of_values, const SparsePattern& pattern) {
  if (pattern.is_coalesced) return make_sparse(of_values, pattern);
  return map_values(sum_by_place(of_values, pattern), [&](const Tensor& sums) {
    return sums / listed_values(sum_by_place(ones_like(of_values), pattern));
  });
}

Tensor rows_with_sparse_gradient(const Tensor& table, const Tensor& rows) {
  Tensor result = table.detach().index_select(0, rows).requires_grad_();
  History& leaf = *impl_of(result).history;
  leaf.receiver = detail::TensorAccess::pointer(table);
  leaf.rows = rows.to(kInt64, false, true);
  return result;
}

Tensor SparseOps::sparse_coo_tensor(const Tensor& indices, const Tensor& values,
                                    OptionalIntArrayRef size, const TensorOptions& options) {
  return from_parts(
      {kSparse, {}, indices.to(kInt64, false, true), indices.dim() == 2 && indices.size(1) < 2},
      values, size, options);
}

Tensor SparseOps::sparse_csr_tensor(const Tensor& crow_indices, const Tensor& col_indices,
                                    const Tensor& values, OptionalIntArrayRef size,
                                    const TensorOptions& options) {
  return compressed(kSparseCsr, crow_indices, col_indices, values, size, options);
}

Tensor SparseOps::sparse_csc_tensor(const Tensor& ccol_indices, const Tensor& row_indices,
                                    const Tensor& values, OptionalIntArrayRef size,
                                    const TensorOptions& options) {
  return compressed(kSparseCsc, ccol_indices, row_indices, values, size, options);
}

Tensor SparseOps::to_sparse(const Tensor& self, std::optional<int64_t> sparse_dim) {
  if (is_sparse(self)) {
    WEFT_CHECK(!sparse_dim || sparse_dim == self.sparse_dim(), "it has {} sparse dims already",
               self.sparse_dim());
    return as_kind(self, kSparse);
  }
  const int64_t rank = sparse_dim.value_or(self.dim());
  WEFT_CHECK(rank >= int{self.dim() > 0} && rank <= self.dim(),
             "a tensor of shape {} cannot have {} sparse dims", self.sizes(), rank);
  const Tensor is_listed = rank == self.dim() ? self != 0 : (self != 0).flatten(rank).any(-1);
  const SparsePattern pattern{kSparse, to_dims(self.sizes()), is_listed.nonzero().t().contiguous(),
                              true};
  return sparse_mask(self,
                     make_sparse(empty(pattern.coordinates.size(1), self.options()), pattern));
}

Tensor SparseOps::to_sparse_coo(const Tensor& self) { return to_sparse(self); }
Tensor SparseOps::to_sparse_csr(const Tensor& self) {
  return as_kind(is_sparse(self) ? self : to_sparse(self), kSparseCsr);
}
Tensor SparseOps::to_sparse_csc(const Tensor& self) {
  return as_kind(is_sparse(self) ? self : to_sparse(self), kSparseCsc);
}

Tensor SparseOps::to_dense(const Tensor& self) {
  return is_sparse(self) ? SparseForms::add(zeros(self.sizes(), self.options()), self, 1) : self;
}

Tensor SparseOps::sparse_mask(const Tensor& self, const Tensor& mask) {
  const SparsePattern& pattern = pattern_of(mask);
  WEFT_CHECK(self.sizes() == mask.sizes(), "the tensor has shape {}, but the mask {}", self.sizes(),
             mask.sizes());
  Dims sizes = to_dims(self.sizes().slice(mask.sparse_dim()));
  sizes.insert(sizes.begin(), product(self.sizes().slice(0, mask.sparse_dim())));
  return make_sparse(to_dense(self).reshape(sizes).index_select(
                         0, flat_positions(pattern.coordinates, pattern.sizes)),
                     pattern);
}

Tensor SparseOps::coalesce(const Tensor& self) {
  pattern_of_kind(self, kSparse);
  return coalesced(self);
}
bool SparseOps::is_coalesced(const Tensor& self) {
  return pattern_of_kind(self, kSparse).is_coalesced;
}

Tensor SparseOps::indices(const Tensor& self) {
  WEFT_CHECK(is_coalesced(self), "some may be listed twice. Call coalesce() first.");
  return _indices(self);
}
Tensor SparseOps::values(const Tensor& self) {
  WEFT_CHECK(pattern_of(self).is_coalesced, "some may share a place. Call coalesce() first.");
  return listed_values(self);
}
// Tensors share patterns, so the indices are given as copies.
Tensor SparseOps::_indices(const Tensor& self) {
  return pattern_of_kind(self, kSparse).coordinates.clone();
}
Tensor SparseOps::_values(const Tensor& self) { return listed_values(self).detach(); }
Tensor SparseOps::crow_indices(const Tensor& self) {
  return pattern_of_kind(self, kSparseCsr).starts.clone();
}
Tensor SparseOps::col_indices(const Tensor& self) {
  return pattern_of_kind(self, kSparseCsr).others.clone();
}
Tensor SparseOps::ccol_indices(const Tensor& self) {
  return pattern_of_kind(self, kSparseCsc).starts.clone();
}
Tensor SparseOps::row_indices(const Tensor& self) {
  return pattern_of_kind(self, kSparseCsc).others.clone();
}

}  // namespace weft
