// C++'s operators on tensors.
#pragma once
#include "weft/generated/elementwise.h"

#pragma GCC visibility push(default)
namespace weft {

inline Tensor operator-(const Tensor& self) { return neg(self); }
inline Tensor operator~(const Tensor& self) { return bitwise_not(self); }

#define WEFT_DETAIL_OPERATOR(symbol, name, number_first)                                 \
  inline Tensor operator symbol(const Tensor& a, const Tensor& b) { return name(a, b); } \
  inline Tensor operator symbol(const Tensor& a, const Scalar& b) { return name(a, b); } \
  inline Tensor operator symbol(const Scalar& a, const Tensor& b) { return number_first; }
WEFT_DETAIL_OPERATOR(+, add, add(a, b))
WEFT_DETAIL_OPERATOR(-, sub, sub(a, b))
WEFT_DETAIL_OPERATOR(*, mul, mul(a, b))
WEFT_DETAIL_OPERATOR(/, div, div(a, b))
WEFT_DETAIL_OPERATOR(%, remainder, remainder(a, b))
WEFT_DETAIL_OPERATOR(&, bitwise_and, bitwise_and(a, b))
WEFT_DETAIL_OPERATOR(|, bitwise_or, bitwise_or(a, b))
WEFT_DETAIL_OPERATOR(^, bitwise_xor, bitwise_xor(a, b))
WEFT_DETAIL_OPERATOR(==, eq, eq(b, a))
WEFT_DETAIL_OPERATOR(!=, ne, ne(b, a))
WEFT_DETAIL_OPERATOR(<, lt, gt(b, a))
WEFT_DETAIL_OPERATOR(<=, le, ge(b, a))
WEFT_DETAIL_OPERATOR(>, gt, lt(b, a))
WEFT_DETAIL_OPERATOR(>=, ge, le(b, a))
#undef WEFT_DETAIL_OPERATOR

}  // namespace weft
#pragma GCC visibility pop
