#pragma once
#include <vector>

#include "ir/size.h"

namespace weft {

/// How a convolution's window moves along one dim. Tap `k` of window `p` reads position
/// `p * stride + k * dilation - padding`, and finds 0 outside [0, size). Padding may be negative.
struct Slide {
  Size size;   ///< Of the image.
  Size taps;   ///< In a window.
  Size count;  ///< Of windows.
  Size stride = 1;
  Size dilation = 1;
  Size padding = 0;
};
using Slides = std::vector<Slide>;

/// Three dims of an image, and one for a batch of images.
inline constexpr size_t kMaxSlides = 4;
inline constexpr size_t kNumbersPerSlide = 6;

/// All the fields of each in turn, and back.
Shape to_numbers(const Slides& slides);
Slides to_slides(const Shape& numbers);

/// `leading`, and then one field of each slide.
Shape with_each(Shape leading, const Slides& slides, Size Slide::* field);
inline Size product_of(const Slides& slides, Size Slide::* field) {
  return element_count(with_each({}, slides, field));
}

/// `[28, 3, 28, 1, 1, 1], [...]`
std::string to_string(const Slides& slides);

}  // namespace weft
