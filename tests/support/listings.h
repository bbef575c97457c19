// For tests of the code that `dump` gives.
#pragma once
#include <string>
#include <vector>

#include "tests/support/tensors.h"

namespace weft {

/// Their steps include equal kernels, equal matmuls, sorts of two dtypes, halves and library calls.
std::vector<Tensor> results_of_many_steps();

/// The comments at the top must name several functions, each once. The text must have each name
/// between `before` and `after`.
void expect_comments_to_name_functions(const std::string& text, const std::string& before,
                                       const std::string& after);

/// Runs `command FILE -o OUTPUT`, on a file that has the text and ends in `suffix`.
testing::AssertionResult tool_accepts(const std::string& command, const std::string& suffix,
                                      const std::string& text);

}  // namespace weft
