#pragma once
#include <vector>

#include "ir/symbolic/size.h"

namespace weft {

/// How a convolution's sliding window moves along one spatial dim. A *tap* is one of the window's
/// positions. Tap `k` of window `p` reads position
/// `p * stride + k * dilation - padding`, and finds 0 outside [0, size). Padding may be negative.
struct ConvDim {
  Size size;   ///< Of the image.
  Size taps;   ///< In a window.
  Size count;  ///< Of windows.
  Size stride = 1;
  Size dilation = 1;
  Size padding = 0;
};
using ConvDims = std::vector<ConvDim>;

/// Three dims of an image, and for patches, one for a batch of images and one for their channels.
inline constexpr size_t kMaxImageDims = 3, kMaxConvDims = kMaxImageDims + 2;
inline constexpr size_t kNumbersPerConvDim = 6;

/// All the fields of each in turn, and back.
Shape to_numbers(const ConvDims& conv_dims);
ConvDims to_conv_dims(const Shape& numbers);

/// `leading`, and then one field of each dim.
Shape with_each(Shape leading, const ConvDims& conv_dims, Size ConvDim::* field);
inline Size product_of(const ConvDims& conv_dims, Size ConvDim::* field) {
  return element_count(with_each({}, conv_dims, field));
}

/// `[28, 3, 28, 1, 1, 1], [...]`
std::string to_string(const ConvDims& conv_dims);

}  // namespace weft
