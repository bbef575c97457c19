#pragma once
#include <weft/weft.h>

#include <filesystem>

namespace examples {

/// A JPEG or PNG as [3, height, width] uint8, turned upright as its EXIF data says.
weft::Tensor read_image(const std::filesystem::path& path);

/// Scales the shorter side to `scaled` and takes the middle `size` by `size`, as floats. The filter
/// is Pillow's bicubic one, with which the models were tested.
weft::Tensor centre_crop(const weft::Tensor& image, int64_t scaled, int64_t size);

}  // namespace examples
