#include "frontend/ops/compose.h"

#include "frontend/ops/variables.h"
#include "frontend/ops/write.h"
#include "frontend/tensor_impl.h"
#include "ir/check.h"
#include "runtime/pending.h"

namespace weft {
namespace {

Tensor without_finishing(absl::FunctionRef<Tensor()> compute) {
  const CompositeScope scope;
  return compute();
}

}  // namespace

Tensor as_one_op(absl::FunctionRef<Tensor()> compute) {
  Tensor result = without_finishing(compute);
  finish_op(impl_of(result).storage->value());
  return result;
}

Tensor& in_place(const char* op, const Tensor& self, Operands others,
                 absl::FunctionRef<Tensor()> compute) {
  for (const Operand& other : others) {
    if (other.tensor() != nullptr) check_no_partial_overlap(op, self, *other.tensor());
  }
  Variable result = read(without_finishing(compute));
  WEFT_CHECK(IntArrayRef(result.sizes()) == self.sizes(),
             "{}: the result has shape {}, which does not fit in place into shape {}. Use the "
             "out-of-place op.",
             op, IntArrayRef(result.sizes()), self.sizes());
  WEFT_CHECK(can_cast(result.dtype(), self.scalar_type()),
             "{}: the result is {}, which cannot be written in place into a tensor of {}. Use the "
             "out-of-place op.",
             op, result.dtype(), self.scalar_type());
  write(op, self, cast(std::move(result), self.scalar_type()));
  return chain(self);
}

}  // namespace weft
