// Products that come down to a matmul, and distances.
#include <algorithm>

#include "frontend/composite/algebra/generated/definitions.h"
#include "frontend/composite/composite.h"
#include "frontend/ops/autocast.h"
#include "frontend/ops/broadcast.h"

namespace weft {
namespace {

// As in `addmm`, a beta of 0 ignores even a NaN in x.
Tensor scaled_sum(const Tensor& x, const Scalar& beta, const Tensor& term, const Scalar& alpha) {
  const Tensor base = x.expand(term.sizes());
  const Tensor scaled = beta.toBool() ? base : where(zeros_like(base, kBool), base, false);
  return in_floats(scaled, term,
                   [&](const Tensor& a, const Tensor& b) { return a * beta + b * alpha; });
}

Tensor add_scaled(const Tensor& x, const Scalar& beta, const Tensor& term, const Scalar& alpha) {
  const ScalarType dtype = result_type({x, term});
  if (is_inexact(dtype)) return scaled_sum(x, beta, term, alpha);
  const auto in_dtype = [&](const Scalar& number) {
    return full({}, number, x.options().dtype(dtype));
  };
  return x.expand(term.sizes()) * in_dtype(beta) + term * in_dtype(alpha);
}

// The cheapest order for a chain of products, by dynamic programming.
class Chain {
 public:
  explicit Chain(const Tensors& matrices) : matrices_(matrices), count_(matrices.size()) {
    std::vector<double> cost(count_ * count_);
    splits_.resize(cost.size());
    for (size_t length = 1; length < count_; ++length) {
      for (size_t first = 0, last = length; last < count_; ++first, ++last) {
        double& best = cost[first * count_ + last] = kInfinity;
        for (size_t split = first; split < last; ++split) {
          const double own =
              cost[first * count_ + split] + cost[(split + 1) * count_ + last] +
              static_cast<double>(matrices[first].size(0)) *
                  static_cast<double>(matrices[split].size(1) * matrices[last].size(1));
          if (own < best) std::tie(best, splits_[first * count_ + last]) = std::pair(own, split);
        }
      }
    }
  }

  Tensor multiply(size_t first, size_t last) const {
    if (first == last) return matrices_[first];
    const size_t split = splits_[first * count_ + last];
    return multiply(first, split).mm(multiply(split + 1, last));
  }

