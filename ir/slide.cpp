#include "ir/slide.h"

#include "ir/check.h"

namespace weft {

Shape to_numbers(const Slides& slides) {
  Shape numbers;
  for (const auto& [size, taps, count, stride, dilation, padding] : slides)
    numbers.insert(numbers.end(), {size, taps, count, stride, dilation, padding});
  return numbers;
}

Slides to_slides(const Shape& numbers) {
  Slides slides;
  for (size_t first = 0; first < numbers.size(); first += kNumbersPerSlide) {
    const Size* own = &numbers[first];
    slides.push_back({own[0], own[1], own[2], own[3], own[4], own[5]});
  }
  return slides;
}

Shape with_each(Shape leading, const Slides& slides, Size Slide::* field) {
  for (const Slide& slide : slides) leading.push_back(slide.*field);
  return leading;
}

std::string to_string(const Slides& slides) {
  return comma_separated(slides, [](const Slide& slide) { return to_string(to_numbers({slide})); });
}

}  // namespace weft
