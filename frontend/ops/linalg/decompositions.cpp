// Cholesky, QR, SVD and eigenvalues. Their derivatives are in ir/routines/decompositions.cpp.
#include <cctype>

#include "frontend/ops/linalg/generated/definitions.h"
#include "frontend/ops/linalg/matrices.h"
#include "weft/autograd.h"
#include "weft/linalg_error.h"

namespace weft {
namespace {

constexpr Complaint kNoConvergence{"the iteration did not converge", ErrorKind::kLinAlgError};

// The derivative of the values is made of the vectors.
RoutineOptions only_values_of(const Tensor& a) {
  return RoutineOptions().with(RoutineOptions::kNoVectors, !has_derivative(a));
}

// Programs catch this, as they do in PyTorch, and try again with another matrix.
void check_finite(const Tensor& a) {
  WEFT_CHECK_AS(LinAlgError, across_examples(a).isfinite().all().item<bool>(),
                "the input holds an infinity or a NaN");
}

Results decompose_singular(const Tensor& a, RoutineOptions options) {
  check_matrices(a);
  check_finite(a);
  Results results(Op::kSvd, {a}, options);
  results.check_when_read(kNoConvergence);
  return results;
}

Results decompose_hermitian(const Tensor& a, std::string_view uplo, RoutineOptions options) {
  check_square(a);
  const int letter = uplo.size() == 1 ? std::toupper(static_cast<unsigned char>(uplo[0])) : 0;
  WEFT_CHECK(letter == 'L' || letter == 'U', R"(UPLO is "{}"; it must be "L" or "U")", uplo);
  check_finite(letter == 'U' ? a.triu() : a.tril());
  Results results(Op::kEigh, {a}, options.with(RoutineOptions::kUpper, letter == 'U'));
  results.check_when_read(kNoConvergence);
  return results;
}

}  // namespace

std::tuple<Tensor, Tensor> LinalgOps::linalg_cholesky_ex(const Tensor& self, bool upper,
                                                         bool check_errors) {
  check_square(self);
  const Results results(Op::kCholesky, {upper ? self.mT().conj() : self});
  const Tensor info = results.info();
  if (check_errors)
    check_info(info, "{0} is not positive-definite: its leading minor of order {1} is not");
  const Tensor lower = results.matrices(0);
  return {upper ? Results::by_columns(read(lower.mT().conj())) : lower, info};
}

Tensor LinalgOps::linalg_cholesky(const Tensor& self, bool upper) {
  return std::get<0>(linalg_cholesky_ex(self, upper, true));
}

std::tuple<Tensor, Tensor> LinalgOps::linalg_qr(const Tensor& self, std::string_view mode) {
  check_matrices(self);
  WEFT_CHECK(mode == "reduced" || mode == "complete" || mode == "r",
             R"(the mode is "{}"; it must be "reduced", "complete" or "r")", mode);
  const Results results(Op::kQr, {self},
                        RoutineOptions()
                            .with(RoutineOptions::kFull, mode == "complete")
                            .with(RoutineOptions::kNoVectors, mode == "r"));
  return {mode == "r" ? make_tensor(results.numbers(0).reshape(0)) : results.matrices(0),
          results.matrices(1)};
}

std::tuple<Tensor, Tensor, Tensor> LinalgOps::linalg_svd(const Tensor& self, bool full_matrices) {
  const Results results =
      decompose_singular(self, RoutineOptions().with(RoutineOptions::kFull, full_matrices));
  return {results.matrices(0), results.reals(1), results.matrices(2)};
}

Tensor LinalgOps::linalg_svdvals(const Tensor& self) {
  return decompose_singular(self, only_values_of(self)).reals(1);
}

std::tuple<Tensor, Tensor> LinalgOps::linalg_eigh(const Tensor& self, std::string_view uplo) {
  const Results results = decompose_hermitian(self, uplo, {});
  return {results.reals(0), results.matrices(1)};
}

Tensor LinalgOps::linalg_eigvalsh(const Tensor& self, std::string_view uplo) {
  return decompose_hermitian(self, uplo, only_values_of(self)).reals(0);
}

}  // namespace weft
