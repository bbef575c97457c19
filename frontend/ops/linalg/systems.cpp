// Linear systems, inverses and determinants. Their derivatives are in ir/routines/systems.cpp.
#include "frontend/ops/broadcast.h"
#include "frontend/ops/linalg/generated/definitions.h"
#include "frontend/ops/linalg/matrices.h"
#include "weft/generated/creation.h"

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

// `info` has a number for each system, but PyTorch gives one for each matrix, which several may
// share.
Tensor for_own_batch(const Tensor& info, IntArrayRef batch) {
  if (info.sizes() == batch) return info;
  if (info.numel() == 0) return zeros(batch, info.options());
  const IntArrayRef strides = info.strides();
  return info.as_strided(batch, strides.slice(strides.size() - batch.size())).contiguous();
}

constexpr const char* kSingular = "{0} is singular";

}  // namespace

// As in PyTorch, `other` is vectors if it has one dim, or the shape of the matrices' rows.
std::tuple<Tensor, Tensor> LinalgOps::linalg_solve_ex(const Tensor& self, const Tensor& other,
                                                      bool left, bool check_errors) {
  check_square(self);
  const bool is_vector = other.dim() == 1 || other.sizes() == self.sizes().slice(0, self.dim() - 1);
  WEFT_CHECK(other.dim() > 0 && (left || !is_vector),
             "shape {} must be matrices, or vectors if left is true", other.sizes());
  const Tensor columns = is_vector ? other.unsqueeze(-1) : other;
  const auto [a, b] = left ? as_system(self, columns) : as_system(self.mT(), columns.mT());
  const Results results(Op::kSolve, {a, b});
  const Tensor info = for_own_batch(results.info(), batch_of(self));
  if (check_errors) check_info(info, kSingular);
  const Variable x = results.numbers(0);
  if (is_vector) return {make_tensor(x.reshape(x.sizes().slice(0, x.rank() - 1))), info};
  return {left ? results.matrices(0) : results.matrices(0).mT().clone(), info};
}

Tensor LinalgOps::linalg_solve(const Tensor& self, const Tensor& other, bool left) {
  return std::get<0>(linalg_solve_ex(self, other, left, true));
}

Tensor LinalgOps::linalg_solve_triangular(const Tensor& self, const Tensor& other, bool upper,
                                          bool left, bool unitriangular) {
  check_square(self);
  check_matrices(other);
  if (!left)
    return linalg_solve_triangular(self.mT(), other.mT(), !upper, true, unitriangular).mT().clone();
  const auto [a, b] = as_system(self, other);
  const RoutineOptions options = RoutineOptions()
                                     .with(RoutineOptions::kUpper, upper)
                                     .with(RoutineOptions::kUnitDiagonal, unitriangular);
  return Results(Op::kSolveTriangular, {a, b}, options).matrices(0);
}

std::tuple<Tensor, Tensor> LinalgOps::linalg_inv_ex(const Tensor& self, bool check_errors) {
  check_square(self);
  const Results results(Op::kInverse, {self});
  const Tensor info = results.info();
  if (check_errors) check_info(info, kSingular);
  return {results.matrices(0), info};
}

Tensor LinalgOps::linalg_inv(const Tensor& self) { return std::get<0>(linalg_inv_ex(self, true)); }

Tensor LinalgOps::linalg_det(const Tensor& self) {
  check_square(self);
  return make_tensor(Results(Op::kDet, {self}).numbers(0));
}

std::tuple<Tensor, Tensor> LinalgOps::linalg_slogdet(const Tensor& self) {
  check_square(self);
  const Results results(Op::kSlogdet, {self});
  return {make_tensor(results.numbers(0)), results.reals(1)};
}

Tensor LinalgOps::inverse(const Tensor& self) { return linalg_inv(self); }
Tensor LinalgOps::det(const Tensor& self) { return linalg_det(self); }

}  // namespace weft
