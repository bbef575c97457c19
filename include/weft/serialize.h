// Tensors in files. docs/files.md gives the formats and their limits.
//
// `save` takes the format from the path's ending: .npy, .npz, .h5 or .hdf5, and otherwise
// safetensors. It replaces a file at once or not at all. `load` knows a format by its content, and
// also reads what PyTorch saved. Each failure is an `Error` that names the file and the cause.
#pragma once
#include <filesystem>

#include "weft/ordered_dict.h"
#include "weft/tensor.h"

#pragma GCC visibility push(default)
namespace weft {

struct TensorFile {
  /// Those of nested containers have names such as `model.fc.weight`; those in HDF5 groups, `a/b`.
  TensorMap tensors;
  /// Only safetensors files have any.
  std::map<std::string, std::string> metadata;
  /// Unless the file is just a map of tensors: JSON for the containers and numbers around them.
  std::string structure;
};

/// The tensors are on the CPU, and do not require grad.
TensorFile load(const std::filesystem::path& path);
/// Only those whose names are `wanted`. Of a safetensors file, the others are never read.
TensorMap load_some(const std::filesystem::path& path,
                    const std::function<bool(const std::string&)>& wanted);
/// The file must have exactly one tensor.
void load(Tensor& tensor, const std::filesystem::path& path);
void load(std::vector<Tensor>& tensors, const std::filesystem::path& path);

/// Only .npz and HDF5 can be compressed.
void save_file(const TensorFile& file, const std::filesystem::path& path, bool compress = false);
void save(const TensorMap& tensors, const std::filesystem::path& path);
void save(const Tensor& tensor, const std::filesystem::path& path);
template <std::same_as<Tensor> T>
void save(const std::vector<T>& tensors, const std::filesystem::path& path) {
  TensorMap numbered;
  for (const Tensor& tensor : tensors) numbered.insert(std::to_string(numbered.size()), tensor);
  save(numbered, path);
}

}  // namespace weft
#pragma GCC visibility pop
