// Maths functions on one element. The interpreter calls them all, and generated kernels call those
// that have no inline form, by names such as `weft_sinh_f32`.
#pragma once
#include <span>

#include "ir/op_table.h"

namespace weft {

/// A function of one operand ignores its second.
struct LibraryFunction {
  Op op;
  float (*in_float32)(float, float);
  double (*in_float64)(double, double);
};
std::span<const LibraryFunction> library_functions();

/// `pow` on integers, as PyTorch defines it for negative exponents too.
int64_t integer_power(int64_t base, int64_t exponent);

}  // namespace weft
