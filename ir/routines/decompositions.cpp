// Decompositions of each of a batch of matrices:
//
//     cholesky a    (L, info), from the lower triangle of a. Otherwise than 0, info is the order of
//                   the first leading minor that is not positive-definite
//     qr a          (Q, R)
//     svd a         (U, S, V', info)
//     eigh a        (eigenvalues, eigenvectors, info), from one triangle of a
//     eig a         (eigenvalues, eigenvectors, info), which are complex whatever a is
//     lu a          (L and U in one matrix, pivots from 1, info); info is where U has a 0 pivot
//
// The ops for the last two have derivatives of their own. For svd, eigh and eig, info is not 0 if a
// is not finite or the iteration did not converge.
#include "ir/routines/matrices.h"

namespace weft {
namespace {

using linalg::Array;
using linalg::kLowerTriangle;
using linalg::kUpperTriangle;
using linalg::MatrixRule;
using linalg::MatrixType;

Array or_zeros(const Array& grad, const Array& value) { return grad ? grad : value.zeros(); }
Array minus_adjoint(const Array& a) { return a - a.adjoint(); }
Array with_half_diagonal(const Array& a) { return a - a.diagonal().as_diagonal() * 0.5; }

// a[i, j] / (values[j] - values[i]), and 0 on the diagonal.
Array over_gaps(const Array& a, const Array& values) {
  const Array ones{constant_like(values.real, 1)};
  const Array gaps = (values.unsqueeze(-2) - values.unsqueeze(-1)).without_diagonal();
  return (a / (gaps + ones.as_diagonal())).without_diagonal();
}

// inv(L') @ symmetric(lower(L' @ grad)) @ inv(L)
Value cholesky_rule(const Backward& b) {
  const MatrixRule rule(b);
  const Array lower = rule.result();
  const Array part = matmul(lower.adjoint(), rule.grad()).tril();
  const Array symmetric = (part + part.tril(-1).adjoint()) * 0.5;
  return rule.pack(
      rule.over(rule.under(lower.adjoint(), symmetric, kUpperTriangle), lower, kLowerTriangle));
}

Value qr_rule(const Backward& b) {
  const MatrixRule rule(b);
  const MatrixType a(b.node(), b.operand_type(0));
  WEFT_CHECK(!rule.has(RoutineOptions::kNoVectors) &&
                 (!rule.has(RoutineOptions::kFull) || a.rows <= a.columns),
             R"(linalg_qr: only the mode "reduced" has a derivative for shape {})",
             a.each_real({a.rows, a.columns}).shape);
  const Array q = rule.result(0);
  const Array r = rule.result(1);
  const Array of_q = or_zeros(rule.grad(0), q);
  const Array of_r = or_zeros(rule.grad(1), r);
  const Array mixed = matmul(of_r, r.adjoint()) - matmul(q.adjoint(), of_q);
  if (a.rows >= a.columns) {
    const Array part = with_half_diagonal(mixed.triu());
    return rule.pack(
        rule.over(of_q + matmul(q, part + part.adjoint()), r.adjoint(), kLowerTriangle));
  }
  // Q depends only on the square at the left of a wide matrix.
  const Array skew = with_half_diagonal(minus_adjoint(-mixed).tril());
  const Value square =
      rule.pack(rule.over(matmul(q, skew), r.narrow(-1, a.rows).adjoint(), kLowerTriangle));
  const Value rest = square.builder->constant(a.each({a.rows, a.columns - a.rows}), 0);
  return apply(Op::kCat, {square, rest}, axis_bit(std::ssize(a.batch) + 1)) +
         rule.pack(matmul(q, of_r));
}

// The vectors past the rank are arbitrary, so their gradients are ignored.
Value svd_rule(const Backward& b) {
  const MatrixRule rule(b);
  WEFT_CHECK(!rule.has(RoutineOptions::kNoVectors), "svd: the derivative needs the vectors");
  const Array s{b.result(1)};
  const Size rank = s.size(-1);
  const Array u = rule.result(0).narrow(-1, rank);
  const Array vh = rule.result(2).narrow(-2, rank);
  const Array of_s = or_zeros({b.grad_of(1)}, s);
  if (!b.grad_of(0) && !b.grad_of(2)) return rule.pack(matmul(u * of_s.unsqueeze(-2), vh));
  const Array of_u = or_zeros(rule.grad(0), u).narrow(-1, rank);
  const Array of_vh = or_zeros(rule.grad(2), vh).narrow(-2, rank);
  const Array left = minus_adjoint(matmul(u.adjoint(), of_u));
  const Array right = minus_adjoint(matmul(vh, of_vh.adjoint()));
  Array core =
      over_gaps(left * s.unsqueeze(-2) + s.unsqueeze(-1) * right, s * s) + of_s.as_diagonal();
  if (rule.is_complex()) core = core + (left.diagonal() / (s * 2)).as_diagonal();
  Array of_a = matmul(matmul(u, core), vh);
  if (b.grad_of(0) && u.size(-2) > rank) {
    const Array scaled = of_u / s.unsqueeze(-2);
    of_a = of_a + matmul(scaled - matmul(u, matmul(u.adjoint(), scaled)), vh);
  }
  if (b.grad_of(2) && vh.size(-1) > rank) {
    const Array scaled = of_vh / s.unsqueeze(-1);
    of_a = of_a + matmul(u, scaled - matmul(matmul(scaled, vh.adjoint()), vh));
  }
  return rule.pack(of_a);
}

Value eigh_rule(const Backward& b) {
  const MatrixRule rule(b);
  WEFT_CHECK(!rule.has(RoutineOptions::kNoVectors), "eigh: the derivative needs the vectors");
  const Array values{b.result(0)};
  const Array vectors = rule.result(1);
  Array core = or_zeros({b.grad_of(0)}, values).as_diagonal();
  if (b.grad_of(1))
    core = core + over_gaps(minus_adjoint(matmul(vectors.adjoint(), rule.grad(1))) * 0.5, values);
  return rule.pack(matmul(matmul(vectors, core), vectors.adjoint()));
}

// Of an orthogonal factor whose square form would have `all`.
Size vector_count(const Node& node, const MatrixType& a, const Size& all) {
  if (node.options.has(RoutineOptions::kNoVectors)) return 0;
  return node.options.has(RoutineOptions::kFull) ? all : a.rank();
}

}  // namespace

const Derivative kCholeskyDerivative{cholesky_rule, {kSavesResult}};
const Derivative kQrDerivative{qr_rule, {kSavesResult}};
const Derivative kSvdDerivative{svd_rule, {kSavesResult}};
const Derivative kEighDerivative{eigh_rule, {kSavesResult}};

std::vector<Type> qr_types(const Node& node, OperandTypes operands) {
  const MatrixType a(node, *operands[0]);
  return {a.each({a.rows, vector_count(node, a, a.rows)}),
          a.each({node.options.has(RoutineOptions::kFull) ? a.rows : a.rank(), a.columns})};
}

std::vector<Type> svd_types(const Node& node, OperandTypes operands) {
  const MatrixType a(node, *operands[0]);
  return {a.each({a.rows, vector_count(node, a, a.rows)}), a.each_real({a.rank()}),
          a.each({vector_count(node, a, a.columns), a.columns}), a.info()};
}

std::vector<Type> eigh_types(const Node& node, OperandTypes operands) {
  const MatrixType a = linalg::square_type(node, *operands[0]);
  return {a.each_real({a.rows}), a.each({a.rows, vector_count(node, a, a.rows)}), a.info()};
}

std::vector<Type> eig_types(const Node& node, OperandTypes operands) {
  const MatrixType a = linalg::square_type(node, *operands[0]);
  return {a.each_real({a.rows, 2}), a.each_real({a.rows, a.rows, 2}), a.info()};
}

std::vector<Type> lu_types(const Node& node, OperandTypes operands) {
  const MatrixType a(node, *operands[0]);
  return {a.each({a.rows, a.columns}), {kInt32, a.each_real({a.rank()}).shape}, a.info()};
}

}  // namespace weft
