// The element-wise ops that come in families. Each name is a function, a method and an in-place
// method: `exp(x)`, `x.exp()`, `x.exp_()`. The lists themselves are not part of the API.
#pragma once

// clang-format off
#define WEFT_DETAIL_UNARY_OPS(X)                                                           \
  X(neg) X(abs) X(sign) X(square) X(reciprocal) X(sqrt) X(rsqrt)                           \
  X(exp) X(expm1) X(log) X(log2) X(log10) X(log1p)                                         \
  X(sin) X(cos) X(tan) X(tanh) X(erf) X(sigmoid) X(relu)                                   \
  X(floor) X(ceil) X(round) X(trunc) X(logical_not) X(bitwise_not)

// The second operand is a tensor or a number.
#define WEFT_DETAIL_BINARY_OPS(X)                                                          \
  X(mul) X(div) X(floor_divide) X(remainder) X(fmod) X(pow) X(clamp_min) X(clamp_max)      \
  X(eq) X(ne) X(lt) X(le) X(gt) X(ge)                                                      \
  X(logical_and) X(logical_or) X(logical_xor) X(bitwise_and) X(bitwise_or) X(bitwise_xor)

#define WEFT_DETAIL_OPERATORS(X)                                                           \
  X(+, add) X(-, sub) X(*, mul) X(/, div) X(%, remainder)                                  \
  X(&, bitwise_and) X(|, bitwise_or) X(^, bitwise_xor)                                     \
  X(==, eq) X(!=, ne) X(<, lt) X(<=, le) X(>, gt) X(>=, ge)
// clang-format on