 private:
  const Tensors& matrices_;
  size_t count_;
  std::vector<size_t> splits_;
};

}  // namespace

Tensor AlgebraOps::addmv(const Tensor& self, const Tensor& mat, const Tensor& vec,
                         const Scalar& beta, const Scalar& alpha) {
  check_same_dtype(self, mat);
  check_same_dtype(mat, vec);
  return add_scaled(self, beta, widen(mat).mv(widen(vec)), alpha).to(self.scalar_type());
}

Tensor AlgebraOps::addr(const Tensor& self, const Tensor& vec1, const Tensor& vec2,
                        const Scalar& beta, const Scalar& alpha) {
  return add_scaled(self, beta, widen(vec1).outer(widen(vec2)), alpha)
      .to(result_type({self, vec1, vec2}));
}

Tensor AlgebraOps::addbmm(const Tensor& self, const Tensor& batch1, const Tensor& batch2,
                          const Scalar& beta, const Scalar& alpha) {
  require_rank(batch1, 3, "first batch");
  require_rank(batch2, 3, "second batch");
  WEFT_CHECK(batch1.size(0) == batch2.size(0), "batches of shapes {} and {} do not match",
             batch1.sizes(), batch2.sizes());
  return addmm(self, batch1.transpose(0, 1).flatten(1), batch2.flatten(0, 1), beta, alpha);
}

Tensor AlgebraOps::inner(const Tensor& self, const Tensor& other) {
  if (self.dim() == 0 || other.dim() == 0) return self * other;
  WEFT_CHECK(self.size(-1) == other.size(-1), "shapes {} and {} differ in their last dims",
             self.sizes(), other.sizes());
  return tensordot(self, other, -1, -1);
}

Tensor AlgebraOps::vdot(const Tensor& self, const Tensor& other) { return self.conj().dot(other); }

Tensor AlgebraOps::kron(const Tensor& self, const Tensor& other) {
  Dims outer;
  Dims within;
  Dims sizes;
  for (int64_t dim = -std::max(self.dim(), other.dim()); dim < 0; ++dim) {
    const auto size_of = [&](const Tensor& x) { return -dim <= x.dim() ? x.size(dim) : 1; };
    outer.insert(outer.end(), {size_of(self), 1});
    within.insert(within.end(), {1, size_of(other)});
    sizes.push_back(size_of(self) * size_of(other));
  }
  return (self.reshape(outer) * other.reshape(within)).reshape(sizes);
}

Tensor AlgebraOps::tensordot(const Tensor& self, const Tensor& other, IntArrayRef dims_self,
                             IntArrayRef dims_other) {
  WEFT_CHECK(dims_self.size() == dims_other.size(), "the dims {} and {} are not equally many",
             dims_self, dims_other);
  // In PyTorch, a product of two vectors is not lowered, nor is any on a GPU.
  if (autocast_applies()) {
    const auto has_one_row = [](const Tensor& x, IntArrayRef dims) {
      int64_t summed = 1;
      for (const int64_t dim : dims) summed *= x.size(dim);
      return summed == x.numel();
    };
    const bool is_dot = has_one_row(self, dims_self) && has_one_row(other, dims_other);
    const Autocast cast(is_dot ? Autocast::kNone : Autocast::kLower, Autocast::kWidest,
                        {self, other});
    return AlgebraOps::tensordot(cast(self), cast(other), dims_self, dims_other);
  }
  check_same_dtype(self, other);
  const auto count = std::ssize(dims_self);
  const Dims order = Layout::contiguous(Dims(count, 2)).memory_order();
  Tensor a = self.movedim(dims_self, order);
  Tensor b = other.movedim(dims_other, order);
  const Dims shared = broadcast_sizes(a.sizes().slice(0, count), b.sizes().slice(0, count));
  const Dims sizes = joined(a.sizes().slice(count), b.sizes().slice(count));
  for (Tensor* x : {&a, &b}) {
    const IntArrayRef own = x->sizes().slice(count);
    *x = x->expand(joined(shared, own)).reshape({product(shared), product(own)});
  }
  return a.t().mm(b).view(sizes);
}

Tensor AlgebraOps::linalg_cross(const Tensor& self, const Tensor& other, int64_t dim) {
  check_same_dtype(self, other);
  WEFT_CHECK(self.dim() == other.dim() && self.size(dim) == 3 && other.size(dim) == 3 &&
                 self.scalar_type() != kBool,
             "it needs numbers with 3 along dim {}, but got shapes {} and {}", dim, self.sizes(),
             other.sizes());
  const Tensor a = widen(self);
  const Tensor b = widen(other);
  return (a.roll(-1, dim) * b.roll(1, dim) - a.roll(1, dim) * b.roll(-1, dim))
      .to(self.scalar_type())
      .contiguous();
}

Tensor AlgebraOps::cross(const Tensor& self, const Tensor& other, std::optional<int64_t> dim) {
  const auto* first = std::ranges::find(self.sizes().begin(), self.sizes().end(), 3);
  WEFT_CHECK(first != self.sizes().end() || dim, "shape {} has no dim of size 3", self.sizes());
  return linalg_cross(self, other, dim.value_or(first - self.sizes().begin()));
}

Tensor AlgebraOps::linalg_vecdot(const Tensor& self, const Tensor& other, int64_t dim) {
  check_same_dtype(self, other);
  WEFT_CHECK(is_inexact(self.scalar_type()), "not defined for {}", self.scalar_type());
  return (widen(self).conj() * widen(other)).sum(dim).to(self.scalar_type());
}

Tensor AlgebraOps::linalg_multi_dot(TensorList tensors) {
  constexpr size_t kMaxMatrices = 1000;
  WEFT_CHECK(tensors.size() >= 2 && tensors.size() <= kMaxMatrices,
             "it takes from 2 to {} tensors, not {}", kMaxMatrices, tensors.size());
  Tensors matrices = tensors.vec();
  if (tensors.front().dim() == 1) matrices.front() = tensors.front().unsqueeze(0);
  if (tensors.back().dim() == 1) matrices.back() = tensors.back().unsqueeze(1);
  for (const Tensor& matrix : matrices) require_rank(matrix, 2, "matrix");
  return Chain(matrices)
      .multiply(0, matrices.size() - 1)
      .view(joined(leading(tensors.front(), 1), tensors.back().sizes().slice(1)));
}

Tensor AlgebraOps::chain_matmul(TensorList matrices) {
  for (const Tensor& matrix : matrices) require_rank(matrix, 2, "matrix");
  return matrices.size() == 1 ? matrices[0].clone() : linalg_multi_dot(matrices);
}

Tensor AlgebraOps::vander(const Tensor& x, std::optional<int64_t> columns, bool increasing) {
  require_rank(x, 1);
  const int64_t count = columns.value_or(x.numel());
  WEFT_CHECK(count >= 0, "cannot make {} columns", count);
  const Tensor powers = linalg_vander(x, std::max<int64_t>(count, 2)).slice(1, 0, count);
  return increasing ? powers : powers.flip(1);
}

Tensor AlgebraOps::linalg_vander(const Tensor& x, std::optional<int64_t> columns) {
  const Tensor column = at_least_1d(x).unsqueeze(-1);
  const int64_t count = columns.value_or(column.size(-2));
  WEFT_CHECK(count > 1, "it needs more than one column, not {}", count);
  return constant_pad_nd(column.expand(with_size(column.sizes(), -1, count - 1)).cumprod(-1),
                         {1, 0}, 1);
}

Tensor AlgebraOps::dist(const Tensor& self, const Tensor& other, const Scalar& p) {
  return (self - other).norm(p);
}

// The differences fuse into the reduction, so they take no memory and lose no digits, as a matmul
// would.
Tensor AlgebraOps::cdist(const Tensor& x1, const Tensor& x2, double p,
                         std::string_view compute_mode) {
  require_floats(x1);
  WEFT_CHECK(x1.dim() >= 2 && x2.dim() >= 2 && x1.size(-1) == x2.size(-1) && p >= 0,
             "cannot take distances of order {} between shapes {} and {}", p, x1.sizes(),
             x2.sizes());
  WEFT_CHECK_AS(ValueError, compute_mode.find("use_mm_for_euclid_dist") != std::string_view::npos,
                "there is no compute_mode {}", compute_mode);
  return (x1.unsqueeze(-2) - x2.unsqueeze(-3)).norm(p, -1);
}

Tensor AlgebraOps::pdist(const Tensor& self, double p) {
  require_rank(self, 2);
  require_floats(self);
  WEFT_CHECK(p >= 0, "the order {} is negative", p);
  const Tensor pairs = triu_indices(self.size(0), self.size(0), 1, self.device());
  return (self.index_select(0, pairs[0]) - self.index_select(0, pairs[1])).norm(p, -1);
}

}  // namespace weft
