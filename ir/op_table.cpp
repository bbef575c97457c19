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

Op combiner_of(Op fold) {
  switch (fold) {
    case Op::kSum:
    case Op::kCumsum:
    case Op::kScatterAdd: return Op::kAdd;
    case Op::kProd:
    case Op::kCumprod:
    case Op::kScatterMul: return Op::kMul;
    case Op::kAmax:
    case Op::kScatterMax: return Op::kMaximum;
    case Op::kAmin:
    case Op::kScatterMin: return Op::kMinimum;
    case Op::kScatter: return Op::kStore;
    default: WEFT_BUG("{} folds nothing", fold);
  }
}

Literal identity_of(Op fold, ScalarType dtype) {
  const Op op = combiner_of(fold);
  if (op == Op::kAdd) return {};
  if (op == Op::kMul) return make_literal(1, dtype);
  if (dtype != widened(dtype)) return convert(identity_of(fold, kFloat32), kFloat32, dtype);
  return visit_dtype(dtype, [&]<typename T>(T) {
    using Limits = std::numeric_limits<T>;
    if constexpr (Limits::has_infinity) {
      return Literal::of(op == Op::kMaximum ? -Limits::infinity() : Limits::infinity());
    } else {
      return Literal::of(op == Op::kMaximum ? Limits::min() : Limits::max());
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
    WEFT_CHECK(dtype == kInt64 && (chosen == kInt64 || chosen == kFloat32 || chosen == kFloat64),
               "random: takes int64 operands and gives int64, float32 or float64");
  }
  if (chooses_dtype(op)) return chosen;
  return is_comparison(op) ? kBool : dtype;
}

}  // namespace weft
