#include "codegen/cuda/expressions.h"

#include <cmath>

#include "support/check.h"

namespace weft::cuda {
namespace {

std::string cast_expression(const std::string& x, ScalarType from, ScalarType to) {
  if (from == to) return x;
  if (from == kFloat16) return cast_expression(fmt::format("from_f16({})", x), kFloat32, to);
  if (from == kBFloat16)
    return cast_expression(fmt::format("from_bits<f32>(u32({}) << 16)", x), kFloat32, to);
  if (isReducedFloatingType(to)) {
    return fmt::format("{}({})", to == kFloat16 ? "to_f16" : "to_bf16",
                       cast_expression(x, from, kFloat32));
  }
  if (isFloatingType(from) && !isFloatingType(to) && to != kBool)
    return fmt::format("{}(to_integer<{}>({}))", ir_name(to), to == kInt64 ? "i64" : "i32", x);
  return fmt::format("{}({})", ir_name(to), x);
}

std::string_view random_pattern(ScalarType dtype) {
  if (dtype == kFloat32) return "f32(u32(philox({0}, {1}, {2})) >> 8) * 0x1p-24F";
  if (dtype == kFloat64) return "f64(philox({0}, {1}, {2}) >> 12) * 0x1p-52";
  return "i64(philox({0}, {1}, {2}) >> 1)";
}

// Empty for an op that depends on the kind of number.
std::string_view common_pattern(Op op) {
  switch (op) {
    case Op::kMaximum: return "Maximum()({0}, {1})";
    case Op::kMinimum: return "Minimum()({0}, {1})";
    case Op::kEq: return "{0} == {1}";
    case Op::kNe: return "{0} != {1}";
    case Op::kLt: return "{0} < {1}";
    case Op::kLe: return "{0} <= {1}";
    case Op::kWhere: return "{0} ? {1} : {2}";
    default: return "";
  }
}

// Integers wrap as u64. The variable that takes the result narrows it.
std::string_view integer_pattern(Op op, ScalarType dtype) {
  switch (op) {
    case Op::kNeg: return "-u64({0})";
    case Op::kAbs: return "i64({0}) < 0 ? -u64({0}) : u64({0})";
    case Op::kNot: return dtype == kBool ? "!{0}" : "~{0}";
    case Op::kAdd: return "u64({0}) + u64({1})";
    case Op::kSub: return "u64({0}) - u64({1})";
    case Op::kMul: return "u64({0}) * u64({1})";
    case Op::kDiv: return "quotient({0}, {1})";
    case Op::kFmod: return "rest({0}, {1})";
    case Op::kPow: return "power({0}, {1})";
    case Op::kAnd: return "{0} & {1}";
    case Op::kOr: return "{0} | {1}";
    case Op::kXor: return "{0} ^ {1}";
    case Op::kPairDot:
      return "i32(i64(i16({0})) * i16({1}) + i64(i16(i32({0}) >> 16)) * i16(i32({1}) >> 16))";
    case Op::kShl: return dtype == kBool ? "{0} && !{1}" : "u64({1}) < 64 ? u64({0}) << {1} : 0";
    case Op::kShr: return "i64({0}) >> at_most<u64>({1}, 63)";
    default: WEFT_BUG("{} has no CUDA form for integers", op);
  }
}

std::string float_pattern(Op op, ScalarType dtype) {
  std::string_view function = op_def(op).name;
  switch (op) {
    case Op::kNeg: return "-{0}";
    case Op::kAdd: return "{0} + {1}";
    case Op::kSub: return "{0} - {1}";
    case Op::kMul: return "{0} * {1}";
    case Op::kDiv: return "{0} / {1}";
    case Op::kPoisson: return "poisson({0}, {1})";
    case Op::kAbs: function = "fabs"; break;
    case Op::kRound: function = "rint"; break;
    default: break;
  }
  return fmt::format("{}{}({})", function, dtype == kFloat32 ? "f" : "",
                     op_def(op).arity == 1 ? "{0}" : "{0}, {1}");
}

}  // namespace

std::string literal_expression(Literal value, ScalarType dtype) {
  const auto number = convert(value, dtype, kFloat64).as<double>();
  if (isReducedFloatingType(dtype) || !std::isfinite(number) ||
      (dtype == kInt64 && number == -0x1p63))
    return fmt::format("from_bits<{}>({:#x})", ir_name(dtype), value.bits);
  std::string text = literal_text(value, dtype);
  if (!isFloatingType(dtype)) return fmt::format("{}({})", ir_name(dtype), text);
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return dtype == kFloat32 ? text + "F" : text;
}

std::string_view combiner_expression(Op combiner) {
  switch (combiner) {
    case Op::kAdd: return "Add()";
    case Op::kMul: return "Mul()";
    case Op::kMaximum: return "Maximum()";
    case Op::kMinimum: return "Minimum()";
    default: WEFT_BUG("{} does not combine", combiner);
  }
}

std::string elementwise_expression(Op op, ScalarType dtype, ScalarType operand_dtype,
                                   const std::vector<std::string>& operands) {
  if (op == Op::kCast) return cast_expression(operands[0], operand_dtype, dtype);
  std::string pattern(op == Op::kRandom ? random_pattern(dtype) : common_pattern(op));
  if (pattern.empty())
    pattern =
        isFloatingType(dtype) ? float_pattern(op, dtype) : std::string(integer_pattern(op, dtype));
  return fmt::format(fmt::runtime(pattern), operands.front(), operands[operands.size() / 2],
                     operands.back());
}

}  // namespace weft::cuda
