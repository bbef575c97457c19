#include "examples/vision/image.h"

#include <fmt/format.h>
#include <stb/stb_image.h>

#include <cmath>
#include <fstream>

namespace examples {
namespace {

using weft::Tensor;

constexpr int64_t kMaxPixels = int64_t{1} << 28;
constexpr size_t kBytesSearched = size_t{1} << 17;

// EXIF data is a TIFF header and a list of 12-byte fields. One of those has a number from 1 to 8.
unsigned orientation_of(std::string_view file) {
  using namespace std::string_view_literals;
  const std::string_view mark = file.starts_with("\x89PNG") ? "eXIf"sv : "Exif\0\0"sv;
  const size_t start = file.find(mark);
  if (start == std::string_view::npos) return 1;
  const std::string_view tiff = file.substr(start + mark.size());
  const auto number = [&](size_t first, size_t width) {
    unsigned value = 0;
    for (size_t k = 0; k < width && first + width <= tiff.size(); ++k)
      value = value << 8 |
              static_cast<unsigned char>(tiff[first + (tiff[0] == 'M' ? k : width - 1 - k)]);
    return value;
  };
  constexpr unsigned kTiff = 42;
  constexpr unsigned kOrientation = 0x112;
  const size_t list = number(4, 4);
  for (size_t field = 0; number(2, 2) == kTiff && field < number(list, 2); ++field) {
    if (number(list + 2 + 12 * field, 2) == kOrientation) return number(list + 10 + 12 * field, 2);
  }
  return 1;
}

Tensor upright(Tensor image, unsigned orientation) {
  if (orientation >= 5 && orientation <= 8) image = image.transpose(1, 2);
  if (orientation == 2 || orientation == 3 || orientation == 6 || orientation == 7)
    image = image.flip(2);
  if (orientation == 3 || orientation == 4 || orientation == 7 || orientation == 8)
    image = image.flip(1);
  return image;
}

// [length, size]: what each pixel of a line gives to each of the middle `size` of `scaled`.
Tensor cubic_weights(int64_t length, int64_t scaled, int64_t size) {
  const double step = static_cast<double>(length) / static_cast<double>(scaled);
  const double first = std::nearbyint(static_cast<double>(scaled - size) / 2);
  const Tensor centres = (weft::arange(size, weft::kFloat64) + first + 0.5) * step;
  const Tensor x = (weft::arange(length, weft::kFloat64).unsqueeze(1) + 0.5 - centres).abs() /
                   std::max(step, 1.0);
  const Tensor weights =
      where(x < 1, (1.5 * x - 2.5) * x * x + 1, where(x < 2, ((5 - x) * x - 8) * x / 2 + 2, 0));
  return (weights / weights.sum(0)).to(weft::kFloat32);
}

}  // namespace

Tensor read_image(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file)
    throw std::runtime_error(
        fmt::format("{}: {}", path.string(), std::generic_category().message(errno)));
  std::string start(kBytesSearched, '\0');
  file.read(start.data(), std::ssize(start));
  int width = 0;
  int height = 0;
  int channels = 0;
  if (stbi_info(path.c_str(), &width, &height, &channels) != 0 &&
      int64_t{width} * height > kMaxPixels)
    throw std::runtime_error(fmt::format("{}: it is {} x {}; the limit is {} pixels", path.string(),
                                         width, height, kMaxPixels));
  void* pixels = stbi_load(path.c_str(), &width, &height, &channels, 3);
  if (pixels == nullptr)
    throw std::runtime_error(fmt::format("{}: cannot read it as a JPEG or PNG: {}", path.string(),
                                         stbi_failure_reason()));
  const Tensor image =
      weft::from_blob(pixels, {height, width, 3}, stbi_image_free, weft::kUInt8).clone();
  return upright(image.permute({2, 0, 1}), orientation_of(start));
}

// Each of the two passes rounds to whole levels.
Tensor centre_crop(const Tensor& image, int64_t scaled, int64_t size) {
  const int64_t shorter = std::min(image.size(1), image.size(2));
  Tensor result = image.to(weft::kFloat32);
  for (const int64_t length : {image.size(2), image.size(1)}) {
    result = result.matmul(cubic_weights(length, scaled * length / shorter, size));
    result = (result + 0.5).floor().clamp(0, 255).mT();
  }
  return result;
}

}  // namespace examples
