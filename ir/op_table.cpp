#include "ir/op_table.h"

#include <limits>

#include "ir/check.h"

namespace weft {

std::optional<Op> find_op(std::string_view name) {
  for (const OpDef& def : kOpTable) {
    if (def.name == name) return def.op;
  }
  return std::nullopt;
}

Op combiner_of(Op reduction) {
  switch (reduction) {
    case Op::kSum: return Op::kAdd;
    case Op::kProd: return Op::kMul;
    case Op::kAmax: return Op::kMaximum;
    case Op::kAmin: return Op::kMinimum;
    default: WEFT_BUG("{} is not a reduction", reduction);
  }
}

Literal identity_of(Op reduction, ScalarType dtype) {
  if (reduction == Op::kSum) return {};
  if (reduction == Op::kProd) return make_literal(1, dtype);
  return visit_dtype(dtype, [&]<typename T>(T) {
    using Limits = std::numeric_limits<T>;
    if constexpr (Limits::has_infinity) {
      return Literal::of(reduction == Op::kAmax ? -Limits::infinity() : Limits::infinity());
    } else {
      return Literal::of(reduction == Op::kAmax ? Limits::min() : Limits::max());
    }
  });
}

ScalarType elementwise_dtype(Op op, ArrayRef<ScalarType> operands, ScalarType chosen) {
  if (op == Op::kWhere) {
    WEFT_CHECK(operands[0] == kBool, "where: the condition is {}, not bool", operands[0]);
    operands = operands.slice(1);
  }
  const ScalarType dtype = operands[0];
  for (const ScalarType other : operands) {
    WEFT_CHECK(other == dtype, "{}: operands are {} and {}; cast one of them", op, dtype, other);
  }
  WEFT_CHECK(accepts(op_def(op).domain, dtype), "{}: not defined for {}", op, dtype);
  if (op == Op::kRandom) {
    WEFT_CHECK(dtype == kInt64 && (chosen == kInt64 || isFloatingType(chosen)),
               "random: takes int64 operands and gives int64 or a float type");
  }
  if (chooses_dtype(op)) return chosen;
  return is_comparison(op) ? kBool : dtype;
}

}  // namespace weft
