// Seeded random programs over a pool of tensors: views, writes through them, broadcasting, and
// reads and drops at random moments. Many steps are invalid, and must be refused alike in every
// mode.
#pragma once
#include <cstdint>
#include <string>
#include <vector>

#ifdef WITH_LIBTORCH
#include <torch/torch.h>
#else
#include "weft/custom_function.h"
#include "weft/eval.h"
#include "weft/factories.h"
#include "weft/functions.h"
#include "weft/indexing.h"
namespace torch = weft;
#endif

namespace random_program {

enum class Family : uint8_t {
  kExact,        ///< All dtypes, and ops with one right answer to the bit.
  kElementwise,  ///< All dtypes, with maths functions but no sums.
  kSmooth,       ///< float64, and continuous ops, so that small errors stay small.
};

struct Recipe {
  Family family;
  uint64_t seed;
  /// The sizes that new dims are drawn from. Changing them keeps most of a program's structure.
  std::vector<int64_t> sizes;
  int steps = 24;
  /// For kSmooth: inputs require grad, and are moved this far along a fixed random direction.
  bool differentiates = false;
  double nudge = 0;
};

struct Outcome {
  /// Each step, with its result's dtype, shape and strides or the fact that it was refused.
  std::string log;
  /// What was read along the way, then every tensor left.
  std::vector<std::vector<double>> values;
  /// If it differentiates: a weighted sum of those left, and its slope along the direction.
  double loss = 0;
  double slope = 0;
};

Outcome run(const Recipe& recipe);

}  // namespace random_program
