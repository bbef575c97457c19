// Chooses the format of a file, and names the file in errors.
#include <algorithm>
#include <cctype>

#include "frontend/io/structure.h"
#include "frontend/tensor/packed_weight.h"
#include "weft/eval.h"

namespace weft {
namespace {

using namespace std::string_view_literals;
using io::naming_file;
using std::filesystem::path;

// HDF5 may follow a block of the user's own, of 512 bytes times a power of two.
bool is_hdf5(const io::InputFile& file) {
  constexpr std::string_view kMagic = "\x89HDF\r\n\x1a\n";
  for (int64_t offset = 0; offset < file.size(); offset = std::max<int64_t>(512, 2 * offset)) {
    if (file.text(offset, std::ssize(kMagic)) == kMagic) return true;
  }
  return false;
}

io::Loaded read_any(const path& source, const io::ReadRequest& request) {
  io::InputFile file(source);
  const std::string start = file.text(0, 32);
  WEFT_CHECK(!start.empty(), "it is empty");
  if (start.starts_with("\x93NUMPY")) return io::read_npy(file);
  if (start.starts_with("GGUF")) return io::read_gguf(file, request);
  // No header of safetensors is so long that it needs more than four bytes for its length.
  if (start.size() > 8 && start.substr(4, 5) == "\0\0\0\0{"sv)
    return io::read_safetensors(file, request);
  if (start.starts_with("PK")) {
    const io::ZipReader archive(file);
    std::optional<io::Loaded> loaded = io::read_pytorch(archive);
    return loaded ? std::move(*loaded) : io::Loaded{io::read_npz(archive)};
  }
  if (start.starts_with('\x80') &&
      start.find("\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19") != std::string::npos)
    return io::read_old_pytorch(file);
  if (is_hdf5(file)) return {io::read_hdf5(file)};
  if (start.size() > 8 && start[8] == '{') return io::read_safetensors(file, request);
  WEFT_CHECK(!start.starts_with("version https://git-lfs"),
             "it is only Git LFS's pointer to the file. Run git lfs pull.");
  WEFT_FAIL("it is not a .npy, .npz, safetensors, GGUF, HDF5 or PyTorch file; it starts with {}",
            io::in_quotes(start));
}

std::optional<FileFormat> format_by_ending(const path& target) {
  std::string ending = target.extension().string();
  std::ranges::transform(ending, ending.begin(),
                         [](unsigned char letter) { return std::tolower(letter); });
  if (ending == ".safetensors") return FileFormat::Safetensors;
  if (ending == ".npy") return FileFormat::Npy;
  if (ending == ".npz") return FileFormat::Npz;
  if (ending == ".h5" || ending == ".hdf5") return FileFormat::Hdf5;
  return std::nullopt;
}

void check_fits(const TensorFile& contents, FileFormat format, bool compress) {
  const bool is_archive = format == FileFormat::Npz || format == FileFormat::Hdf5;
  const bool is_only_arrays = is_archive || format == FileFormat::Npy;
  for (const auto& [name, tensor] : contents.tensors) {
    WEFT_CHECK(tensor.defined(), "{} is undefined", io::in_quotes(name));
    WEFT_CHECK(format == FileFormat::PyTorch || tensor.layout() == kStrided,
               "{} is sparse, which only the PyTorch format can hold. Ask for that format, or save "
               "its to_dense().",
               io::in_quotes(name));
    WEFT_CHECK(!is_only_arrays || !tensor.is_quantized(),
               "{} is quantised. Save its int_repr() or dequantize().", io::in_quotes(name));
  }
  const bool is_lone = contents.structure == io::kLoneStructure && contents.tensors.size() == 1;
  WEFT_CHECK(!compress || is_archive, "only .npz and HDF5 files can be compressed");
  WEFT_CHECK(format != FileFormat::Npy || is_lone,
             "a .npy file holds one tensor, with no name. Use .npz for a map.");
  WEFT_CHECK(
      !is_only_arrays || (contents.metadata.empty() && (is_lone || contents.structure.empty())),
      "a NumPy or HDF5 file holds only tensors by name. Use .safetensors for metadata, numbers and "
      "containers.");
  WEFT_CHECK(format != FileFormat::PyTorch || contents.metadata.empty(),
             "a PyTorch file has no metadata. Put it in a dict with the tensors.");
}

void write_any(TensorFile contents, const path& target, const SaveOptions& options) {
  const std::optional<FileFormat> named =
      options.format ? options.format : format_by_ending(target);
  // A format that is asked for by name is for other programs too, and they expect bare tensors.
  if (named && named != FileFormat::PyTorch) contents = io::simplified(std::move(contents));
  const FileFormat format = named.value_or(FileFormat::Safetensors);
  check_fits(contents, format, options.compress);
  for (auto& item : contents.tensors) {
    if (format != FileFormat::Safetensors) *item = unpacked(*item);
  }
  io::OutputFile file(target);
  eval(contents.tensors.values());
  switch (format) {
    case FileFormat::Safetensors: io::write_safetensors(contents, file); break;
    case FileFormat::PyTorch: io::write_pytorch(contents, file); break;
    case FileFormat::Npy: io::write_npy(*contents.tensors[0], file); break;
    case FileFormat::Npz: io::write_npz(contents.tensors, file, options.compress); break;
    case FileFormat::Hdf5: io::write_hdf5(contents.tensors, file, options.compress); break;
    default: WEFT_FAIL("there is no format {}", static_cast<int>(format));
  }
  file.commit();
}

}  // namespace

io::Loaded io::read_file(const path& source, const ReadRequest& request) {
  return naming_file("load", source, [&] { return read_any(source, request); });
}

TensorFile load(const path& path) { return load(path, LoadOptions{}); }

TensorFile load(const path& path, const LoadOptions& options) {
  return io::simplified(io::read_file(path, {.mmap = options.mmap}).contents);
}

TensorMap load_some(const path& path, const std::function<bool(const std::string&)>& wanted) {
  return load_some(path, wanted, {});
}

TensorMap load_some(const path& path, const std::function<bool(const std::string&)>& wanted,
                    const LoadOptions& options) {
  TensorMap some;
  for (const auto& [name, tensor] :
       io::simplified(io::read_file(path, {wanted, options.mmap}).contents).tensors) {
    if (wanted(name)) some.insert(name, tensor);
  }
  return some;
}

std::map<std::string, std::string> load_metadata(const path& path) {
  return io::read_file(path, {.wanted = [](const std::string&) { return false; }})
      .contents.metadata;
}

void load(Tensor& tensor, const path& path) {
  const TensorMap tensors = load(path).tensors;
  naming_file("load", path, [&] {
    WEFT_CHECK(tensors.size() == 1, "it has {} tensors, not one. Load it as a map.",
               tensors.size());
  });
  tensor = *tensors[0];
}

// HDF5 gives names in the order of their letters, so numbers are put back in theirs.
void load(std::vector<Tensor>& tensors, const path& path) {
  const TensorMap named = load(path).tensors;
  tensors = named.values();
  for (size_t k = 0; k < tensors.size(); ++k) {
    if (!named.contains(std::to_string(k))) return;
  }
  for (size_t k = 0; k < tensors.size(); ++k) tensors[k] = named[std::to_string(k)];
}

void save_file(const TensorFile& file, const path& path, bool compress) {
  save_file(file, path, SaveOptions{.compress = compress});
}

void save_file(const TensorFile& file, const path& path, const SaveOptions& options) {
  naming_file("save", path, [&] { write_any(file, path, options); });
}

void save(const TensorMap& tensors, const path& path) { save(tensors, path, {}); }

void save(const TensorMap& tensors, const path& path, const SaveOptions& options) {
  save_file({tensors}, path, options);
}

void save(const Tensor& tensor, const path& path) { save(tensor, path, {}); }

void save(const Tensor& tensor, const path& path, const SaveOptions& options) {
  save_file({.tensors = {{io::kLoneName, tensor}}, .structure = io::kLoneStructure}, path, options);
}

}  // namespace weft
