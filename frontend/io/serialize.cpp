// Chooses the format of a file, and names the file in errors.
#include <algorithm>
#include <cctype>

#include "frontend/io/formats.h"
#include "weft/eval.h"

namespace weft {
namespace {

using namespace std::string_view_literals;
using std::filesystem::path;

// HDF5 may follow a block of the user's own, of 512 bytes times a power of two.
bool is_hdf5(const io::InputFile& file) {
  constexpr std::string_view kMagic = "\x89HDF\r\n\x1a\n";
  for (int64_t offset = 0; offset < file.size(); offset = std::max<int64_t>(512, 2 * offset)) {
    if (file.text(offset, std::ssize(kMagic)) == kMagic) return true;
  }
  return false;
}

TensorFile read_any(const path& source, const io::Wanted& wanted) {
  io::InputFile file(source);
  const std::string start = file.text(0, 32);
  WEFT_CHECK(!start.empty(), "it is empty");
  if (start.starts_with("\x93NUMPY")) return io::read_npy(file);
  // No header of safetensors is so long that it needs more than four bytes for its length.
  if (start.size() > 8 && start.substr(4, 5) == "\0\0\0\0{"sv)
    return io::read_safetensors(file, wanted);
  if (start.starts_with("PK")) {
    const io::ZipReader archive(file);
    std::optional<TensorFile> contents = io::read_pytorch(archive);
    return contents ? std::move(*contents) : io::read_npz(archive);
  }
  if (start.starts_with('\x80') &&
      start.find("\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19") != std::string::npos)
    return io::read_old_pytorch(file);
  if (is_hdf5(file)) return io::read_hdf5(file);
  if (start.size() > 8 && start[8] == '{') return io::read_safetensors(file, wanted);
  WEFT_CHECK(!start.starts_with("version https://git-lfs"),
             "it is only Git LFS's pointer to the file. Run git lfs pull.");
  WEFT_FAIL("it is not a .npy, .npz, safetensors, HDF5 or PyTorch file; it starts with {}",
            io::in_quotes(start));
}

void write_any(const TensorFile& contents, const path& target, bool compress) {
  for (const auto& [name, tensor] : contents.tensors) {
    WEFT_CHECK(tensor.defined(), "{} is undefined", io::in_quotes(name));
    WEFT_CHECK(!tensor.is_quantized(), "{} is quantised. Save its int_repr() or dequantize().",
               io::in_quotes(name));
  }
  std::string ending = target.extension().string();
  std::ranges::transform(ending, ending.begin(),
                         [](unsigned char letter) { return std::tolower(letter); });
  const bool is_archive = ending == ".npz" || ending == ".h5" || ending == ".hdf5";
  const bool is_lone = contents.structure == io::kLoneStructure && contents.tensors.size() == 1;
  WEFT_CHECK(!compress || is_archive, "only .npz and HDF5 files can be compressed");
  WEFT_CHECK(ending != ".npy" || is_lone,
             "a .npy file holds one tensor, with no name. Use .npz for a map.");
  WEFT_CHECK(!(is_archive || ending == ".npy") ||
                 (contents.metadata.empty() && (is_lone || contents.structure.empty())),
             "a {} file holds only tensors by name. Use .safetensors for metadata, numbers and "
             "containers.",
             ending);
  io::OutputFile file(target);
  eval(contents.tensors.values());
  if (ending == ".npy") {
    io::write_npy(*contents.tensors[0], file);
  } else if (ending == ".npz") {
    io::write_npz(contents.tensors, file, compress);
  } else if (is_archive) {
    io::write_hdf5(contents.tensors, file, compress);
  } else {
    io::write_safetensors(contents, file);
  }
  file.commit();
}

template <typename Work>
auto naming_file(const char* op, const path& file, Work work) {
  try {
    WEFT_CHECK(file.native().find('\0') == std::string::npos, "a path cannot hold a NUL");
    return work();
  } catch (const Error& error) {
    WEFT_FAIL("{}: {}: {}", op, io::in_quotes(file.native(), 4096), error.what());
  }
}

}  // namespace

TensorFile load(const path& path) {
  return naming_file("load", path,
                     [&] { return read_any(path, [](const std::string&) { return true; }); });
}

TensorMap load_some(const path& path, const io::Wanted& wanted) {
  TensorMap some;
  for (const auto& [name, tensor] :
       naming_file("load", path, [&] { return read_any(path, wanted); }).tensors) {
    if (wanted(name)) some.insert(name, tensor);
  }
  return some;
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
  naming_file("save", path, [&] { write_any(file, path, compress); });
}

void save(const TensorMap& tensors, const path& path) { save_file({tensors}, path); }

void save(const Tensor& tensor, const path& path) {
  save_file({.tensors = {{io::kLoneName, tensor}}, .structure = io::kLoneStructure}, path);
}

}  // namespace weft
