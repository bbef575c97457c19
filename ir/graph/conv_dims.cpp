#include "ir/graph/conv_dims.h"

#include "support/check.h"

namespace weft {

Shape to_numbers(const ConvDims& conv_dims) {
  Shape numbers;
  for (const auto& [size, taps, count, stride, dilation, padding] : conv_dims)
    numbers.insert(numbers.end(), {size, taps, count, stride, dilation, padding});
  return numbers;
}

ConvDims to_conv_dims(const Shape& numbers) {
  ConvDims conv_dims;
  for (size_t first = 0; first < numbers.size(); first += kNumbersPerConvDim) {
    const Size* own = &numbers[first];
    conv_dims.push_back({own[0], own[1], own[2], own[3], own[4], own[5]});
  }
  return conv_dims;
}

Shape with_each(Shape leading, const ConvDims& conv_dims, Size ConvDim::* field) {
  for (const ConvDim& conv_dim : conv_dims) leading.push_back(conv_dim.*field);
  return leading;
}

std::string to_string(const ConvDims& conv_dims) {
  return comma_separated(conv_dims,
                         [](const ConvDim& conv_dim) { return to_string(to_numbers({conv_dim})); });
}

}  // namespace weft
