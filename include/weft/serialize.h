// Tensors in files. docs/files.md gives the formats and their limits.
//
// `save` takes the format from the path's ending: .npy, .npz, .h5 or .hdf5, and otherwise
// safetensors. It replaces a file at once or not at all. `load` knows a format by its content, and
// also reads GGUF files and what PyTorch saved. Each failure is an `Error` that names the file and
// the cause.
#pragma once
#include <filesystem>
#include <system_error>

#include "weft/ordered_dict.h"
#include "weft/tensor.h"

#pragma GCC visibility push(default)
namespace weft {

/// The operating system refused: the file is missing, say, or the disk is full.
class FileError : public Error {
 public:
  FileError(const std::string& message, std::error_code code, std::filesystem::path path = {})
      : Error(message), code_(code), path_(std::move(path)) {}

  /// Compare it with a `std::errc`, such as `no_such_file_or_directory`.
  std::error_code code() const { return code_; }
  const std::filesystem::path& path() const { return path_; }

 private:
  std::error_code code_;
  std::filesystem::path path_;
};

struct TensorFile {
  /// Those of nested containers have names such as `model.fc.weight`; those in HDF5 groups, `a/b`.
  TensorMap tensors;
  /// Only safetensors and GGUF files have any. What is not text in the latter is given as JSON.
  std::map<std::string, std::string> metadata;
  /// Unless the file is just a map of tensors: JSON for the containers and numbers around them.
  std::string structure;
};

struct LoadOptions {
  /// Map a safetensors file, or the floats of a GGUF one, instead of copying. Nothing may then
  /// rewrite the file in place while the tensors, or any that were copied from them, live. `save`
  /// never does.
  bool mmap = false;
};

enum class FileFormat : uint8_t { Safetensors, PyTorch, Npy, Npz, Hdf5 };

struct SaveOptions {
  /// By default it follows from the path's ending, and is never `PyTorch`.
  std::optional<FileFormat> format = std::nullopt;
  /// Only .npz and HDF5 can be compressed.
  bool compress = false;
};

/// The tensors are on the CPU. Those of a safetensors or PyTorch file share memory and require grad
/// as they did when they were saved.
TensorFile load(const std::filesystem::path& path);
TensorFile load(const std::filesystem::path& path, const LoadOptions& options);
/// Only those whose names are `wanted`. Of a safetensors or GGUF file, the others are never read.
TensorMap load_some(const std::filesystem::path& path,
                    const std::function<bool(const std::string&)>& wanted);
TensorMap load_some(const std::filesystem::path& path,
                    const std::function<bool(const std::string&)>& wanted,
                    const LoadOptions& options);
/// Without reading any tensor of a safetensors or GGUF file.
std::map<std::string, std::string> load_metadata(const std::filesystem::path& path);
/// The file must have exactly one tensor.
void load(Tensor& tensor, const std::filesystem::path& path);
void load(std::vector<Tensor>& tensors, const std::filesystem::path& path);

void save_file(const TensorFile& file, const std::filesystem::path& path, bool compress = false);
void save_file(const TensorFile& file, const std::filesystem::path& path,
               const SaveOptions& options);
void save(const TensorMap& tensors, const std::filesystem::path& path);
void save(const TensorMap& tensors, const std::filesystem::path& path, const SaveOptions& options);
void save(const Tensor& tensor, const std::filesystem::path& path);
void save(const Tensor& tensor, const std::filesystem::path& path, const SaveOptions& options);
template <std::same_as<Tensor> T>
void save(const std::vector<T>& tensors, const std::filesystem::path& path,
          const SaveOptions& options = {}) {
  TensorMap numbered;
  for (const Tensor& tensor : tensors) numbered.insert(std::to_string(numbered.size()), tensor);
  save(numbered, path, options);
}

}  // namespace weft
#pragma GCC visibility pop
