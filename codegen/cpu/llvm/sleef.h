// The ops that SLEEF computes a whole vector at a time, within 1 ULP for every argument.
#pragma once
#include <span>
#include "ir/op_table.h"

namespace weft {

struct SleefFunction {
  Op op;
  ScalarType dtype;
  int vector_bytes;
  const char* name;
  void (*address)();
};

std::span<const SleefFunction> sleef_functions();
/// Null if there is none.
const SleefFunction* find_sleef_function(Op op, ScalarType dtype, int vector_bytes);

}  // namespace weft
