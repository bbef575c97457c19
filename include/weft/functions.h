// Ops as free functions and operators. docs/ops.md lists them by family.
#pragma once
#include "weft/tensor.h"

namespace weft {

#include "weft/generated/functions.inc"

inline Tensor var(const Tensor& self, std::same_as<bool> auto unbiased) {
  return self.var(unbiased);
}
inline Tensor std(const Tensor& self, std::same_as<bool> auto unbiased) {
  return self.std(unbiased);
}

inline Tensor operator-(const Tensor& self) { return neg(self); }
inline Tensor operator~(const Tensor& self) { return bitwise_not(self); }

#define WEFT_DETAIL_OPERATOR(symbol, name)                                               \
  inline Tensor operator symbol(const Tensor& a, const Tensor& b) { return name(a, b); } \
  inline Tensor operator symbol(const Tensor& a, const Scalar& b) { return name(a, b); } \
  inline Tensor operator symbol(const Scalar& a, const Tensor& b) { return name(a, b); }
WEFT_DETAIL_OPERATOR(+, add)
WEFT_DETAIL_OPERATOR(-, sub)
WEFT_DETAIL_OPERATOR(*, mul)
WEFT_DETAIL_OPERATOR(/, div)
WEFT_DETAIL_OPERATOR(%, remainder)
WEFT_DETAIL_OPERATOR(&, bitwise_and)
WEFT_DETAIL_OPERATOR(|, bitwise_or)
WEFT_DETAIL_OPERATOR(^, bitwise_xor)
WEFT_DETAIL_OPERATOR(==, eq)
WEFT_DETAIL_OPERATOR(!=, ne)
WEFT_DETAIL_OPERATOR(<, lt)
WEFT_DETAIL_OPERATOR(<=, le)
WEFT_DETAIL_OPERATOR(>, gt)
WEFT_DETAIL_OPERATOR(>=, ge)
#undef WEFT_DETAIL_OPERATOR

}  // namespace weft
