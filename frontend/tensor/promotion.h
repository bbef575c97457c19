// PyTorch's rules for dtypes, and numbers as elements of them.
#pragma once
#include "ir/dtype.h"
#include "weft/tensor.h"

namespace weft {

inline bool is_inexact(ScalarType dtype) { return isFloatingType(dtype) || isComplexType(dtype); }
inline ScalarType complex_type(ScalarType dtype) {
  return dtype == kFloat64 || dtype == kComplexDouble ? kComplexDouble : kComplexFloat;
}
/// The dtype of a complex one's parts; any other stays.
inline ScalarType real_type(ScalarType dtype) {
  return isComplexType(dtype) ? dtype_def(dtype).stored : dtype;
}
/// The dtype of the value that holds a tensor's elements.
inline ScalarType stored_type(ScalarType dtype) {
  return dtype <= kFloat64 ? dtype : dtype_def(dtype).stored;
}
/// Integers and bools become the default dtype.
inline ScalarType float_type(ScalarType dtype) {
  return is_inexact(dtype) ? dtype : get_default_dtype();
}
/// The dtype that a number gets by itself.
ScalarType natural_type(ScalarType of_scalar);

/// Tensors with dims outrank 0-d tensors, which outrank numbers, unless the lower rank is of a
/// higher kind (bool, integer, float, complex).
ScalarType result_type(ArrayRef<Operand> operands);

/// The number as an element of a real dtype; an integer that does not fit wraps.
Literal to_literal(const Scalar& number, ScalarType dtype);
/// Refuses a number that the dtype cannot hold.
Scalar check_fits(const Scalar& number, ScalarType dtype);

/// An element in memory, of any dtype but a quantised one.
Scalar load_scalar(const void* data, ScalarType dtype, int64_t position);
void store_scalar(void* data, ScalarType dtype, int64_t position, const Scalar& number);

std::string to_string(const Scalar& number);

}  // namespace weft
