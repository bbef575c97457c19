// Each format's reader and writer. A writer gets only tensors that are defined and not quantised.
#pragma once
#include "frontend/io/elements.h"
#include "frontend/io/zip.h"
#include "weft/serialize.h"

namespace weft::io {

/// The name of a tensor that is saved by itself, and the structure that says so.
inline constexpr const char* kLoneName = "tensor";
inline constexpr const char* kLoneStructure = R"({"version":1,"root":{"tensor":"tensor"}})";

TensorFile read_npy(const InputFile& file);
void write_npy(const Tensor& tensor, const OutputFile& file);
TensorFile read_npz(const ZipReader& archive);
void write_npz(const TensorMap& tensors, const OutputFile& file, bool compress);

using Wanted = std::function<bool(const std::string&)>;
TensorFile read_safetensors(const InputFile& file, const Wanted& wanted);
void write_safetensors(const TensorFile& contents, const OutputFile& file);
/// A JSON string. Throws unless the text is UTF-8.
std::string json_string(std::string_view text);

TensorFile read_hdf5(InputFile& file);
void write_hdf5(const TensorMap& tensors, const OutputFile& file, bool compress);

/// Nothing if the archive is not PyTorch's.
std::optional<TensorFile> read_pytorch(const ZipReader& archive);
/// The format from before PyTorch 1.6.
TensorFile read_old_pytorch(const InputFile& file);

}  // namespace weft::io
