#include "codegen/cpu/llvm/sleef.h"

// SLEEF's header declares only what the flags of this file allow, but kernels are compiled for the
// host. Only the addresses are needed.
// clang-format off
#define WEFT_SLEEF_OPS(X)                                                              \
  X(kTan, tan, u10) X(kExp2, exp2, u10) X(kExpm1, expm1, u10) X(kLog2, log2, u10)      \
  X(kLog10, log10, u10) X(kAsin, asin, u10) X(kAcos, acos, u10) X(kAtan, atan, u10)    \
  X(kAtanh, atanh, u10) X(kAtan2, atan2, u10) X(kAsinh, asinh, u10)                    \
  X(kAcosh, acosh, u10) X(kPow, pow, u10)
// clang-format on

#ifdef __x86_64__
#define WEFT_SLEEF_WIDTHS(X, ...) \
  X(16, f4, d2, __VA_ARGS__) X(32, f8, d4, __VA_ARGS__) X(64, f16, d8, __VA_ARGS__)
#else
#define WEFT_SLEEF_WIDTHS(X, ...) X(16, f4, d2, __VA_ARGS__)
#endif

#define WEFT_DECLARE_WIDTH(bytes, floats, doubles, op, name, accuracy) \
  extern "C" void Sleef_##name##floats##_##accuracy();                 \
  extern "C" void Sleef_##name##doubles##_##accuracy();
#define WEFT_DECLARE(...) WEFT_SLEEF_WIDTHS(WEFT_DECLARE_WIDTH, __VA_ARGS__)
WEFT_SLEEF_OPS(WEFT_DECLARE)

namespace weft {
namespace {

#define WEFT_FUNCTION(op, dtype, bytes, symbol) \
  SleefFunction{Op::op, dtype, bytes, #symbol, symbol},
#define WEFT_ROW(bytes, floats, doubles, op, name, accuracy)            \
  WEFT_FUNCTION(op, kFloat32, bytes, Sleef_##name##floats##_##accuracy) \
  WEFT_FUNCTION(op, kFloat64, bytes, Sleef_##name##doubles##_##accuracy)
#define WEFT_ROWS(...) WEFT_SLEEF_WIDTHS(WEFT_ROW, __VA_ARGS__)
constexpr std::array kRows{WEFT_SLEEF_OPS(WEFT_ROWS)};

}  // namespace

std::span<const SleefFunction> sleef_functions() { return kRows; }

const SleefFunction* find_sleef_function(Op op, ScalarType dtype, int vector_bytes) {
  for (const SleefFunction& row : kRows) {
    if (row.op == op && row.dtype == dtype && row.vector_bytes == vector_bytes) return &row;
  }
  return nullptr;
}

}  // namespace weft
