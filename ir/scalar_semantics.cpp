#include "ir/scalar_semantics.h"

#include <cmath>

#include "ir/library_functions.h"
#include "ir/philox.h"
#include "support/check.h"

namespace weft {
namespace {

template <std::floating_point T>
T arithmetic(Op op, T a, T b) {
  switch (op) {
    case Op::kNeg: return -a;
    case Op::kAbs: return std::abs(a);
    case Op::kFloor: return std::floor(a);
    case Op::kCeil: return std::ceil(a);
    case Op::kRound: return std::nearbyint(a);
    case Op::kTrunc: return std::trunc(a);
    case Op::kSqrt: return std::sqrt(a);
    case Op::kSigmoid: return 1 / (1 + std::exp(-a));
    case Op::kAdd: return a + b;
    case Op::kSub: return a - b;
    case Op::kMul: return a * b;
    case Op::kDiv: return a / b;
    default: break;
  }
  for (const LibraryFunction& function : library_functions()) {
    if (function.op != op) continue;
    return std::is_same_v<T, float> ? function.in_float32(a, b) : function.in_float64(a, b);
  }
  WEFT_BUG("{} has no meaning for floats", op);
}

// Computes in uint64, where overflow wraps; the caller narrows the result.
uint64_t integer_arithmetic(Op op, int64_t a, int64_t b) {
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  switch (op) {
    case Op::kNeg: return -x;
    case Op::kAbs: return a < 0 ? -x : x;
    case Op::kNot: return ~x;
    case Op::kAdd: return x + y;
    case Op::kSub: return x - y;
    case Op::kMul: return x * y;
    case Op::kDiv: return b == 0 || b == -1 ? x * y : a / b;
    case Op::kFmod: return b == 0 || b == -1 ? 0 : a % b;
    case Op::kPow: return integer_power(a, b);
    case Op::kAnd: return x & y;
    case Op::kOr: return x | y;
    case Op::kXor: return x ^ y;
    case Op::kPairDot: {
      const auto half = [](uint64_t bits) { return int64_t{static_cast<int16_t>(bits)}; };
      return int64_t{static_cast<int32_t>(half(x) * half(y) + half(x >> 16) * half(y >> 16))};
    }
    case Op::kShl: return y < 64 ? x << y : 0;
    case Op::kShr: return a >> std::min<uint64_t>(y, 63);
    default: WEFT_BUG("{} has no meaning for integers", op);
  }
}

template <std::integral T>
T arithmetic(Op op, T a, T b) {
  const uint64_t result = integer_arithmetic(op, a, b);
  return static_cast<T>(std::is_same_v<T, bool> ? result & 1 : result);
}

template <typename T>
Literal evaluate(Op op, T a, T b) {
  switch (op) {
    case Op::kEq: return Literal::of(a == b);
    case Op::kNe: return Literal::of(a != b);
    case Op::kLt: return Literal::of(a < b);
    case Op::kLe: return Literal::of(a <= b);
    case Op::kMaximum: return Literal::of(a > b || std::isnan(a) ? a : b);
    case Op::kMinimum: return Literal::of(a < b || std::isnan(a) ? a : b);
    default: return Literal::of(arithmetic(op, a, b));
  }
}

Literal draw(ScalarType dtype, uint64_t bits) {
  if (dtype == kFloat32) {
    return Literal::of(static_cast<float>(static_cast<uint32_t>(bits) >> 8) * 0x1p-24F);
  }
  if (dtype == kFloat64) return Literal::of(static_cast<double>(bits >> 12) * 0x1p-52);
  return {bits >> 1};
}

}  // namespace

Literal evaluate_scalar(Op op, ScalarType dtype, ScalarType operand_dtype,
                        ArrayRef<Literal> operands) {
  if (op == Op::kCast) return convert(operands[0], operand_dtype, dtype);
  if (op == Op::kWhere) return operands[0].as<bool>() ? operands[1] : operands[2];
  if (op == Op::kRandom) {
    return draw(dtype, philox::bits(operands[0].bits, operands[1].bits, operands[2].bits));
  }
  if (op == Op::kStore) return operands.back();
  return visit_dtype(operand_dtype, [&]<typename T>(T) {
    return evaluate(op, operands.front().as<T>(), operands.back().as<T>());
  });
}

}  // namespace weft
