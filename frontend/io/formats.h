// Each format's reader and writer. A writer gets only tensors that are defined.
#pragma once
#include "frontend/io/elements.h"
#include "frontend/io/zip.h"
#include "weft/serialize.h"

namespace weft::io {

struct ReadRequest {
  /// A reader may leave out the tensors whose names are not.
  std::function<bool(const std::string&)> wanted = [](const std::string&) { return true; };
  bool mmap = false;
  /// Whether the file is the rest of a stream, in which other data may follow.
  bool may_continue = false;
};

struct Loaded {
  TensorFile contents;
  /// By name, the devices that a PyTorch file says its tensors were on.
  std::map<std::string, std::string> locations;
  /// Where the data ends, if the format tells.
  std::optional<int64_t> end;
};

/// Any format. Its errors name the file.
Loaded read_file(const std::filesystem::path& source, const ReadRequest& request);

Loaded read_npy(const InputFile& file);
void write_npy(const Tensor& tensor, const OutputFile& file);
TensorFile read_npz(const ZipReader& archive);
void write_npz(const TensorMap& tensors, const OutputFile& file, bool compress);

Loaded read_safetensors(InputFile& file, const ReadRequest& request);
void write_safetensors(TensorFile contents, const OutputFile& file);

Loaded read_gguf(InputFile& file, const ReadRequest& request);

TensorFile read_hdf5(InputFile& file);
void write_hdf5(const TensorMap& tensors, const OutputFile& file, bool compress);

/// Nothing if the archive is not PyTorch's.
std::optional<Loaded> read_pytorch(const ZipReader& archive);
/// The format from before PyTorch 1.6.
Loaded read_old_pytorch(const InputFile& file);
void write_pytorch(const TensorFile& contents, const OutputFile& file);

}  // namespace weft::io
