#pragma once
#include <gtest/gtest.h>
#include "weft/custom_function.h"
#include "weft/eval.h"
#include "weft/factories.h"
#include "weft/functions.h"
#include "weft/indexing.h"

#include <functional>
#include <vector>

namespace weft {

using Values = std::vector<double>;
using Sizes = std::vector<int64_t>;

inline Values values(const Tensor& tensor) { return tensor.to_vector<double>(); }

/// Normal random numbers that are already in memory.
Tensor sample(IntArrayRef sizes, ScalarType dtype = kFloat32);

/// Element by element, within `tolerance` relative to 1 + |expected|. With 0, signs of zero must
/// agree too. NaN matches NaN.
testing::AssertionResult agree(const Values& actual, const Values& expected, double tolerance);
/// Likewise, with equal shapes and dtypes.
testing::AssertionResult agree(const Tensor& actual, const Tensor& expected, double tolerance);

/// Whether `compute` gives in lazy mode what it gives in reference mode.
testing::AssertionResult matches_reference(const std::function<Tensor()>& compute,
                                           double tolerance);

/// The counters for what `work` does; `peak_bytes` counts only what it adds.
Stats measure(const std::function<void()>& work);

}  // namespace weft
