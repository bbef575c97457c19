// The short way through the commonest element-wise calls, whose recording is most of a small
// program's time. A tensor is *plain* if it is float32 or float64, needs no gradient, and shows all
// of a private storage in order. On plain tensors of one shape and dtype, and real numbers, there
// is nothing for `Broadcast` to convert, expand or decide, so these record what it would.
#pragma once
#include "ir/op_table.h"
#include "weft/tensor.h"

namespace weft {

/// Each gives an undefined tensor if the call is not plain. `op` must keep the dtype.
Tensor try_plain_call(Op op, const Tensor& x);
Tensor try_plain_call(Op op, const Operand& a, const Operand& b);

}  // namespace weft
