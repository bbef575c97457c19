#include "ir/op_table.h"

#include <limits>

#include "ir/graph/shape_rule.h"
#include "support/check.h"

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
    case Op::kDot:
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
  WEFT_CHECK(op != Op::kWhere || operands[0] == kBool, "where: the condition is {}, not bool",
             operands[0]);
  const ScalarType dtype = operands[op == Op::kWhere ? 1 : 0];
  for (const ScalarType other : operands.slice(op == Op::kWhere ? 1 : 0)) {
    WEFT_CHECK(other == dtype, "{}: operands are {} and {}; cast one of them", op, dtype, other);
  }
  WEFT_CHECK(accepts(op_def(op).domain, dtype), "{}: not defined for {}", op, dtype);
  if (op == Op::kRandom) {
    WEFT_CHECK(dtype == kInt64 && (chosen == kInt64 || chosen == kFloat32 || chosen == kFloat64),
               "random: takes int64 operands and gives int64, float32 or float64");
  }
  return chooses_dtype(op) ? chosen : result_dtype(op, [&](size_t k) { return operands[k]; });
}

}  // namespace weft
