// Cholesky, QR, SVD and eigenvalues. In the derivatives, ' is the adjoint and g a gradient.
#include <cctype>

#include "frontend/linalg/lapack.h"
#include "frontend/linalg/matrices.h"

namespace weft {
namespace {

bool is_tracked(const Tensor& a) { return a.requires_grad() && GradMode::is_enabled(); }
Tensor or_zeros(const Tensor& grad, const Tensor& value) {
  return grad.defined() ? grad : zeros_like(value);
}
Tensor minus_adjoint(const Tensor& a) { return a - adjoint(a); }
Tensor with_half_diagonal(const Tensor& a) { return a - diagonal_of(a).diag_embed() / 2; }
// a @ inv(triangle)
Tensor over(const Tensor& a, const Tensor& triangle, bool upper) {
  return linalg_solve_triangular(triangle, a, upper, false);
}

// a[i, j] / (values[j] - values[i]), and 0 on the diagonal.
Tensor over_gaps(const Tensor& a, const Tensor& values) {
  const Tensor is_own = eye(a.size(-1), a.options().dtype(kBool));
  return where(is_own, 0, a / where(is_own, 1, values.unsqueeze(-2) - values.unsqueeze(-1)));
}

// inv(L') @ symmetric(lower(L' @ g)) @ inv(L)
Tensors cholesky_backward(const Tensors& saved, const Tensors& grads) {
  const Tensor& lower = saved[1];
  const Tensor part = adjoint(lower).matmul(grads[0]).tril();
  const Tensor symmetric = (part + adjoint(part.tril(-1))) / 2;
  return {over(linalg_solve_triangular(adjoint(lower), symmetric, true), lower, false)};
}

Tensors qr_backward(const Tensors& saved, const Tensors& grads) {
  const Tensor& q = saved[1];
  const Tensor& r = saved[2];
  const int64_t rows = saved[0].size(-2);
  const int64_t columns = saved[0].size(-1);
  WEFT_CHECK(q.dim() > 1 && q.size(-1) == std::min(rows, columns),
             R"(linalg_qr: only the mode "reduced" has a derivative for shape {})",
             saved[0].sizes());
  const Tensor of_q = or_zeros(grads[0], q);
  const Tensor of_r = or_zeros(grads[1], r);
  const Tensor mixed = of_r.matmul(adjoint(r)) - adjoint(q).matmul(of_q);
  if (rows >= columns) {
    const Tensor part = with_half_diagonal(mixed.triu());
    return {over(of_q + q.matmul(part + adjoint(part)), adjoint(r), false)};
  }
  const Tensor skew = with_half_diagonal(minus_adjoint(-mixed).tril());
  const Tensor square = over(q.matmul(skew), adjoint(r.narrow(-1, 0, rows)), false);
  return {constant_pad_nd(square, {0, columns - rows}) + q.matmul(of_r)};
}

// The vectors past the rank are arbitrary, so their gradients are ignored.
Tensors svd_backward(const Tensors& saved, const Tensors& grads) {
  const Tensor& s = saved[2];
  const int64_t rank = s.size(-1);
  const Tensor u = saved[1].narrow(-1, 0, rank);
  const Tensor vh = saved[3].narrow(-2, 0, rank);
  const Tensor of_s = or_zeros(grads[1], s);
  if (!grads[0].defined() && !grads[2].defined()) return {(u * of_s.unsqueeze(-2)).matmul(vh)};
  const Tensor of_u = or_zeros(grads[0], saved[1]).narrow(-1, 0, rank);
  const Tensor of_vh = or_zeros(grads[2], saved[3]).narrow(-2, 0, rank);
  const Tensor left = minus_adjoint(adjoint(u).matmul(of_u));
  const Tensor right = minus_adjoint(vh.matmul(adjoint(of_vh)));
  Tensor core =
      over_gaps(left * s.unsqueeze(-2) + s.unsqueeze(-1) * right, s * s) + of_s.diag_embed();
  if (u.is_complex()) core = core + (diagonal_of(left) / (2 * s)).diag_embed();
  Tensor of_a = u.matmul(core).matmul(vh);
  if (u.size(-2) > rank && grads[0].defined()) {
    const Tensor scaled = of_u / s.unsqueeze(-2);
    of_a = of_a + (scaled - u.matmul(adjoint(u).matmul(scaled))).matmul(vh);
  }
  if (vh.size(-1) > rank && grads[2].defined()) {
    const Tensor scaled = of_vh / s.unsqueeze(-1);
    of_a = of_a + u.matmul(scaled - scaled.matmul(adjoint(vh)).matmul(vh));
  }
  return {of_a};
}

Tensors eigh_backward(const Tensors& saved, const Tensors& grads) {
  const Tensor& vectors = saved[2];
  Tensor core = or_zeros(grads[0], saved[1]).diag_embed().to(vectors.scalar_type());
  if (grads[1].defined())
    core = core + over_gaps(minus_adjoint(adjoint(vectors).matmul(grads[1])) / 2, saved[1]);
  return {vectors.matmul(core).matmul(adjoint(vectors))};
}

Tensors decompose_singular(const Tensor& a, lapack::Vectors vectors) {
  check_matrices(a);
  return with_derivative(
      "LinalgSvdBackward0", {a},
      [&] {
        const auto [u, s, vh] = lapack::svd(a, vectors);
        return Tensors{u, s, vh};
      },
      svd_backward);
}

Tensors decompose_hermitian(const Tensor& a, std::string_view uplo, bool with_vectors) {
  check_square(a);
  const int letter = uplo.size() == 1 ? std::toupper(static_cast<unsigned char>(uplo[0])) : 0;
  WEFT_CHECK(letter == 'L' || letter == 'U', R"(UPLO is "{}"; it must be "L" or "U")", uplo);
  return with_derivative(
      "LinalgEighBackward0", {a},
      [&] {
        const auto [values, vectors] = lapack::eigh(a, letter == 'U', with_vectors);
        return Tensors{values, vectors};
      },
      eigh_backward);
}

}  // namespace

Tensor Ops::linalg_cholesky(const Tensor& self, bool upper) {
  check_square(self);
  if (upper) return clone(adjoint(linalg_cholesky(adjoint(self))));
  return with_derivative(
      "LinalgCholeskyBackward0", {self}, [&] { return Tensors{tril(lapack::cholesky(self))}; },
      cholesky_backward)[0];
}

std::tuple<Tensor, Tensor> Ops::linalg_qr(const Tensor& self, std::string_view mode) {
  check_matrices(self);
  WEFT_CHECK(mode == "reduced" || mode == "complete" || mode == "r",
             R"(the mode is "{}"; it must be "reduced", "complete" or "r")", mode);
  const int64_t inner = mode == "complete" ? self.size(-2) : std::min(self.size(-2), self.size(-1));
  const Tensors results = with_derivative(
      "LinalgQrBackward0", {self},
      [&] {
        const auto [q, r] = lapack::qr(self, mode == "r" ? 0 : inner);
        return Tensors{mode == "r" ? zeros(0, self.options()) : q, triu(narrow(r, -2, 0, inner))};
      },
      qr_backward);
  return {results[0], results[1]};
}

std::tuple<Tensor, Tensor, Tensor> Ops::linalg_svd(const Tensor& self, bool full_matrices) {
  const Tensors results =
      decompose_singular(self, full_matrices ? lapack::Vectors::kFull : lapack::Vectors::kReduced);
  return {results[0], results[1], results[2]};
}

Tensor Ops::linalg_svdvals(const Tensor& self) {
  return decompose_singular(
      self, is_tracked(self) ? lapack::Vectors::kReduced : lapack::Vectors::kNone)[1];
}

std::tuple<Tensor, Tensor> Ops::linalg_eigh(const Tensor& self, std::string_view uplo) {
  const Tensors results = decompose_hermitian(self, uplo, true);
  return {results[0], results[1]};
}

Tensor Ops::linalg_eigvalsh(const Tensor& self, std::string_view uplo) {
  return decompose_hermitian(self, uplo, is_tracked(self))[0];
}

}  // namespace weft
