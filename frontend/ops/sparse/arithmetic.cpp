// Element-wise ops, sums and products of sparse tensors.
#include <cmath>

#include "frontend/ops/sparse/forms.h"
#include "frontend/ops/sparse/generated/definitions.h"
#include "weft/generated/creation.h"
#include "weft/generated/indexing.h"
#include "weft/generated/shape.h"

namespace weft {
namespace {

bool is_one_number(const Operand& x) { return x.tensor() == nullptr || x.tensor()->dim() == 0; }

void check_same_shape(const Tensor& a, const Tensor& b) {
  WEFT_CHECK(a.sizes() == b.sizes(),
             "shapes {} and {} differ, and a sparse tensor does not broadcast", a.sizes(),
             b.sizes());
}

Tensor both_listed(const Tensor& a, const Tensor& b) {
  return make_sparse(cat({listed_values(a), listed_values(b)}),
                     {kSparse, to_dims(a.sizes()),
                      cat({pattern_of(a).coordinates, pattern_of(b).coordinates}, 1)});
}

// For each column of `coordinates`, a number that only equal columns share. All are below their
// count.
Tensor group_numbers(const Tensor& coordinates, IntArrayRef sizes) {
  const auto [places, order] = flat_positions(coordinates, sizes).sort();
  return places.scatter(
      0, order, (places != places.roll(1)).cumsum(0) % std::max<int64_t>(places.numel(), 1));
}

// Where both are sparse, only the places that both list are not 0.
Tensor product_of_both(const Tensor& a, const Tensor& b) {
  const Tensor numbers = group_numbers(pattern_of(both_listed(a, b)).coordinates, a.sizes());
  const auto [of_b, of_a] =
      matching_pairs(numbers.slice(0, a._nnz()), numbers.slice(0, 0, a._nnz()), numbers.numel());
  return make_sparse(
      listed_values(a).index_select(0, of_a) * listed_values(b).index_select(0, of_b),
      {kSparse, to_dims(a.sizes()), pattern_of(a).coordinates.index_select(1, of_a)});
}

// A place that is not listed counts as minus infinity.
Tensor softmax_of_listed(const Tensor& self, int64_t dim, std::optional<ScalarType> dtype,
                         bool as_log) {
  dim = wrap_existing_dim(dim, self.dim());
  const Tensor sorted = coalesced(self.to(dtype.value_or(self.scalar_type())));
  return map_values(sorted, [&](const Tensor& values) {
    const int64_t own = dim - self.sparse_dim() + 1;
    if (own > 0) return as_log ? values.log_softmax(own) : values.softmax(own);
    const Tensor others = pattern_of(sorted).coordinates.clone();
    others[dim] = 0;
    const Tensor groups = group_numbers(others, self.sizes());
    const Tensor largest = values.detach().index_reduce(0, groups, values.detach(), "amax", false);
    const Tensor shifted = values - largest.index_select(0, groups);
    const Tensor total =
        zeros_like(values).index_add(0, groups, shifted.exp()).index_select(0, groups);
    return as_log ? shifted - total.log() : shifted.exp() / total;
  });
}

}  // namespace

Tensor SparseForms::add(const Operand& self, const Operand& other, const Scalar& alpha) {
  WEFT_CHECK(self.tensor() != nullptr && is_sparse(other),
             "only a sparse tensor can be added to a sparse one. Put the dense one first, or use "
             "to_dense().");
  const Tensor& a = *self.tensor();
  const Tensor b = alpha.toComplexDouble() == 1.0 ? *other.tensor() : mul(other, alpha);
  check_same_shape(a, b);
  if (!is_sparse(a)) {
    const ScalarType dtype = result_type({a, b});
    Dims rows = to_dims(listed_values(b).sizes());
    rows[0] = product(b.sizes().slice(0, b.sparse_dim()));
    return a.to(dtype)
        .reshape(rows)
        .index_add(0, flat_positions(pattern_of(b).coordinates, b.sizes()),
                   listed_values(b).to(dtype))
        .view(a.sizes());
  }
  WEFT_CHECK(a.sparse_dim() == b.sparse_dim(), "one has {} sparse dims and the other {}",
             a.sparse_dim(), b.sparse_dim());
  const Tensor both = both_listed(a, b);
  // A running total, as of gradients, is tidied once it lists more values than it has places.
  const bool is_crowded = both._nnz() > product(a.sizes().slice(0, a.sparse_dim()));
  const bool were_tidy = pattern_of(a).is_coalesced && pattern_of(b).is_coalesced;
  return as_kind(is_crowded || were_tidy ? coalesced(both) : both, a.layout());
}

Tensor SparseForms::sub(const Operand& self, const Operand& other, const Scalar& alpha) {
  return add(self, is_sparse(other) ? Operand(other.tensor()->neg()) : other, alpha);
}

Tensor SparseForms::mul(const Operand& self, const Operand& other) {
  if (!is_sparse(self)) return mul(other, self);
  const Tensor& a = *self.tensor();
  if (is_sparse(other)) {
    check_same_shape(a, *other.tensor());
    return as_kind(coalesced(product_of_both(a, *other.tensor())), a.layout());
  }
  return map_values(a, [&](const Tensor& values) {
    return is_one_number(other)
               ? values.mul(other)
               : values * listed_values(other.tensor()->expand(a.sizes()).sparse_mask(a));
  });
}

Tensor SparseForms::div(const Operand& self, const Operand& other,
                        std::optional<std::string_view> rounding) {
  WEFT_CHECK(!is_sparse(other) && is_one_number(other),
             "a sparse tensor can be divided only by one number");
  const Tensor& a = *self.tensor();
  return map_values(rounding ? coalesced(a) : a,
                    [&](const Tensor& values) { return values.div(other, rounding); });
}

Tensor SparseForms::pow(const Operand& self, const Operand& exponent) {
  WEFT_CHECK(exponent.tensor() == nullptr && exponent.number().toBool(),
             "the power of a sparse tensor must be a number other than 0");
  return map_values(coalesced(*self.tensor()),
                    [&](const Tensor& values) { return values.pow(exponent); });
}

Tensor SparseForms::sum(const Tensor& self, Dtype dtype) { return listed_values(self).sum(dtype); }

// The result is dense if no sparse dim is left.
Tensor SparseForms::sum(const Tensor& self, OptionalIntArrayRef dim, bool keepdim, Dtype dtype) {
  const Axes axes = dim && !dim->empty() ? wrap_dims(*dim, self.dim()) : all_dims(self.dim());
  const Tensor& coordinates = pattern_of(self).coordinates;
  std::vector<Tensor> rows;
  Dims sizes;
  Dims of_values{listed_values(self).dim()};
  for (int64_t k = 0; k < self.dim(); ++k) {
    const bool is_summed = (axes & axis_bit(k)) != 0;
    if (k >= self.sparse_dim() && is_summed) of_values.push_back(k - self.sparse_dim() + 1);
    if (is_summed && !keepdim) continue;
    sizes.push_back(is_summed ? 1 : self.size(k));
    if (k < self.sparse_dim()) rows.push_back(coordinates[k] * int{!is_summed});
  }
  // With a dim of 1 that is always summed, the list of dims is never empty, which would mean all.
  Tensor values = listed_values(self).unsqueeze(-1).sum(of_values, keepdim, dtype);
  if (keepdim) values = values.squeeze(-1);
  if (rows.empty()) return values.sum(0, false, values.scalar_type());
  const Tensor result = coalesced(make_sparse(values, {kSparse, sizes, weft::stack(rows)}));
  return keepdim ? as_kind(result, self.layout()) : result;
}

Tensor SparseForms::mm(const Tensor& self, const Tensor& other) {
  WEFT_CHECK(self.dim() == 2 && other.dim() == 2 && self.size(1) == other.size(0),
             "matrices of shapes {} and {} cannot be multiplied", self.sizes(), other.sizes());
  check_same_dtype(self, other);
  if (!is_sparse(self)) return mm(other.t(), self.t()).t().contiguous();
  WEFT_CHECK(self.dense_dim() == 0 && (!is_sparse(other) || other.dense_dim() == 0),
             "a sparse matrix must have no dense dim");
  const Tensor& places = pattern_of(self).coordinates;
  const Tensor values = widen(listed_values(self));
  const Dims sizes{self.size(0), other.size(1)};
  if (!is_sparse(other)) {
    const Tensor terms = widen(other.index_select(0, places[1])) * values.unsqueeze(1);
    return zeros(sizes, terms.options()).index_add(0, places[0], terms).to(self.scalar_type());
  }
  const Tensor& others = pattern_of(other).coordinates;
  const auto [right, left] = matching_pairs(others[0], places[1], self.size(1));
  const Tensor terms = make_sparse(
      values.index_select(0, left) * listed_values(other).index_select(0, right),
      {kSparse, sizes,
       weft::stack({places[0].index_select(0, left), others[1].index_select(0, right)})});
  return as_kind(coalesced(terms), self.layout()).to(self.scalar_type());
}

Tensor SparseForms::mv(const Tensor& self, const Tensor& vector) {
  return mm(self, vector.unsqueeze(1)).squeeze(1);
}

// The matrices become the blocks of one diagonal.
Tensor SparseForms::bmm(const Tensor& self, const Tensor& other) {
  WEFT_CHECK(self.sparse_dim() == 3 && self.dim() == 3 && other.dim() == 3 &&
                 self.size(0) == other.size(0) && self.size(2) == other.size(1),
             "it takes a sparse batch and then a dense one, but shapes {} and {} are not those",
             self.sizes(), other.sizes());
  const Tensor& places = pattern_of(self).coordinates;
  const Tensor blocks = make_sparse(
      listed_values(self),
      {kSparse,
       {self.size(0) * self.size(1), self.size(0) * self.size(2)},
       weft::stack({places[0] * self.size(1) + places[1], places[0] * self.size(2) + places[2]})});
  return mm(blocks, other.flatten(0, 1)).view({self.size(0), self.size(1), other.size(2)});
}

Tensor SparseForms::matmul(const Tensor& self, const Tensor& other) {
  if (self.dim() == 3 && is_sparse(self)) return bmm(self, other);
  if (other.dim() == 1) return mv(self, other);
  if (other.dim() > 2) return matmul(other.mT(), self.t()).mT();
  if (self.dim() == 2) return mm(self, other);
  WEFT_CHECK(self.dim() > 0 && other.dim() == 2, "shapes {} and {} cannot be multiplied",
             self.sizes(), other.sizes());
  Dims sizes = to_dims(self.sizes());
  sizes.back() = other.size(1);
  return mm(self.unsqueeze(0).flatten(0, -2), other).view(sizes);
}

Tensor SparseForms::addmm(const Tensor& self, const Tensor& a, const Tensor& b, const Scalar& beta,
                          const Scalar& alpha) {
  Tensor product = a.mm(b) * alpha;
  if (!beta.toBool()) return product;
  return is_sparse(product) ? self * beta + product : product + self * beta;
}

Tensor SparseForms::linear(const Tensor& self, const Tensor& weight,
                           const std::optional<Tensor>& bias) {
  const Tensor product = self.matmul(weight.t());
  return is_given(bias) ? product + *bias : product;
}

Tensor SparseOps::sparse_softmax(const Tensor& self, int64_t dim, std::optional<ScalarType> dtype) {
  return softmax_of_listed(self, dim, dtype, false);
}
Tensor SparseOps::sparse_log_softmax(const Tensor& self, int64_t dim,
                                     std::optional<ScalarType> dtype) {
  return softmax_of_listed(self, dim, dtype, true);
}

Tensor SparseOps::sparse_sampled_addmm(const Tensor& self, const Tensor& mat1, const Tensor& mat2,
                                       const Scalar& beta, const Scalar& alpha) {
  WEFT_CHECK(self.sparse_dim() == 2 && mat1.dim() == 2 && mat2.dim() == 2 &&
                 mat1.size(1) == mat2.size(0) &&
                 self.sizes() == IntArrayRef({mat1.size(0), mat2.size(1)}),
             "the product of shapes {} and {} does not suit a sparse matrix of shape {}",
             mat1.sizes(), mat2.sizes(), self.sizes());
  const Tensor sorted = coalesced(self);
  const Tensor& places = pattern_of(sorted).coordinates;
  return map_values(sorted, [&](const Tensor& values) {
    return values * beta +
           (mat1.index_select(0, places[0]) * mat2.t().index_select(0, places[1])).sum(1) * alpha;
  });
}

}  // namespace weft
