#include "codegen/cpu/llvm/elementwise.h"

#include <llvm/Analysis/VectorUtils.h>
#include <array>
#include <limits>

#include "codegen/cpu/llvm/library_calls.h"
#include "codegen/cpu/llvm/vector_math.h"
#include "ir/philox.h"
#include "support/check.h"

namespace weft {
namespace {

using llvm::CmpInst;
using Opcode = llvm::Instruction;

bool is_unsigned(ScalarType dtype) { return dtype == kBool || dtype == kUInt8; }

Lanes not_equal(const Lanes& a, const Lanes& b) {
  return compare(a.is_float() ? CmpInst::FCMP_UNE : CmpInst::ICMP_NE, a, b);
}

Lanes less(ScalarType dtype, const Lanes& a, const Lanes& b) {
  return is_unsigned(dtype) ? compare(CmpInst::ICMP_ULT, a, b) : a < b;
}

Lanes less_or_equal(ScalarType dtype, const Lanes& a, const Lanes& b) {
  if (a.is_float()) return compare(CmpInst::FCMP_OLE, a, b);
  return compare(is_unsigned(dtype) ? CmpInst::ICMP_ULE : CmpInst::ICMP_SLE, a, b);
}

// Chooses a if it wins or is NaN. A NaN in b loses the comparison, and so is chosen too.
Lanes prefer(const Lanes& a_wins, const Lanes& a, const Lanes& b) {
  const Lanes winner = select(a_wins, a, b);
  return a.is_float() ? select(is_nan(a), a, winner) : winner;
}

// Casts to LLVM's `half`, and on to `element`. For AArch64, LLVM 19 crashes on reinterpreting a
// vector of one half, so a single lane goes as a scalar.
Lanes through_half(const Lanes& x, Opcode::CastOps in, Opcode::CastOps out, llvm::Type* element) {
  FunctionWriter& writer = *x.writer;
  const auto convert = [&](llvm::Value* value) {
    llvm::Type* type = value->getType();
    return writer.CreateCast(out,
                             writer.CreateCast(in, value, type->getWithNewType(writer.getHalfTy())),
                             type->getWithNewType(element));
  };
  if (x.count() > 1) return each_part(convert, x);
  return each_part(
      [&](llvm::Value* part) {
        return writer.CreateVectorSplat(1, convert(writer.CreateExtractElement(part, uint64_t{0})));
      },
      x);
}

Lanes widen_half(const Lanes& x, ScalarType from) {
  FunctionWriter& writer = *x.writer;
  if (from == kFloat16) return through_half(x, Opcode::BitCast, Opcode::FPExt, writer.getFloatTy());
  return (x.cast(Opcode::ZExt, writer.getInt32Ty()) << 16)
      .cast(Opcode::BitCast, writer.getFloatTy());
}

Lanes round_to_half(const Lanes& x, ScalarType to) {
  FunctionWriter& writer = *x.writer;
  if (to == kFloat16) return through_half(x, Opcode::FPTrunc, Opcode::BitCast, writer.getInt16Ty());
  const Lanes bits = x.cast(Opcode::BitCast, writer.getInt32Ty());
  const Lanes rounded = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16;
  return select(is_nan(x), bits.filled(int64_t{BFloat16(NAN).x}), rounded)
      .cast(Opcode::Trunc, writer.getInt16Ty());
}

Lanes emit_cast(const Lanes& x, ScalarType from, ScalarType to) {
  if (from == to) return x;
  if (isReducedFloatingType(from)) return emit_cast(widen_half(x, from), kFloat32, to);
  if (isReducedFloatingType(to)) return round_to_half(emit_cast(x, from, kFloat32), to);
  if (to == kBool) return not_equal(x, x.filled(int64_t{0}));
  llvm::Type* element = x.writer->register_type(to);
  if (x.is_float() && !isFloatingType(to)) {
    // Out of range, LLVM's conversion is undefined.
    const ScalarType wide = to == kInt64 ? kInt64 : kInt32;
    const double limit = to == kInt64 ? 0x1p63 : 0x1p31;
    const Lanes safe = select(magnitude(x) < limit, x, x.filled(-limit));
    return emit_cast(safe.cast(Opcode::FPToSI, x.writer->register_type(wide)), wide, to);
  }
  const bool is_signed = !is_unsigned(from);
  return x.cast(
      llvm::CastInst::getCastOpcode(x[0], is_signed, x.type()->getWithNewType(element), is_signed),
      element);
}

// Dividing by 0, or the lowest integer by -1, would trap.
Lanes emit_integer_division(Op op, ScalarType dtype, const Lanes& a, const Lanes& b) {
  const bool is_signed = !is_unsigned(dtype);
  const Lanes traps = compare(CmpInst::ICMP_ULE, b + int{is_signed}, b.filled(int64_t{is_signed}));
  const Lanes divisor = select(traps, b.filled(int64_t{1}), b);
  if (op == Op::kFmod) return binary(is_signed ? Opcode::SRem : Opcode::URem, a, divisor);
  return select(traps, a * b, binary(is_signed ? Opcode::SDiv : Opcode::UDiv, a, divisor));
}

// Shifting by the width or more is undefined in LLVM. x86 cannot shift a byte by a vector of
// counts.
Lanes emit_shift(Op op, ScalarType dtype, const Lanes& a, const Lanes& b) {
  if (dtype != kBool && byte_width(dtype) < byte_width(kInt32)) {
    return emit_cast(
        emit_shift(op, kInt32, emit_cast(a, dtype, kInt32), emit_cast(b, dtype, kInt32)), kInt32,
        dtype);
  }
  const Lanes most = b.filled(int64_t{b.type()->getScalarSizeInBits() - 1});
  const Lanes fits = compare(CmpInst::ICMP_ULE, b, most);
  const Lanes count = select(fits, b, most);
  if (op == Op::kShr && !is_unsigned(dtype)) return binary(Opcode::AShr, a, count);
  return select(fits, op == Op::kShl ? a << count : a >> count, a.filled(int64_t{0}));
}

// LLVM knows this pattern as x86's pmaddwd.
Lanes emit_pair_dot(const Lanes& a, const Lanes& b) {
  FunctionWriter& writer = *a.writer;
  const auto halves = [&](llvm::Value* words) {
    auto* type = llvm::FixedVectorType::get(writer.getInt16Ty(), 2 * a.count());
    return writer.CreateSExt(writer.CreateBitCast(words, type),
                             type->getWithNewType(writer.getInt32Ty()));
  };
  return each_part(
      [&](llvm::Value* x, llvm::Value* y) {
        llvm::Value* first = halves(x);
        llvm::Value* products = writer.CreateMul(first, halves(y));
        const auto every_other = [&](unsigned start) {
          return writer.CreateShuffleVector(products, llvm::createStrideMask(start, 2, a.count()));
        };
        llvm::Value* even = every_other(0);
        return writer.CreateAdd(even, every_other(1));
      },
      a, b);
}

// Each 32-bit word sits in a 64-bit lane, where one instruction gives both halves of a product.
Lanes emit_philox(const Lanes& seed, const Lanes& draw, const Lanes& position) {
  const auto low = [](const Lanes& x) { return x & std::numeric_limits<uint32_t>::max(); };
  std::array counter{position, position >> 32, draw, draw >> 32};
  std::array key{seed, seed >> 32};
  for (int round = 0; round < philox::kRounds; ++round) {
    const Lanes first = low(counter[0]) * philox::kMultipliers[0];
    const Lanes second = low(counter[2]) * philox::kMultipliers[1];
    counter = {(second >> 32) ^ counter[1] ^ key[0], second, (first >> 32) ^ counter[3] ^ key[1],
               first};
    key = {key[0] + philox::kKeySteps[0], key[1] + philox::kKeySteps[1]};
  }
  return (counter[1] << 32) | low(counter[0]);
}

Lanes emit_random(ScalarType dtype, const Lanes& bits) {
  FunctionWriter& writer = *bits.writer;
  if (dtype == kFloat32) {
    const Lanes word = bits.cast(Opcode::Trunc, writer.getInt32Ty());
    return (word >> 8).cast(Opcode::SIToFP, writer.getFloatTy()) * 0x1p-24;
  }
  if (dtype == kFloat64) {
    return ((bits >> 12) | Literal::of(1.0).bits).cast(Opcode::BitCast, writer.getDoubleTy()) - 1;
  }
  return bits >> 1;
}

Lanes negate(const Lanes& x) {
  if (!x.is_float()) return x.filled(int64_t{0}) - x;
  return each_part([&](llvm::Value* part) { return x.writer->CreateFNeg(part); }, x);
}

}  // namespace

Lanes emit_elementwise(Op op, ScalarType dtype, ScalarType operand_dtype,
                       const std::vector<Lanes>& operands) {
  const Lanes& a = operands.front();
  const Lanes& b = operands.back();
  const bool floats = isFloatingType(operand_dtype);
  switch (op) {
    case Op::kCast: return emit_cast(a, operand_dtype, dtype);
    case Op::kNeg: return negate(a);
    case Op::kAbs:
      if (is_unsigned(dtype)) return a;
      return floats ? magnitude(a) : select(a < 0, negate(a), a);
    case Op::kNot: return a ^ -1;
    case Op::kFloor: return intrinsic(llvm::Intrinsic::floor, a);
    case Op::kCeil: return intrinsic(llvm::Intrinsic::ceil, a);
    case Op::kRound: return intrinsic(llvm::Intrinsic::roundeven, a);
    case Op::kTrunc: return intrinsic(llvm::Intrinsic::trunc, a);
    case Op::kSqrt: return intrinsic(llvm::Intrinsic::sqrt, a);
    case Op::kExp: return emit_exp(a);
    case Op::kLog: return emit_log(a);
    case Op::kLog1p: return emit_log1p(a);
    case Op::kTanh: return emit_tanh(a);
    case Op::kSinh: return emit_sinh(a);
    case Op::kCosh: return emit_cosh(a);
    case Op::kHypot: return emit_hypot(a, b);
    case Op::kErf: return emit_erf(a);
    case Op::kSin: return emit_sin(a);
    case Op::kCos: return emit_cos(a);
    case Op::kAdd: return a + b;
    case Op::kSub: return a - b;
    case Op::kMul: return a * b;
    case Op::kDiv: return floats ? a / b : emit_integer_division(op, dtype, a, b);
    case Op::kFmod: return floats ? emit_fmod(a, b) : emit_integer_division(op, dtype, a, b);
    case Op::kPow:
      if (floats) return emit_pow(a, b);
      return emit_cast(call_library(op, {emit_cast(a, dtype, kInt64), emit_cast(b, dtype, kInt64)}),
                       kInt64, dtype);
    case Op::kMaximum: return prefer(less(dtype, b, a), a, b);
    case Op::kMinimum: return prefer(less(dtype, a, b), a, b);
    case Op::kAnd: return a & b;
    case Op::kOr: return a | b;
    case Op::kXor: return a ^ b;
    case Op::kShl:
    case Op::kShr: return emit_shift(op, dtype, a, b);
    case Op::kPairDot:
      return emit_cast(emit_pair_dot(emit_cast(a, dtype, kInt32), emit_cast(b, dtype, kInt32)),
                       kInt32, dtype);
    case Op::kEq: return equal(a, b);
    case Op::kNe: return not_equal(a, b);
    case Op::kLt: return less(operand_dtype, a, b);
    case Op::kLe: return less_or_equal(operand_dtype, a, b);
    case Op::kWhere: return select(a, operands[1], b);
    case Op::kRandom: return emit_random(dtype, emit_philox(a, operands[1], b));
    default: return call_library(op, operands);
  }
}

}  // namespace weft
