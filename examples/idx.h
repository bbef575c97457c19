// Image data sets in the IDX format of MNIST, gzipped or not. Every failure is a
// `std::runtime_error` that names the file and the cause.
#pragma once
#include <weft/weft.h>

#include <filesystem>

namespace examples {

/// Where Debian's package puts that data set.
inline constexpr const char* kFashionMnist = "/usr/share/datasets/fashion-mnist";
inline constexpr const char* kDataHelp =
    "the folder with train-images-idx3-ubyte, train-labels-idx1-ubyte and their t10k twins, "
    "gzipped or not";

/// The file's array as float32, whichever of the format's element types it has.
weft::Tensor read_idx(const std::filesystem::path& path);

struct LabelledImages {
  weft::Tensor images;  ///< [count, pixels], scaled so that the training set lies in [-1, 1].
  weft::Tensor labels;  ///< [count], int64.
};

struct DataSet {
  LabelledImages train;
  LabelledImages test;
  int64_t classes = 0;
};

/// Finds the four files by the words in their names: "train" or "t10k" or "test", and "images" or
/// "labels". They may lie one folder down, where some archive tools put them.
DataSet load_data_set(const std::filesystem::path& folder);

}  // namespace examples
