#pragma once
#include "ir/program/program.h"

namespace weft {

/// A step that only adds a vector to each row of the product before it.
struct BiasStep {
  int bias, result;  ///< Among the step's pointers.
};

/// For each step of a program whose memory is planned: whether it is such a step, and the matmul
/// before it could write the sums itself, the product being needed for nothing else.
std::vector<std::optional<BiasStep>> find_bias_steps(const Program& program);

}  // namespace weft
