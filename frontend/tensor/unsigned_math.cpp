#include "frontend/tensor/unsigned_math.h"

#include <algorithm>
#include <cmath>

#include "frontend/tensor/promotion.h"

namespace weft {
namespace {

// These give the same bits whether the top one is a sign or a digit.
constexpr std::array kBlindToSign{
    Op::kAdd,        Op::kSub, Op::kMul,   Op::kAnd,    Op::kOr,         Op::kXor,    Op::kNot,
    Op::kEq,         Op::kNe,  Op::kWhere, Op::kCat,    Op::kContiguous, Op::kGather, Op::kScatter,
    Op::kScatterAdd, Op::kSum, Op::kProd,  Op::kCumsum, Op::kChecked};
// With the top bit flipped, signed order is unsigned order.
constexpr std::array kByOrder{Op::kLt, Op::kLe, Op::kMaximum, Op::kMinimum, Op::kAmax, Op::kAmin};

double range_of(const Variable& bits) {
  return std::ldexp(1, 8 * static_cast<int>(elementSize(bits.dtype())));
}

Variable with_top_bit_flipped(const Variable& bits) {
  return bits.map(Op::kXor, bits.constant(-range_of(bits) / 2));
}

}  // namespace

ScalarType unsigned_type(ScalarType stored) {
  if (stored == kInt16) return kUInt16;
  return stored == kInt32 ? kUInt32 : kUInt64;
}

Variable unsigned_cast(const Variable& x, ScalarType to) {
  constexpr double kTopBit = 0x1p63;
  if (!x.is_unsigned) {
    if (to != kUInt64 || !isFloatingType(x.dtype()))
      return x.cast(kInt64).cast(stored_type(to)).as_unsigned();
    const Variable wide = x.cast(kFloat64);
    return choose(wide < kTopBit, wide, wide - 2 * kTopBit).cast(kInt64).as_unsigned();
  }
  const Variable bits = x.parts();
  if (bits.dtype() != kInt64) return (bits.cast(kInt64) & (range_of(bits) - 1)).cast(to);
  if (!isFloatingType(to)) return bits.cast(to);
  // Half of a huge number fits. Its lowest bit is kept, so that it is rounded as the whole would
  // be.
  const Variable half = with_top_bit_flipped(bits.map(Op::kShr, bits.constant(1)));
  return choose(bits < 0, (half | (bits & 1)).cast(widened(to)) * 2, bits.cast(widened(to)))
      .cast(to);
}

Variable unsigned_op(Op op, Variables operands,
                     absl::FunctionRef<Variable(const Variables&)> on_bits) {
  const bool is_by_order = std::ranges::count(kByOrder, op) != 0;
  for (Variable& x : operands) {
    if (!x.is_unsigned) continue;
    WEFT_CHECK(is_by_order || std::ranges::count(kBlindToSign, op) != 0,
               "not defined for {}. Convert it with to(), to int64 say.", x.dtype());
    x = is_by_order ? with_top_bit_flipped(x.parts()) : x.parts();
  }
  Variable result = on_bits(operands);
  if (result.dtype() == kBool) return result;
  return (is_by_order ? with_top_bit_flipped(result) : result).as_unsigned();
}

}  // namespace weft
