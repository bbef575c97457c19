#include "frontend/ops/arguments.h"
#include "frontend/ops/broadcast.h"
#include "frontend/ops/variables.h"
#include "frontend/tensor_impl.h"
#include "ir/check.h"

namespace weft {
namespace {

Dims with_matrix(Dims batch, int64_t rows, int64_t columns) {
  batch.push_back(rows);
  batch.push_back(columns);
  return batch;
}

IntArrayRef batch_of(const Tensor& x) { return x.sizes().slice(0, x.dim() - 2); }

Tensor multiply(const char* op, const Tensor& left, const Tensor& right) {
  WEFT_CHECK(left.dim() > 0 && right.dim() > 0,
             "{}: shapes {} and {} must both have dims. Use mul().", op, left.sizes(),
             right.sizes());
  const ScalarType dtype = left.scalar_type();
  WEFT_CHECK(dtype == right.scalar_type(), "{}: the operands are {} and {}. Convert one with to().",
             op, dtype, right.scalar_type());
  WEFT_CHECK(dtype != kBool, "{}: not defined for bool", op);
  const Tensor a = left.dim() == 1 ? left.unsqueeze(0) : left;
  const Tensor b = right.dim() == 1 ? right.unsqueeze(1) : right;
  const int64_t depth = a.size(-1);
  WEFT_CHECK(depth == b.size(-2),
             "{}: shapes {} and {} cannot be multiplied: the inner sizes are {} and {}", op,
             left.sizes(), right.sizes(), depth, b.size(-2));

  Dims batch = broadcast_sizes(op, batch_of(a), batch_of(b));
  Dims sizes = batch;
  if (left.dim() > 1) sizes.push_back(a.size(-2));
  if (right.dim() > 1) sizes.push_back(b.size(-1));
  check_sizes(op, sizes);

  // A batch that shares one right operand is one tall matrix, and so is that operand's gradient.
  int64_t rows = a.size(-2);
  Variable first = read(a);
  if (b.dim() == 2) {
    rows *= product(std::exchange(batch, {}));
    first = reshape(std::move(first), {rows, depth});
  }
  Variable result = record_op({Op::kMatmul, dtype, with_matrix(batch, rows, b.size(-1))},
                              {expand(std::move(first), with_matrix(batch, rows, depth)),
                               expand(read(b), with_matrix(batch, depth, b.size(-1)))});
  return make_tensor(std::move(result), Layout::contiguous(sizes));
}

}  // namespace

Tensor Tensor::matmul(const Tensor& other) const { return multiply("matmul", *this, other); }

Tensor Tensor::mm(const Tensor& other) const {
  WEFT_CHECK(dim() == 2 && other.dim() == 2,
             "mm: shapes {} and {} must both be matrices. Use matmul().", sizes(), other.sizes());
  return multiply("mm", *this, other);
}

}  // namespace weft
