// Matrix products.
#include "frontend/ops/broadcast.h"
#include "frontend/ops/linalg/generated/definitions.h"
#include "frontend/ops/linalg/packed_product.h"
#include "weft/autograd.h"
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

// With a dim for each of the batch's.
Variable lined_up(const Variable& x, size_t batch_dims) {
  Dims sizes = to_dims(x.sizes());
  sizes.insert(sizes.begin(), batch_dims + 2 - sizes.size(), 1);
  return x.reshape(sizes);
}

// Where the right operand is repeated over a dim of the batch, that dim joins the rows of a taller
// left one; likewise for the columns. Its gradient is then one product too, and not a sum of one
// for each entry. The last dims of the batch join the rows for free. Others need a copy, which is
// made only if it is smaller than those gradients.
Variable batched_product(const Variable& left, const Variable& right, const Dims& batch) {
  const int64_t dims = std::ssize(batch);
  const int64_t depth = left.sizes().back();
  const int64_t m = left.sizes()[left.rank() - 2];
  const int64_t n = right.sizes().back();
  if (right.rank() == 2) return left.reshape({product(batch) * m, depth}).matmul(right);
  const Variable a = lined_up(left, dims);
  const Variable b = lined_up(right, dims);
  const bool tracks = GradMode::is_enabled();
  const bool folds_rows = tracks && b.history && depth * n > m * (depth + n);
  const bool folds_columns = tracks && a.history && depth * m > n * (depth + m);

  Dims shared;
  Dims rows;
  Dims columns;
  for (int64_t dim = 0; dim < dims; ++dim) {
    const bool is_last = product(b.sizes().slice(dim, dims - dim)) == 1;
    if (b.sizes()[dim] == 1 && (is_last || folds_rows)) {
      rows.push_back(dim);
    } else {
      (a.sizes()[dim] == 1 && folds_columns ? columns : shared).push_back(dim);
    }
  }
  if (rows.empty() && columns.empty())
    return a.expand(with_matrix(batch, m, depth)).matmul(b.expand(with_matrix(batch, depth, n)));

  // Both operands and the product have their dims in this order.
  Dims order = shared;
  order.insert(order.end(), rows.begin(), rows.end());
  order.push_back(dims);
  order.insert(order.end(), columns.begin(), columns.end());
  order.push_back(dims + 1);
  const auto sizes_at = [](IntArrayRef sizes, const Dims& chosen) {
    Dims picked;
    for (const int64_t dim : chosen) picked.push_back(sizes[dim]);
    return picked;
  };
  const auto as_matrices = [&](const Variable& x, int64_t height, int64_t width) {
    return x.view(x.layout().permuted(order))
        .reshape(with_matrix(sizes_at(x.sizes(), shared), height, width))
        .expand(with_matrix(sizes_at(batch, shared), height, width));
  };
  const Variable tall = as_matrices(a, product(sizes_at(batch, rows)) * m, depth);
  const Variable wide = as_matrices(b, depth, product(sizes_at(batch, columns)) * n);
  return tall.matmul(wide).view(Layout::in_order(with_matrix(batch, m, n), order));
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

  if (Tensor product = try_packed_product(self, other); product.defined()) return product;

  const Dims batch = broadcast_sizes(batch_of(a), batch_of(b));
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

  return make_tensor(batched_product(read(a), read(b), batch), Layout::contiguous(sizes));
}

Tensor LinalgOps::mm(const Tensor& self, const Tensor& mat2) {
  check_ranks(self, mat2, 2, 2);
  return matmul(self, mat2);
}

Tensor LinalgOps::_int_mm(const Tensor& self, const Tensor& mat2) {
  WEFT_CHECK(self.scalar_type() == kInt8 && mat2.scalar_type() == kInt8,
             "takes two int8 matrices, not {} and {}", self.scalar_type(), mat2.scalar_type());
  check_ranks(self, mat2, 2, 2);
  WEFT_CHECK(self.size(1) == mat2.size(0), "shapes {} and {} cannot be multiplied", self.sizes(),
             mat2.sizes());
  check_sizes({self.size(0), mat2.size(1)});
  return make_tensor(read(self).cast(kInt32).matmul(read(mat2).cast(kInt32)));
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
