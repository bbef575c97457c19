// LU and the general eigenproblem. In the formulas, ' is the adjoint.
#include <numeric>

#include "frontend/composite/algebra/generated/definitions.h"
#include "frontend/composite/algebra/matrices.h"
#include "frontend/composite/composite.h"
#include "frontend/ops/linalg/matrices.h"

namespace weft {
namespace {

constexpr Complaint kNoConvergence{"the input is not finite, or the iteration did not converge",
                                   ErrorKind::kLinAlgError};

// The P of a = P L U, from LAPACK's list of the rows that were swapped.
Tensor permutations(const Tensor& factors, const Tensor& pivots) {
  const int64_t rows = factors.size(-2);
  const int64_t count = std::min(rows, factors.size(-1));
  WEFT_CHECK(pivots.scalar_type() == kInt32 && pivots.sizes() == joined(leading(factors, 2), count),
             "factors of shape {} need int32 pivots, one for each step, but got {} of shape {}",
             factors.sizes(), pivots.scalar_type(), pivots.sizes());
  const Tensor all = across_examples(pivots);
  const std::vector<int64_t> swaps = all.to_vector<int64_t>();
  const Dims sizes = with_size(all.sizes(), all.dim() - 1, rows);
  std::vector<int64_t> order(product(sizes));
  for (int64_t entry = 0; entry * rows < std::ssize(order); ++entry) {
    const std::span own = std::span(order).subspan(entry * rows, rows);
    std::iota(own.begin(), own.end(), 0);
    for (int64_t k = 0; k < count; ++k) {
      const int64_t pivot = swaps[entry * count + k];
      WEFT_CHECK(pivot >= 1 && pivot <= rows, "the pivot {} is not from 1 to {}", pivot, rows);
      std::swap(own[k], own[pivot - 1]);
    }
  }
  const Tensor sources =
      as_examples_like(pivots, tensor(order, pivots.options().dtype(kInt64)).view(sizes));
  return (counting(rows, pivots).unsqueeze(1) == sources.unsqueeze(-2)).to(factors.scalar_type());
}

Pair triangles(const Tensor& factors) {
  const int64_t count = std::min(factors.size(-2), factors.size(-1));
  return {factors.narrow(-1, 0, count).tril(-1) + eye(factors.size(-2), count, factors.options()),
          factors.narrow(-2, 0, count).triu()};
}

// For a square matrix it is P inv(L') (strictly_lower(L' grad) + upper(grad U')) inv(U'). Another
// is the corner of a square one whose factors have been filled out with the identity.
Tensor lu_gradient(const Tensor& factors, const Tensor& pivots, const Tensor& grad) {
  const int64_t rows = factors.size(-2);
  const int64_t columns = factors.size(-1);
  const int64_t side = std::max(rows, columns);
  const Dims margins{0, side - columns, 0, side - rows};
  const Tensor filling = (counting(side, factors) >= std::min(rows, columns)).diag();
  const auto [lower, upper] = triangles(constant_pad_nd(factors, margins) + filling);
  const Tensor g = constant_pad_nd(grad, margins);
  const Tensor core =
      adjoint_of(lower).matmul(g.tril(-1)).tril(-1) + g.triu().matmul(adjoint_of(upper)).triu();
  const Tensor left = linalg_solve_triangular(adjoint_of(lower), core, true);
  const Tensor whole = linalg_solve_triangular(adjoint_of(upper), left, false, false);
  return permutations(factors, pivots).matmul(whole.narrow(-2, 0, rows).narrow(-1, 0, columns));
}

// The last row holds the eigenvalues, so that the two have one rule. The vectors have length 1.
Tensor eig_rule(const Tensors& /*in*/, const Tensor& both, const Tensor& grad,
                size_t /*position*/) {
  const Tensor vectors = both.slice(-2, 0, -1);
  const Tensor values = both.slice(-2, -1).conj();
  const Tensor turned = adjoint_of(vectors);
  const Tensor mixed = turned.matmul(grad.slice(-2, 0, -1));
  const Tensor along = real(mixed.diagonal(0, -2, -1)).unsqueeze(-2);
  const Tensor is_diagonal = eye(vectors.size(-1), both.options().dtype(kBool));
  const Tensor gaps = where(is_diagonal, 1, values - values.mT());
  const Tensor core =
      where(is_diagonal, grad.slice(-2, -1), (mixed - turned.matmul(vectors) * along) / gaps);
  return linalg_solve(turned, core.matmul(turned));
}

}  // namespace

Triple AlgebraOps::linalg_lu_factor_ex(const Tensor& self, bool pivot, bool check_errors) {
  check_matrices(self);
  WEFT_CHECK(pivot, "it always pivots");
  const Results results(Op::kLu, {self.detach()});
  const Tensor pivots = results.reals(1);
  if (check_errors) check_info(results.info(), "{0} is singular: its pivot {1} is 0");
  const auto rule = [pivots](const Tensors&, const Tensor& factors, const Tensor& grad, size_t) {
    return lu_gradient(factors, pivots, grad);
  };
  return {with_rule(results.matrices(0), {self}, rule), pivots.clone(), results.info()};
}

Pair AlgebraOps::linalg_lu_factor(const Tensor& self, bool pivot) {
  const auto [factors, pivots, info] = linalg_lu_factor_ex(self, pivot, true);
  return {factors, pivots};
}

Triple AlgebraOps::linalg_lu(const Tensor& self, bool pivot) {
  const auto [factors, pivots, info] = linalg_lu_factor_ex(self, pivot);
  return lu_unpack(factors, pivots);
}

Triple AlgebraOps::lu_unpack(const Tensor& factors, const Tensor& pivots, bool unpack_data,
                             bool unpack_pivots) {
  WEFT_CHECK(factors.dim() >= 2, "shape {} is not a matrix or a batch of them", factors.sizes());
  const auto none = [&] { return empty({0}, factors.options()); };
  const auto [lower, upper] = unpack_data ? triangles(factors) : Pair(none(), none());
  return {unpack_pivots ? permutations(factors, pivots) : none(), lower, upper};
}

// x a = b is a' x' = b'.
Tensor AlgebraOps::linalg_lu_solve(const Tensor& factors, const Tensor& pivots, const Tensor& other,
                                   bool left, bool adjoint) {
  require_square(factors);
  if (!left) return adjoint_of(linalg_lu_solve(factors, pivots, adjoint_of(other), true, !adjoint));
  const auto [p, lower, upper] = lu_unpack(factors, pivots);
  if (!adjoint)
    return linalg_solve_triangular(
        upper, linalg_solve_triangular(lower, p.mT().matmul(other), false), true);
  const Tensor halfway = linalg_solve_triangular(adjoint_of(upper), other, false);
  return p.matmul(linalg_solve_triangular(adjoint_of(lower), halfway, true));
}

Tensor AlgebraOps::lu_solve(const Tensor& self, const Tensor& factors, const Tensor& pivots) {
  return linalg_lu_solve(factors, pivots, self);
}

Pair AlgebraOps::linalg_eig(const Tensor& self) {
  check_square(self);
  Results results(Op::kEig, {self.detach()});
  results.check_when_read(kNoConvergence);
  const Tensor values = view_as_complex(results.reals(0)).unsqueeze(-2);
  const Tensor both =
      with_rule(cat({view_as_complex(results.reals(1)), values}, -2), {self}, eig_rule);
  return {both.select(-2, -1).clone(), both.slice(-2, 0, -1).clone()};
}

Tensor AlgebraOps::linalg_eigvals(const Tensor& self) { return std::get<0>(linalg_eig(self)); }

}  // namespace weft
