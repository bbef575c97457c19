#pragma once
#include <optional>
#include <string>

#include "weft/tensor.h"

namespace weft {

struct PrintOptions {
  int precision = 4;
  double threshold = 1000;  ///< A tensor with more elements is abridged.
  int edge_items = 3;
  int line_width = 80;
  std::optional<bool> scientific;
};

/// The tensor as PyTorch prints it in Python.
std::string tensor_text(const Tensor& tensor, const PrintOptions& options = {});

}  // namespace weft
