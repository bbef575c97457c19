#include "frontend/tensor/promotion.h"
#include "frontend/autograd/anomaly.h"

#include <atomic>
#include <cmath>
#include <limits>

namespace weft {
namespace {

std::atomic<ScalarType> default_dtype{kFloat32};

int kind_rank(ScalarType dtype) {
  if (isComplexType(dtype)) return 3;
  return isFloatingType(dtype) ? 2 : int{dtype != kBool};
}

}  // namespace

ScalarType get_default_dtype() { return default_dtype.load(std::memory_order_relaxed); }

void set_default_dtype(ScalarType dtype) {
  WEFT_CHECK_AS(TypeError, isFloatingType(dtype),
                "set_default_dtype: {} is not a floating-point type", dtype);
  default_dtype = dtype;
}

ScalarType promote_types(ScalarType a, ScalarType b) {
  if (a == b) return a;
  if (&dtype_def(a) > &dtype_def(b)) std::swap(a, b);
  WEFT_CHECK(!isQIntType(b), "cannot combine {} with {}. Use dequantize().", a, b);
  WEFT_CHECK(!isBarebonesUnsignedType(b) && (!isBarebonesUnsignedType(a) || isFloatingType(b)),
             "cannot combine {} with {}. Convert one with to().", a, b);
  if (b == kComplexHalf && isFloatingType(a) && a != kFloat16) return complex_type(a);
  if (a == kUInt8 && b == kInt8) return kInt16;
  if (a == kFloat16 && b == kBFloat16) return kFloat32;
  return a == kFloat64 && b == kComplexFloat ? kComplexDouble : b;
}

bool can_cast(ScalarType from, ScalarType to) { return kind_rank(from) <= kind_rank(to); }

ScalarType natural_type(ScalarType of_scalar) {
  if (of_scalar == kComplexDouble) return complex_type(get_default_dtype());
  return of_scalar == kFloat64 ? get_default_dtype() : of_scalar;
}

ScalarType result_type(ArrayRef<Operand> operands) {
  // Numbers, 0-d tensors, other tensors.
  std::array<std::optional<ScalarType>, 3> tiers;
  for (const Operand& operand : operands) {
    const Tensor* tensor = operand.tensor();
    const ScalarType dtype =
        tensor != nullptr ? tensor->scalar_type() : natural_type(operand.number().type());
    std::optional<ScalarType>& tier = tiers[tensor == nullptr ? 0 : 1 + int{tensor->dim() > 0}];
    tier = tier ? promote_types(*tier, dtype) : dtype;
  }
  ScalarType result = kBool;
  for (const std::optional<ScalarType>& tier : tiers) {
    if (!tier) continue;
    if (can_cast(result, *tier)) {
      result = *tier;
    } else if (isFloatingType(*tier)) {
      result = complex_type(*tier);
    }
  }
  return result;
}

Literal to_literal(const Scalar& number, ScalarType dtype) {
  if (dtype == kBool) return Literal::of(number.toBool());
  if (isBarebonesUnsignedType(dtype)) {
    const bool is_huge = !number.isIntegral(true) && number.toComplexDouble().real() >= 0x1p63;
    return convert(is_huge ? Literal::of(number.to<uint64_t>()) : to_literal(number, kInt64),
                   kInt64, dtype_def(dtype).stored);
  }
  if (!number.isIntegral(true)) {
    const double real = number.toComplexDouble().real();
    if (std::isnan(real)) note_nan_argument();
    return make_literal(real, dtype);
  }
  // A `uint64_t` past int64 wraps in an integer dtype, and keeps its size in any other.
  const auto wrapped = static_cast<int64_t>(number.to<uint64_t>());
  if (wrapped < 0 && number.isUnsigned() && is_inexact(dtype))
    return make_literal(number.toDouble(), dtype);
  return convert(Literal::of(wrapped), kInt64, dtype);
}

Scalar check_fits(const Scalar& number, ScalarType dtype) {
  const std::complex<double> z = number.toComplexDouble();
  const auto holds = [&](double x) {
    if (is_inexact(dtype)) {
      const ScalarType real = real_type(dtype);
      return !std::isfinite(x) ||
             std::isfinite(convert(make_literal(x, real), real, kFloat64).as<double>());
    }
    if (dtype == kInt64 && number.isIntegral(true)) return true;
    const double limit = std::ldexp(1, static_cast<int>(8 * byte_width(dtype) - 1));
    if (dtype == kUInt64 && number.isIntegral(true)) return true;
    // PyTorch lets a negative integer wrap into an unsigned dtype.
    if (dtype == kUInt8 || isBarebonesUnsignedType(dtype))
      return x <= 2 * limit - 1 && x >= (number.isIntegral(true) ? 1 - 2 * limit : 0);
    return x >= -limit && x < limit;
  };
  WEFT_CHECK(dtype == kBool ||
                 (holds(z.real()) && (isComplexType(dtype) ? holds(z.imag()) : z.imag() == 0)),
             "{} does not fit in {}", number, dtype);
  return number;
}

Scalar load_scalar(const void* data, ScalarType dtype, int64_t position) {
  if (isComplexType(dtype)) {
    return std::complex(load_scalar(data, real_type(dtype), 2 * position).toDouble(),
                        load_scalar(data, real_type(dtype), 2 * position + 1).toDouble());
  }
  if (dtype == kUInt64) return load_element(data, dtype, position).bits;
  if (isBarebonesUnsignedType(dtype)) return load_element(data, dtype, position).as<int64_t>();
  const Literal element = convert(load_element(data, dtype, position), dtype, widened(dtype));
  return visit_dtype(widened(dtype), [&]<typename T>(T) { return Scalar(element.as<T>()); });
}

void store_scalar(void* data, ScalarType dtype, int64_t position, const Scalar& number) {
  if (!isComplexType(dtype)) {
    store_element(data, dtype, position, to_literal(number, dtype));
    return;
  }
  store_scalar(data, real_type(dtype), 2 * position, number);
  store_scalar(data, real_type(dtype), 2 * position + 1, number.toComplexDouble().imag());
}

std::string to_string(const Scalar& number) {
  if (number.isComplex())
    return fmt::format("{}{:+}j", number.toComplexDouble().real(), number.toComplexDouble().imag());
  if (number.isFloatingPoint()) return fmt::format("{}", number.toDouble());
  return number.isUnsigned() ? std::to_string(number.to<uint64_t>())
                             : std::to_string(number.toLong());
}

void Scalar::refuse_conversion(bool is_integer, bool is_unsigned, size_t bytes) const {
  const char* kind = is_unsigned ? "an unsigned integer" : "a signed integer";
  WEFT_FAIL("{} does not fit in {} of {} bits. Ask for a type that holds it.", *this,
            is_integer ? kind : "a real float", 8 * bytes);
}

}  // namespace weft
