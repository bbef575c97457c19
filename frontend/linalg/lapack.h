// Decompositions of batches of matrices, by LAPACK, which is opened when first needed. These read
// their operands at the call, and know nothing of gradients. The operands are checked: on the CPU,
// of a dtype that LAPACK has, and of fitting shapes. The results lie by columns, as PyTorch's do.
#pragma once
#include <tuple>

#include "weft/tensor.h"

namespace weft::lapack {

/// The diagonal of U, and 1 or -1 for the row exchanges, of an LU decomposition.
std::tuple<Tensor, Tensor> pivots(const Tensor& a);
/// `x` such that `a @ x == b`. A singular matrix throws, or if not `checks` gives infinities.
Tensor solve(const Tensor& a, const Tensor& b, bool checks);
Tensor solve_triangular(const Tensor& a, const Tensor& b, bool upper, bool unit_diagonal);
/// Only the lower triangle of the operand is read, and only that of the result is the factor.
Tensor cholesky(const Tensor& a);
/// The first `columns` of Q, and a matrix of a's shape whose upper triangle is R.
std::tuple<Tensor, Tensor> qr(const Tensor& a, int64_t columns);

enum class Vectors : char { kNone = 'N', kReduced = 'S', kFull = 'A' };
std::tuple<Tensor, Tensor, Tensor> svd(const Tensor& a, Vectors vectors);
std::tuple<Tensor, Tensor> eigh(const Tensor& a, bool upper, bool with_vectors);

}  // namespace weft::lapack
