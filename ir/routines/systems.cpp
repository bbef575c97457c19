// Linear systems, inverses and determinants, of each of a batch of matrices:
//
//     solve a, b               (x, info), where a @ x is b. If a is singular, info counts up to its
//                              first zero pivot, and x is not finite
//     solve_triangular a, b    x, reading only a triangle of a
//     inverse a                (inv(a), info), likewise
//     det a
//     slogdet a                (the determinant's sign or phase, the log of its size)
//     cofactors a              their conjugates: `conj(det(a)) * inv(a')`, even if a is singular
#include "ir/layout.h"
#include "ir/routines/matrices.h"

namespace weft {
namespace {

using linalg::Array;
using linalg::MatrixRule;
using linalg::MatrixType;

Array for_each_element(const Array& of_matrix) { return of_matrix.unsqueeze(-1).unsqueeze(-1); }

Value solve_rule(const Backward& b) {
  const MatrixRule rule(b);
  const Value of_b = rule.call(Op::kSolve, {rule.operand(0).adjoint(), rule.grad()})[0];
  return b.position == 1 ? of_b : rule.pack(-matmul(rule.unpack(of_b), rule.result().adjoint()));
}

Value solve_triangular_rule(const Backward& b) {
  const MatrixRule rule(b);
  const bool is_upper = rule.has(RoutineOptions::kUpper);
  const Array of_b = rule.under(rule.operand(0).adjoint(), rule.grad(),
                                b.node().options.with(RoutineOptions::kUpper, !is_upper));
  if (b.position == 1) return rule.pack(of_b);
  const Array of_a = -matmul(of_b, rule.result().adjoint());
  const int skipped = rule.has(RoutineOptions::kUnitDiagonal) ? 1 : 0;
  return rule.pack(is_upper ? of_a.triu(skipped) : of_a.tril(-skipped));
}

Value inverse_rule(const Backward& b) {
  const MatrixRule rule(b);
  const Array factor = rule.result().adjoint();
  return rule.pack(-matmul(matmul(factor, rule.grad()), factor));
}

Value det_rule(const Backward& b) {
  const MatrixRule rule(b);
  const Array cofactors = rule.unpack(rule.call(Op::kCofactors, {rule.operand(0)})[0]);
  return rule.pack(for_each_element(rule.grad()) * cofactors);
}

Value slogdet_rule(const Backward& b) {
  const MatrixRule rule(b);
  Array weight{b.grad_of(1) ? b.grad_of(1) : constant_like(b.result(1), 0)};
  if (rule.is_complex() && rule.grad(0)) weight.imag = (rule.grad(0) * rule.result(0).conj()).imag;
  const Array inverse = rule.unpack(rule.call(Op::kInverse, {rule.operand(0)})[0]);
  return rule.pack(for_each_element(weight) * inverse.adjoint());
}

// At [i, j], the product of all the values but those two; 0 on the diagonal.
Array products_without_pairs(const Array& values) {
  Builder& builder = *values.real.builder;
  Shape square = values.real.shape();
  square.push_back(values.size(-1));
  Shape cube = square;
  cube.push_back(values.size(-1));
  const auto position = [&](int dim) { return linalg::position_along(builder, cube, dim); };
  const Value is_left_out =
      apply(Op::kOr, {equals(position(-1), position(-2)), equals(position(-1), position(-3))});
  const Value factors = expand(values.unsqueeze(-2).unsqueeze(-2).real, cube);
  const Value products = apply(Op::kProd, {where(is_left_out, constant_like(factors, 1), factors)},
                               axis_bit(std::ssize(square)));
  return Array{reshape(products, square)}.without_diagonal();
}

// The cofactors of U S V' are those of the diagonal S, turned by U and V. They are polynomials in
// the singular values, so nothing is divided, and a singular matrix needs no care.
Value cofactors_rule(const Backward& b) {
  const MatrixRule rule(b);
  const std::vector<Value> factors = rule.call(Op::kSvd, {rule.operand(0)});
  const Array u = rule.unpack(factors[0]);
  const Array vh = rule.unpack(factors[2]);
  const Array products = products_without_pairs({factors[1]});
  const Array turned = matmul(matmul(u.adjoint(), rule.grad()), vh.adjoint()).adjoint();
  const Array on_diagonal = matmul(turned.diagonal().unsqueeze(-2), products);
  const Shape vectors = factors[1].shape();
  const Array sums{reshape(on_diagonal.real, vectors),
                   on_diagonal.imag ? reshape(on_diagonal.imag, vectors) : Value{}};
  const Array phase =
      rule.unpack(rule.call(Op::kDet, {u})[0]) * rule.unpack(rule.call(Op::kDet, {vh})[0]);
  return rule.pack(for_each_element(phase.conj()) *
                   matmul(matmul(u, sums.as_diagonal() - products * turned), vh));
}

}  // namespace

const Derivative kSolveDerivative{solve_rule, {kSavesFirst | kSavesResult, kSavesFirst}};
const Derivative kSolveTriangularDerivative{solve_triangular_rule,
                                            {kSavesFirst | kSavesResult, kSavesFirst}};
const Derivative kInverseDerivative{inverse_rule, {kSavesResult}};
const Derivative kDetDerivative{det_rule, {kSavesFirst}};
const Derivative kSlogdetDerivative{slogdet_rule, {kSavesFirst | kSavesResult}};
const Derivative kCofactorsDerivative{cofactors_rule, {kSavesFirst}};

std::vector<Type> solve_triangular_types(const Node& node, OperandTypes operands) {
  const MatrixType a = linalg::square_type(node, *operands[0]);
  check_match(node, a.each({a.rows, MatrixType(node, *operands[1]).columns}), *operands[1]);
  return {*operands[1]};
}

std::vector<Type> solve_types(const Node& node, OperandTypes operands) {
  return {solve_triangular_types(node, operands)[0], MatrixType(node, *operands[0]).info()};
}

std::vector<Type> square_factor_types(const Node& node, OperandTypes operands) {
  return {*operands[0], linalg::square_type(node, *operands[0]).info()};
}

std::vector<Type> cofactors_types(const Node& node, OperandTypes operands) {
  const MatrixType a = linalg::square_type(node, *operands[0]);
  return {a.each({a.rows, a.rows})};
}

std::vector<Type> det_types(const Node& node, OperandTypes operands) {
  return {linalg::square_type(node, *operands[0]).each({})};
}

std::vector<Type> slogdet_types(const Node& node, OperandTypes operands) {
  const MatrixType a = linalg::square_type(node, *operands[0]);
  return {a.each({}), a.each_real({})};
}

double substitution_flops(const Call& call, std::span<const int64_t> symbols) {
  const Dims sizes = bound(call.operands[1].sizes, symbols);
  const bool is_complex = call.options.has(RoutineOptions::kComplex);
  return (is_complex ? 2 : 1) * static_cast<double>(product(sizes)) *
         static_cast<double>(sizes[sizes.size() - (is_complex ? 3 : 2)]);
}

double solve_flops(const Call& call, std::span<const int64_t> symbols) {
  return cubic_flops(call, symbols) + 2 * substitution_flops(call, symbols);
}

}  // namespace weft
