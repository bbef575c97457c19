// Functions of matrices, and problems that the decompositions solve.
#include <cmath>

#include "frontend/composite/algebra/generated/definitions.h"
#include "frontend/composite/algebra/matrices.h"
#include "frontend/composite/composite.h"

namespace weft {
namespace {

// Singular values up to this count as 0.
Tensor cutoff(const Tensor& a, const Tensor& values, const std::optional<Operand>& atol,
              const std::optional<Operand>& rtol) {
  const Tensor zero = zeros({}, values.options());
  const auto column = [&](const Operand& x) { return zero.add(x).unsqueeze(-1); };
  const Tensor absolute = column(atol.value_or(0));
  const double usual =
      epsilon_of(a.scalar_type()) * static_cast<double>(std::max(a.size(-1), a.size(-2)));
  const Tensor relative = rtol ? column(*rtol) : where(absolute > 0, zero, usual);
  return maximum(absolute, relative * constant_pad_nd(values.detach(), {0, 1}).amax(-1, true));
}

// Golub and Pereyra's formula, which needs no gaps between the singular values.
Tensor pinv_rule(const Tensors& in, const Tensor& inverse, const Tensor& grad,
                 size_t /*position*/) {
  const Tensor& a = in[0];
  const Tensor turned = adjoint_of(inverse);
  const Tensor left = adjoint_of(grad).matmul(inverse).matmul(turned);
  const Tensor right = turned.matmul(inverse).matmul(adjoint_of(grad));
  return left - a.matmul(inverse).matmul(left) + right - right.matmul(inverse).matmul(a) -
         turned.matmul(grad).matmul(turned);
}

// Scaling and squaring. Below a norm of 1, Taylor's series needs 18 terms for float64.
Tensor exponential(const Tensor& a) {
  constexpr int kTerms = 18;
  const Tensor norms = a.detach().abs().sum(-2, true).amax(-1, true);
  const Tensor halvings = where(norms.isfinite(), norms.log2().ceil().clamp_min(0), 0);
  const Tensor small = a * (-halvings).exp2();
  const Tensor one = identities(a, a.size(-1));
  Tensor sum = one;
  for (int k = kTerms; k > 0; --k) sum = one + small.matmul(sum) / k;
  for (int k = 0, most = across_examples(halvings).max().item<int>(); k < most; ++k)
    sum = where(halvings > k, sum.matmul(sum), sum);
  return sum;
}

Tensor condition_by_inverse(const Tensor& a, const auto& norm) {
  require_square(a);
  const auto [inverse, info] = linalg_inv_ex(a);
  return where(info > 0, kInfinity, norm(a) * norm(inverse));
}

}  // namespace

Tensor AlgebraOps::matrix_power(const Tensor& self, int64_t n) {
  require_square(self);
  if (n == 0)
    return where(zeros_like(self, kBool), self, identities(self, self.size(-1))).contiguous();
  Tensor square = n < 0 ? linalg_inv(self) : self;
  Tensor power;
  for (uint64_t bits = n < 0 ? -static_cast<uint64_t>(n) : n; bits != 0; bits /= 2) {
    if (bits % 2 == 1) power = power.defined() ? power.matmul(square) : square.clone();
    if (bits > 1) square = square.matmul(square);
  }
  return power;
}

Tensor AlgebraOps::matrix_exp(const Tensor& self) {
  require_square(self);
  WEFT_CHECK(is_inexact(self.scalar_type()), "not defined for {}", self.scalar_type());
  if (self.numel() == 0) return self.clone();
  return exponential(self.to(self.is_complex() ? kComplexDouble : kFloat64)).to(self.scalar_type());
}

Pair AlgebraOps::slogdet(const Tensor& self) { return linalg_slogdet(self); }

Tensor AlgebraOps::logdet(const Tensor& self) {
  const auto [sign, size] = linalg_slogdet(self);
  return self.is_complex() ? sign.log() + size : where(sign < 0, kNaN, size);
}

Triple AlgebraOps::svd(const Tensor& self, bool some, bool compute_uv) {
  if (compute_uv) {
    const auto [u, s, vh] = linalg_svd(self, !some);
    return {u, s, adjoint_of(vh)};
  }
  const Tensor values = linalg_svdvals(self);
  return {zeros_like(identities(self, self.size(-2))), values,
          zeros_like(identities(self, self.size(-1)))};
}

Tensor AlgebraOps::linalg_pinv(const Tensor& self, const std::optional<Operand>& atol,
                               const std::optional<Operand>& rtol, bool hermitian) {
  const Tensor a = self.detach();
  const auto mirrored = [&] {
    const Tensor half = (a.tril() + a.tril(-1)) / 2;
    return half + adjoint_of(half);
  };
  const auto [u, s, vh] = linalg_svd(hermitian ? mirrored() : a, false);
  const Tensor inverted = where(s > cutoff(a, s, atol, rtol), s.reciprocal(), 0);
  return with_rule(adjoint_of((u * inverted.unsqueeze(-2)).matmul(vh)).contiguous(), {self},
                   pinv_rule);
}

Tensor AlgebraOps::pinverse(const Tensor& self, double rcond) {
  return linalg_pinv(self, 0.0, rcond);
}

Tensor AlgebraOps::linalg_matrix_rank(const Tensor& self, const std::optional<Operand>& atol,
                                      const std::optional<Operand>& rtol, bool hermitian) {
  const Tensor values =
      hermitian ? linalg_eigvalsh(self.detach()).abs() : linalg_svdvals(self.detach());
  return (values > cutoff(self, values, atol, rtol)).sum(-1);
}

Tensor AlgebraOps::linalg_cond(const Tensor& self, const std::optional<Scalar>& p) {
  const double order = p ? p->toDouble() : 2;
  if (self.dim() >= 2 && self.numel() == 0)
    return zeros(leading(self, 2), self.options().dtype(real_type(self.scalar_type())));
  if (std::abs(order) != 2)
    return condition_by_inverse(self, [&](const Tensor& x) { return linalg_matrix_norm(x, *p); });
  const Tensor values = linalg_svdvals(self);
  return values.select(-1, order > 0 ? 0 : -1) / values.select(-1, order > 0 ? -1 : 0);
}

Tensor AlgebraOps::linalg_cond(const Tensor& self, std::string_view p) {
  return condition_by_inverse(self, [&](const Tensor& x) { return linalg_matrix_norm(x, p); });
}

// It always takes the SVD. The driver says only which of the other results are given.
std::tuple<Tensor, Tensor, Tensor, Tensor> AlgebraOps::linalg_lstsq(
    const Tensor& self, const Tensor& other, std::optional<double> rcond,
    std::optional<std::string_view> driver) {
  const std::string_view way = driver.value_or("gelsy");
  WEFT_CHECK(way == "gels" || way == "gelsy" || way == "gelsd" || way == "gelss",
             "the driver {} is none of gels, gelsy, gelsd and gelss", way);
  const std::optional<Operand> rtol = rcond ? std::optional<Operand>(*rcond) : std::nullopt;
  const Tensor inverse = linalg_pinv(self, {}, rtol);
  const bool is_vector = other.dim() == 1 || other.sizes() == leading(self, 1);
  const Tensor b = is_vector ? other.unsqueeze(-1) : other;
  const Tensor x = inverse.matmul(b);
  const Tensor none = empty({0}, self.options().dtype(real_type(self.scalar_type())));
  const Tensor rank = way == "gels" ? none.to(kInt64) : linalg_matrix_rank(self, {}, rtol);
  const bool has_residuals = way != "gelsy" && self.size(-2) > self.size(-1) &&
                             across_examples(rank == self.size(-1)).all().is_nonzero();
  const Tensor residuals = (self.matmul(x) - b).abs().square().sum(-2);
  return {is_vector ? x.squeeze(-1) : x,
          has_residuals ? residuals : residuals.flatten().narrow(0, 0, 0), rank,
          way == "gelsd" || way == "gelss" ? linalg_svdvals(self.detach()) : none};
}

Tensor AlgebraOps::linalg_tensorinv(const Tensor& self, int64_t ind) {
  WEFT_CHECK(ind > 0 && ind <= self.dim(), "ind is {}, but must be from 1 to {}", ind, self.dim());
  const IntArrayRef rows = self.sizes().slice(0, ind);
  const IntArrayRef columns = self.sizes().slice(ind);
  return linalg_inv(self.reshape({product(rows), product(columns)})).reshape(joined(columns, rows));
}

Tensor AlgebraOps::linalg_tensorsolve(const Tensor& self, const Tensor& other,
                                      OptionalIntArrayRef dims) {
  WEFT_CHECK(other.dim() <= self.dim(), "shape {} has more dims than {}", other.sizes(),
             self.sizes());
  Dims last;
  for (int64_t dim = dims ? -std::ssize(*dims) : 0; dim < 0; ++dim) last.push_back(dim);
  const Tensor a = dims ? self.movedim(*dims, last) : self;
  const IntArrayRef sizes = a.sizes().slice(other.dim());
  return linalg_solve(a.reshape({other.numel(), product(sizes)}), other.flatten()).reshape(sizes);
}

Tensor AlgebraOps::linalg_householder_product(const Tensor& self, const Tensor& tau) {
  check_same_dtype(self, tau);
  WEFT_CHECK(self.dim() >= 2 && tau.dim() == self.dim() - 1 &&
                 leading(tau, 1) == leading(self, 2) && self.size(-2) >= self.size(-1) &&
                 self.size(-1) >= tau.size(-1) && is_inexact(self.scalar_type()),
             "reflections of shape {} do not go with scales of shape {}", self.sizes(),
             tau.sizes());
  const Tensor start = eye(self.size(-2), self.size(-1), self.options());
  const Tensor vectors = self.tril(-1) + start;
  Tensor q =
      where(zeros_like(self, kBool), self, start) + tau.slice(-1, 0, 0).sum(-1, true).unsqueeze(-1);
  for (int64_t k = tau.size(-1); k-- > 0;) {
    const Tensor v = vectors.narrow(-1, k, 1);
    q = q - tau.narrow(-1, k, 1).unsqueeze(-1) * v * adjoint_of(v).matmul(q);
  }
  return q;
}

Tensor AlgebraOps::orgqr(const Tensor& self, const Tensor& tau) {
  return linalg_householder_product(self, tau);
}

Tensor AlgebraOps::cholesky_solve(const Tensor& self, const Tensor& input2, bool upper) {
  const Tensor lower = upper ? adjoint_of(input2.detach()) : input2.detach();
  const Tensor half_way = linalg_solve_triangular(lower, self.detach(), false);
  // As in PyTorch, the gradient takes the factor as a full matrix.
  const auto rule = [upper](const Tensors& in, const Tensor& x, const Tensor& grad,
                            size_t position) {
    const Tensor solved = cholesky_solve(grad, in[1], upper);
    if (position == 0) return solved.sum_to_size(in[0].sizes());
    const Tensor both = -(solved.matmul(adjoint_of(x)) + x.matmul(adjoint_of(solved)));
    return (upper ? in[1].matmul(both) : both.matmul(in[1])).sum_to_size(in[1].sizes());
  };
  return with_rule(linalg_solve_triangular(adjoint_of(lower), half_way, true), {self, input2},
                   rule);
}

Tensor AlgebraOps::cholesky_inverse(const Tensor& self, bool upper) {
  require_square(self);
  return cholesky_solve(identities(self, self.size(-1)), self, upper);
}

Pair AlgebraOps::triangular_solve(const Tensor& self, const Tensor& triangle, bool upper,
                                  bool transpose, bool unitriangular) {
  const Tensor x = linalg_solve_triangular(transpose ? triangle.mT() : triangle, self,
                                           upper != transpose, true, unitriangular);
  return {x, triangle.expand(with_size(x.sizes(), -1, triangle.size(-1))).clone()};
}

}  // namespace weft
