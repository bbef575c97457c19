// What `torch.save` writes: a pickle of containers and tensors, and beside it the storages that the
// tensors are views of.
#include <algorithm>

#include "frontend/io/limits.h"
#include "frontend/io/pytorch/libtorch_archive.h"
#include "frontend/io/structure.h"

namespace weft::io {

std::optional<Loaded> read_pytorch(const ZipReader& archive) {
  const std::vector<std::string> names = archive.names();
  const auto pickle = std::ranges::find_if(
      names, [](const std::string& name) { return name.substr(name.find('/') + 1) == "data.pkl"; });
  if (pickle == names.end()) return std::nullopt;
  const std::string folder = pickle->substr(0, pickle->find('/') + 1);
  const auto text_of = [&](const std::string& name) {
    Stream stream = archive.open(folder + name);
    return stream.text(stream.left);
  };
  const bool is_big_endian =
      archive.contains(folder + "byteorder") && text_of("byteorder") == "big";
  const auto storage = [&](const std::string& key, ScalarType dtype, int64_t count) {
    Stream stream = archive.open(folder + "data/" + key);
    WEFT_CHECK(byte_count(dtype, count) == stream.left,
               "the storage {} should have {} elements of {}, but has {} bytes", in_quotes(key),
               count, dtype, stream.left);
    return filled_tensor(dtype, count, is_big_endian,
                         [&](void* to, int64_t bytes) { stream.read(to, bytes); });
  };
  const std::string bytes = text_of("data.pkl");
  if (archive.contains(folder + "constants.pkl")) return Loaded{{read_libtorch(bytes, storage)}};
  TorchBuilder builder(storage);
  return flatten(Unpickler(bytes, builder).next());
}

// There are five pickles: a magic number, a version, the writer's machine, the data, and the keys
// of the storages. Then comes each storage, after its count of elements. Only the last pickle says
// where those lie, so all are read twice.
Loaded read_old_pytorch(const InputFile& file) {
  const std::string start = file.text(0, kMaxHeaderBytes);
  const auto data_of = [](Unpickler& reader) -> const Pickled& {
    for (int skipped = 0; skipped < 3; ++skipped) reader.next();
    return reader.next();
  };
  TorchBuilder outline([&](const std::string&, ScalarType dtype, int64_t count) {
    file.check_has(0, byte_count(dtype, count));
    return make_tensor(constant(dtype, count, 0));
  });
  Unpickler first(start, outline);
  data_of(first);
  const Items& keys = first.next().items;
  std::map<std::string, int64_t> offsets;
  auto offset = static_cast<int64_t>(start.size() - first.bytes_left());
  for (const Pickled* key : keys) {
    WEFT_CHECK(outline.storages().contains(key->text), "it lists a storage that no tensor uses");
    const Tensor& storage = outline.storages().at(key->text);
    const int64_t bytes = int64_t{sizeof(int64_t)} + storage.numel() * storage.element_size();
    file.check_has(offset, bytes);
    WEFT_CHECK(number_in<int64_t>(file.text(offset, sizeof(int64_t))) == storage.numel(),
               "the storage {} is not of the size that it claims", in_quotes(key->text));
    offsets[key->text] = std::exchange(offset, offset + bytes) + int64_t{sizeof(int64_t)};
  }
  TorchBuilder builder([&](const std::string& key, ScalarType dtype, int64_t count) {
    WEFT_CHECK(offsets.contains(key), "it lacks the storage {}", in_quotes(key));
    return filled_tensor(dtype, count, false,
                         [&](void* to, int64_t bytes) { file.read(offsets[key], to, bytes); });
  });
  Unpickler second(start, builder);
  Loaded loaded = flatten(data_of(second));
  loaded.end = offset;
  return loaded;
}

}  // namespace weft::io
