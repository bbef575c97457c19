// Linear systems, inverses and determinants.
#include "frontend/linalg/lapack.h"
#include "frontend/linalg/matrices.h"
#include "frontend/ops/broadcast.h"

namespace weft {
namespace {

IntArrayRef batch_of(const Tensor& x) { return x.sizes().slice(0, x.dim() - 2); }

// Gives both with one batch.
std::pair<Tensor, Tensor> as_system(const Tensor& a, const Tensor& b) {
  check_same_dtype(a, b);
  WEFT_CHECK(b.dim() >= 2 && b.size(-2) == a.size(-1),
             "matrices of shape {} cannot be solved for shape {}", a.sizes(), b.sizes());
  const auto spread = [batch = broadcast_sizes(batch_of(a), batch_of(b))](const Tensor& x) {
    Dims sizes = batch;
    sizes.insert(sizes.end(), x.sizes().end() - 2, x.sizes().end());
    return x.expand(sizes);
  };
  return {spread(a), spread(b)};
}

// The operands have one batch.
Tensor solve(const Tensor& a, const Tensor& b, bool checks) {
  return with_derivative(
      "LinalgSolveBackward0", {a, b}, [&] { return Tensors{lapack::solve(a, b, checks)}; },
      [](const Tensors& saved, const Tensors& grads) {
        const Tensor of_b = solve(adjoint(saved[0]), grads[0], false);
        return Tensors{-matmul(of_b, adjoint(saved[2])), of_b};
      })[0];
}

Tensor inverse_adjoint(const Tensor& a) { return solve(adjoint(a), identity_like(a), false); }
Tensor for_each_element(const Tensor& of_matrix) { return of_matrix.unsqueeze(-1).unsqueeze(-1); }

// The matrix of cofactors, conjugated. Unlike `det(a) * inv(a)`, it exists for a singular matrix.
Tensor cofactors(const Tensor& a) {
  const auto [u, s, vh] = linalg_svd(a);
  const Tensor is_own = eye(a.size(-1), a.options().dtype(kBool));
  const Tensor of_others = where(is_own, 1, s.unsqueeze(-2)).prod(-1);
  return for_each_element((det(u) * det(vh)).conj()) * matmul(u * of_others.unsqueeze(-2), vh);
}

}  // namespace

// As in PyTorch, `other` is vectors if it has one dim, or the shape of the matrices' rows.
Tensor Ops::linalg_solve(const Tensor& self, const Tensor& other, bool left) {
  check_square(self);
  const bool is_vector = other.dim() == 1 || other.sizes() == self.sizes().slice(0, self.dim() - 1);
  WEFT_CHECK(other.dim() > 0 && (left || !is_vector),
             "shape {} must be matrices, or vectors if left is true", other.sizes());
  const Tensor columns = is_vector ? unsqueeze(other, -1) : other;
  const auto [a, b] = left ? as_system(self, columns) : as_system(mT(self), mT(columns));
  const Tensor x = solve(a, b, true);
  return clone(left ? x.reshape(x.sizes().slice(0, x.dim() - int{is_vector})) : mT(x));
}

Tensor Ops::linalg_solve_triangular(const Tensor& self, const Tensor& other, bool upper, bool left,
                                    bool unitriangular) {
  check_square(self);
  check_matrices(other);
  if (!left)
    return clone(mT(linalg_solve_triangular(mT(self), mT(other), !upper, true, unitriangular)));
  const std::pair system = as_system(self, other);
  return with_derivative(
      "LinalgSolveTriangularBackward0", {system.first, system.second},
      [&] {
        return Tensors{lapack::solve_triangular(system.first, system.second, upper, unitriangular)};
      },
      [=](const Tensors& saved, const Tensors& grads) {
        const Tensor of_b =
            weft::linalg_solve_triangular(adjoint(saved[0]), grads[0], !upper, true, unitriangular);
        const Tensor of_a = -weft::matmul(of_b, adjoint(saved[2]));
        return Tensors{upper ? of_a.triu(int{unitriangular}) : of_a.tril(-int{unitriangular}),
                       of_b};
      })[0];
}

Tensor Ops::linalg_inv(const Tensor& self) {
  check_square(self);
  return with_derivative(
      "LinalgInvBackward0", {self},
      [&] { return Tensors{lapack::solve(self, identity_like(self), true)}; },
      [](const Tensors& saved, const Tensors& grads) {
        const Tensor factor = adjoint(saved[1]);
        return Tensors{-factor.matmul(grads[0]).matmul(factor)};
      })[0];
}

Tensor Ops::linalg_det(const Tensor& self) {
  check_square(self);
  return with_derivative(
      "LinalgDetBackward0", {self},
      [&] {
        const auto [diagonal, sign] = lapack::pivots(self);
        return Tensors{diagonal.prod(-1) * sign};
      },
      [](const Tensors& saved, const Tensors& grads) {
        const Tensor& a = saved[0];
        const Tensor is_singular = for_each_element(saved[1] == 0);
        const Tensor regular = weft::where(is_singular, identity_like(a), a);
        Tensor slopes = for_each_element(saved[1].conj()) * inverse_adjoint(regular);
        if (is_singular.any().item<bool>()) {
          // Distinct singular values keep the unused gradients of the others finite.
          const Tensor spare =
              weft::arange(1, a.size(-1) + 1, kInt64).to(a.scalar_type()).diag_embed();
          slopes = weft::where(is_singular, cofactors(weft::where(is_singular, a, spare)), slopes);
        }
        return Tensors{for_each_element(grads[0]) * slopes};
      })[0];
}

std::tuple<Tensor, Tensor> Ops::linalg_slogdet(const Tensor& self) {
  check_square(self);
  const Tensors results = with_derivative(
      "LinalgSlogdetBackward0", {self},
      [&] {
        const auto [diagonal, sign] = lapack::pivots(self);
        const Tensor sizes = abs(diagonal);
        return Tensors{where(sizes == 0, 0, diagonal / sizes).prod(-1) * sign, sizes.log().sum(-1)};
      },
      [](const Tensors& saved, const Tensors& grads) {
        Tensor weight = grads[1].defined() ? grads[1] : weft::zeros_like(saved[2]);
        if (saved[0].is_complex() && grads[0].defined())
          weight = weft::complex(weight, weft::imag(grads[0] * saved[1].conj()));
        return Tensors{for_each_element(weight) * inverse_adjoint(saved[0])};
      });
  return {results[0], results[1]};
}

Tensor Ops::inverse(const Tensor& self) { return linalg_inv(self); }
Tensor Ops::det(const Tensor& self) { return linalg_det(self); }

}  // namespace weft
