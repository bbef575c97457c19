// Matrix products.
#include "frontend/ops/broadcast.h"
#include "frontend/ops/linalg/generated/definitions.h"
#include "weft/generated/creation.h"
#include "weft/generated/reductions.h"
#include "weft/generated/shape.h"

namespace weft {
namespace {

Dims with_matrix(Dims batch, int64_t rows, int64_t columns) {
  batch.push_back(rows);
  batch.push_back(columns);
  return batch;
}

IntArrayRef batch_of(const Tensor& x) { return x.sizes().slice(0, x.dim() - 2); }

void check_ranks(const Tensor& a, const Tensor& b, int64_t first, int64_t second) {
  WEFT_CHECK(a.dim() == first && b.dim() == second,
             "shapes {} and {} must have {} and {} dims. Use matmul().", a.sizes(), b.sizes(),
             first, second);
}

// With a beta of 0, a NaN in `self` does not reach the result.
Tensor add_product(const Tensor& self, const Tensor& a, const Tensor& b, const Scalar& beta,
                   const Scalar& alpha, Tensor (*multiply)(const Tensor&, const Tensor&)) {
  check_same_dtype(self, a);
  check_same_dtype(a, b);
  const ScalarType dtype = widened(self.scalar_type());
  const auto scaled = [&](const Variable& x, const Scalar& factor) {
    return factor.isIntegral(true) && factor.toLong() == 1
               ? x
               : x * x.scalar(check_fits(factor, dtype));
  };
  const Variable product = scaled(read(multiply(a.to(dtype), b.to(dtype))), alpha);
  Variable addend = read(widen(self).expand(product.sizes()));
  if (!beta.toBool())
    addend = choose(constant(kBool, addend.sizes(), 0), addend, addend.constant(0));
  return make_tensor((product + scaled(addend, beta)).cast(self.scalar_type()));
}

}  // namespace

Tensor LinalgOps::matmul(const Tensor& self, const Tensor& other) {
  WEFT_CHECK(self.dim() > 0 && other.dim() > 0, "shapes {} and {} must both have dims. Use mul().",
             self.sizes(), other.sizes());
  check_same_dtype(self, other);
  const Tensor a = self.dim() == 1 ? unsqueeze(self, 0) : self;
  const Tensor b = other.dim() == 1 ? unsqueeze(other, 1) : other;
  const int64_t depth = a.size(-1);
  WEFT_CHECK(depth == b.size(-2),
             "shapes {} and {} cannot be multiplied: the inner sizes are {} and {}", self.sizes(),
             other.sizes(), depth, b.size(-2));

  Dims batch = broadcast_sizes(batch_of(a), batch_of(b));
  Dims sizes = batch;
  if (self.dim() > 1) sizes.push_back(a.size(-2));
  if (other.dim() > 1) sizes.push_back(b.size(-1));
  check_sizes(sizes);
  // Bools have no product, but PyTorch minds that only if there is something to multiply.
  if (self.scalar_type() == kBool && (depth == 0 || product(sizes) == 0))
    return zeros(sizes, kBool);

  // The gradient of a half that is repeated over the batch is a sum, which is rounded once.
  if (isReducedFloatingType(self.scalar_type()) && b.dim() > 2 && batch_of(a) != batch_of(b))
    return matmul(widen(self), widen(other)).to(self.scalar_type());

  // A batch that shares one right operand is one tall matrix, and so is that operand's gradient.
  int64_t rows = a.size(-2);
  Variable first = read(a);
  if (b.dim() == 2) {
    rows *= product(std::exchange(batch, {}));
    first = first.reshape({rows, depth});
  }
  first = first.expand(with_matrix(batch, rows, depth));
  return make_tensor(first.matmul(read(b).expand(with_matrix(batch, depth, b.size(-1)))),
                     Layout::contiguous(sizes));
}

Tensor LinalgOps::mm(const Tensor& self, const Tensor& mat2) {
  check_ranks(self, mat2, 2, 2);
  return matmul(self, mat2);
}

Tensor LinalgOps::bmm(const Tensor& self, const Tensor& mat2) {
  check_ranks(self, mat2, 3, 3);
  WEFT_CHECK(self.size(0) == mat2.size(0),
             "shapes {} and {} have different batch sizes. Use matmul().", self.sizes(),
             mat2.sizes());
  return matmul(self, mat2);
}

Tensor LinalgOps::mv(const Tensor& self, const Tensor& vec) {
  check_ranks(self, vec, 2, 1);
  return matmul(self, vec);
}

Tensor LinalgOps::dot(const Tensor& self, const Tensor& tensor) {
  check_ranks(self, tensor, 1, 1);
  return matmul(self, tensor);
}

Tensor LinalgOps::outer(const Tensor& self, const Tensor& vec2) {
  check_ranks(self, vec2, 1, 1);
  return self.unsqueeze(1) * vec2;
}

Tensor LinalgOps::addmm(const Tensor& self, const Tensor& mat1, const Tensor& mat2,
                        const Scalar& beta, const Scalar& alpha) {
  return add_product(self, mat1, mat2, beta, alpha, mm);
}

Tensor LinalgOps::baddbmm(const Tensor& self, const Tensor& batch1, const Tensor& batch2,
                          const Scalar& beta, const Scalar& alpha) {
  return add_product(self, batch1, batch2, beta, alpha, bmm);
}

Tensor LinalgOps::trace(const Tensor& self) {
  WEFT_CHECK(self.dim() == 2, "shape {} is not a matrix", self.sizes());
  return sum(diagonal(self));
}

}  // namespace weft
