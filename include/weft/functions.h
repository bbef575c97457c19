// Ops as free functions and operators. See `Tensor` for those that are also methods.
#pragma once
#include <string_view>

#include "weft/tensor.h"

namespace weft {

#define WEFT_DETAIL_FORWARD(name) \
  inline Tensor name(const Tensor& self) { return self.name(); }
WEFT_DETAIL_UNARY_OPS(WEFT_DETAIL_FORWARD)
WEFT_DETAIL_FORWARD(isnan)
WEFT_DETAIL_FORWARD(isinf)
WEFT_DETAIL_FORWARD(isfinite)
WEFT_DETAIL_FORWARD(clone)
WEFT_DETAIL_FORWARD(detach)
WEFT_DETAIL_FORWARD(t)
WEFT_DETAIL_FORWARD(squeeze)
WEFT_DETAIL_FORWARD(max)
WEFT_DETAIL_FORWARD(min)
WEFT_DETAIL_FORWARD(any)
WEFT_DETAIL_FORWARD(all)
WEFT_DETAIL_FORWARD(var)
WEFT_DETAIL_FORWARD(std)
#undef WEFT_DETAIL_FORWARD

#define WEFT_DETAIL_FORWARD(name)                                                          \
  inline Tensor name(const Tensor& self, const Tensor& other) { return self.name(other); } \
  inline Tensor name(const Tensor& self, const Scalar& other) { return self.name(other); }
WEFT_DETAIL_BINARY_OPS(WEFT_DETAIL_FORWARD)
#undef WEFT_DETAIL_FORWARD

// Element-wise ops.
inline Tensor add(const Tensor& self, const Tensor& other, const Scalar& alpha = 1) {
  return self.add(other, alpha);
}
inline Tensor add(const Tensor& self, const Scalar& other, const Scalar& alpha = 1) {
  return self.add(other, alpha);
}
inline Tensor sub(const Tensor& self, const Tensor& other, const Scalar& alpha = 1) {
  return self.sub(other, alpha);
}
inline Tensor sub(const Tensor& self, const Scalar& other, const Scalar& alpha = 1) {
  return self.sub(other, alpha);
}
inline Tensor maximum(const Tensor& self, const Tensor& other) { return self.maximum(other); }
inline Tensor minimum(const Tensor& self, const Tensor& other) { return self.minimum(other); }
inline Tensor addcmul(const Tensor& self, const Tensor& a, const Tensor& b,
                      const Scalar& value = 1) {
  return self.addcmul(a, b, value);
}
inline Tensor addcdiv(const Tensor& self, const Tensor& a, const Tensor& b,
                      const Scalar& value = 1) {
  return self.addcdiv(a, b, value);
}
inline Tensor clamp(const Tensor& self, const std::optional<Scalar>& min,
                    const std::optional<Scalar>& max = {}) {
  return self.clamp(min, max);
}
inline Tensor masked_fill(const Tensor& self, const Tensor& mask, const Scalar& value) {
  return self.masked_fill(mask, value);
}

// Views.
inline Tensor reshape(const Tensor& self, IntArrayRef sizes) { return self.reshape(sizes); }
inline Tensor flatten(const Tensor& self, int64_t start_dim = 0, int64_t end_dim = -1) {
  return self.flatten(start_dim, end_dim);
}
inline Tensor permute(const Tensor& self, IntArrayRef dims) { return self.permute(dims); }
inline Tensor transpose(const Tensor& self, int64_t dim0, int64_t dim1) {
  return self.transpose(dim0, dim1);
}
inline Tensor squeeze(const Tensor& self, int64_t dim) { return self.squeeze(dim); }
inline Tensor unsqueeze(const Tensor& self, int64_t dim) { return self.unsqueeze(dim); }
inline Tensor narrow(const Tensor& self, int64_t dim, int64_t start, int64_t length) {
  return self.narrow(dim, start, length);
}
inline Tensor select(const Tensor& self, int64_t dim, int64_t index) {
  return self.select(dim, index);
}

// Reductions.
inline Tensor sum(const Tensor& self, std::optional<ScalarType> dtype = {}) {
  return self.sum(dtype);
}
inline Tensor sum(const Tensor& self, IntArrayRef dims, bool keepdim = false,
                  std::optional<ScalarType> dtype = {}) {
  return self.sum(dims, keepdim, dtype);
}
inline Tensor mean(const Tensor& self, std::optional<ScalarType> dtype = {}) {
  return self.mean(dtype);
}
inline Tensor mean(const Tensor& self, IntArrayRef dims, bool keepdim = false,
                   std::optional<ScalarType> dtype = {}) {
  return self.mean(dims, keepdim, dtype);
}
inline Tensor prod(const Tensor& self, std::optional<ScalarType> dtype = {}) {
  return self.prod(dtype);
}
inline Tensor prod(const Tensor& self, int64_t dim, bool keepdim = false,
                   std::optional<ScalarType> dtype = {}) {
  return self.prod(dim, keepdim, dtype);
}
inline Tensor amax(const Tensor& self, IntArrayRef dims = {}, bool keepdim = false) {
  return self.amax(dims, keepdim);
}
inline Tensor amin(const Tensor& self, IntArrayRef dims = {}, bool keepdim = false) {
  return self.amin(dims, keepdim);
}
inline std::tuple<Tensor, Tensor> max(const Tensor& self, int64_t dim, bool keepdim = false) {
  return self.max(dim, keepdim);
}
inline std::tuple<Tensor, Tensor> min(const Tensor& self, int64_t dim, bool keepdim = false) {
  return self.min(dim, keepdim);
}
inline Tensor argmax(const Tensor& self, std::optional<int64_t> dim = {}, bool keepdim = false) {
  return self.argmax(dim, keepdim);
}
inline Tensor argmin(const Tensor& self, std::optional<int64_t> dim = {}, bool keepdim = false) {
  return self.argmin(dim, keepdim);
}
inline Tensor any(const Tensor& self, int64_t dim, bool keepdim = false) {
  return self.any(dim, keepdim);
}
inline Tensor all(const Tensor& self, int64_t dim, bool keepdim = false) {
  return self.all(dim, keepdim);
}
inline Tensor var(const Tensor& self, IntArrayRef dims, bool unbiased = true,
                  bool keepdim = false) {
  return self.var(dims, unbiased, keepdim);
}
inline Tensor std(const Tensor& self, IntArrayRef dims, bool unbiased = true,
                  bool keepdim = false) {
  return self.std(dims, unbiased, keepdim);
}
inline Tensor logsumexp(const Tensor& self, IntArrayRef dims, bool keepdim = false) {
  return self.logsumexp(dims, keepdim);
}
inline Tensor softmax(const Tensor& self, int64_t dim, std::optional<ScalarType> dtype = {}) {
  return self.softmax(dim, dtype);
}
inline Tensor log_softmax(const Tensor& self, int64_t dim, std::optional<ScalarType> dtype = {}) {
  return self.log_softmax(dim, dtype);
}
inline bool equal(const Tensor& self, const Tensor& other) { return self.equal(other); }
inline bool allclose(const Tensor& self, const Tensor& other, double rtol = 1e-5,
                     double atol = 1e-8, bool equal_nan = false) {
  return self.allclose(other, rtol, atol, equal_nan);
}

// Indexing and products.
inline Tensor gather(const Tensor& self, int64_t dim, const Tensor& index) {
  return self.gather(dim, index);
}
inline Tensor index_select(const Tensor& self, int64_t dim, const Tensor& index) {
  return self.index_select(dim, index);
}
inline Tensor matmul(const Tensor& self, const Tensor& other) { return self.matmul(other); }
inline Tensor mm(const Tensor& self, const Tensor& other) { return self.mm(other); }

// Ops that are not methods.
Tensor pow(const Scalar& base, const Tensor& exponent);
inline Tensor max(const Tensor& a, const Tensor& b) { return a.maximum(b); }
inline Tensor min(const Tensor& a, const Tensor& b) { return a.minimum(b); }
/// `other - self`
Tensor rsub(const Tensor& self, const Scalar& other);
Tensor where(const Tensor& condition, const Tensor& if_true, const Tensor& if_false);
Tensor where(const Tensor& condition, const Tensor& if_true, const Scalar& if_false);
Tensor where(const Tensor& condition, const Scalar& if_true, const Tensor& if_false);
Tensor where(const Tensor& condition, const Scalar& if_true, const Scalar& if_false);
/// `approximate` is "none" or "tanh".
Tensor gelu(const Tensor& self, std::string_view approximate = "none");
Tensor cat(TensorList tensors, int64_t dim = 0);
Tensor stack(TensorList tensors, int64_t dim = 0);

inline Tensor operator-(const Tensor& self) { return self.neg(); }
inline Tensor operator~(const Tensor& self) { return self.bitwise_not(); }

#define WEFT_DETAIL_OPERATOR(symbol, name)                                              \
  inline Tensor operator symbol(const Tensor& a, const Tensor& b) { return a.name(b); } \
  inline Tensor operator symbol(const Tensor& a, const Scalar& b) { return a.name(b); } \
  Tensor operator symbol(const Scalar& a, const Tensor& b);
WEFT_DETAIL_OPERATORS(WEFT_DETAIL_OPERATOR)
#undef WEFT_DETAIL_OPERATOR

}  // namespace weft
