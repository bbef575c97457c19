#include "frontend/python/files.h"

#include <nanobind/stl/string.h>

#include <algorithm>

#include "frontend/io/formats.h"
#include "frontend/ops/sparse/forms.h"
#include "frontend/python/gil.h"
#include "support/check.h"

namespace weft::python {
namespace {

std::string bytes_in(nb::handle object) {
  const auto bytes = nb::borrow<nb::bytes>(object);
  return {bytes.c_str(), bytes.size()};
}

using NamedFormat = std::pair<std::string_view, FileFormat>;
constexpr auto kFormats = std::to_array<NamedFormat>({{"safetensors", FileFormat::Safetensors},
                                                      {"pytorch", FileFormat::PyTorch},
                                                      {"npy", FileFormat::Npy},
                                                      {"npz", FileFormat::Npz},
                                                      {"hdf5", FileFormat::Hdf5}});

FileFormat format_named(std::string_view name) {
  const auto* found = std::ranges::find(kFormats, name, &NamedFormat::first);
  WEFT_CHECK_AS(ValueError, found != kFormats.end(), "save: the format is {}; it must be one of {}",
                io::in_quotes(name),
                comma_separated(kFormats, [](const NamedFormat& each) { return each.first; }));
  return found->second;
}

Tensor placed_storage(const Tensor& tensor, const std::string& location, nb::handle place) {
  const StorageImpl& storage = *any_impl_of(tensor).storage;
  const Tensor elements = make_alias(tensor, Layout::contiguous(storage.numel()), storage.dtype());
  const nb::object result = place(to_python(elements), text_of(location));
  const Tensor* placed = tensor_in(result);
  WEFT_CHECK_AS(TypeError,
                placed != nullptr && placed->scalar_type() == elements.scalar_type() &&
                    placed->sizes() == elements.sizes() && placed->is_contiguous() &&
                    placed->storage_offset() == 0,
                "load: map_location must give None, the storage that it got, or a copy of that");
  return *placed;
}

// Each storage is placed once, so tensors that shared memory still do.
TensorMap placed_tensors(const io::Loaded& loaded, nb::handle place) {
  std::map<const StorageImpl*, Tensor> storages;
  std::map<const TensorImpl*, Tensor> views;
  TensorMap placed;
  for (const auto& [name, tensor] : loaded.contents.tensors) {
    const TensorImpl& impl = any_impl_of(tensor);
    Tensor& storage = storages[&*impl.storage];
    if (!storage.defined()) {
      const auto location = loaded.locations.find(name);
      storage = placed_storage(
          tensor, location == loaded.locations.end() ? "cpu" : location->second, place);
    }
    Tensor& view = views[&impl];
    if (!view.defined()) {
      view = make_alias(storage, impl.layout, impl.dtype);
      if (packing_of(impl) == nullptr) impl_of(view).quantizer = impl.quantizer;
      if (impl.pattern) view = make_sparse(view, *impl.pattern);
      view.requires_grad_(tensor.requires_grad());
    }
    placed.insert(name, view);
  }
  return placed;
}

io::Loaded read(nb::handle path, const io::ReadRequest& request) {
  const std::string name = path_in(path);
  io::Loaded loaded;
  without_gil([&] { loaded = io::read_file(name, request); });
  return loaded;
}

}  // namespace

nb::object text_of(const std::string& text) {
  return nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "surrogateescape");
}

std::string text_in(nb::handle object) {
  WEFT_CHECK_AS(TypeError, nb::isinstance<nb::str>(object),
                "a name or metadata must be str, not {}", nb::inst_name(object).c_str());
  return bytes_in(object.attr("encode")("utf-8", "surrogateescape"));
}

std::string path_in(nb::handle object) {
  return bytes_in(nb::module_::import_("os").attr("fsencode")(object));
}

nb::object load_parts(nb::handle path, bool mmap, bool may_continue, nb::handle place) {
  io::Loaded loaded = read(path, {.mmap = mmap, .may_continue = may_continue});
  if (!place.is_none()) loaded.contents.tensors = placed_tensors(loaded, place);
  nb::dict tensors;
  for (const auto& [key, tensor] : loaded.contents.tensors)
    tensors[text_of(key)] = to_python(tensor);
  return nb::make_tuple(tensors, text_of(loaded.contents.structure),
                        loaded.end ? to_python(*loaded.end) : nb::none());
}

nb::object load_metadata(nb::handle path) {
  const io::Loaded loaded = read(path, {.wanted = [](const std::string&) { return false; }});
  nb::dict metadata;
  for (const auto& [key, value] : loaded.contents.metadata) metadata[text_of(key)] = text_of(value);
  return metadata;
}

void save_parts(nb::handle path, nb::handle tensors, nb::handle metadata,
                std::string_view structure, std::optional<std::string_view> format, bool compress) {
  SaveOptions options{.compress = compress};
  if (format) options.format = format_named(*format);
  const std::string name = path_in(path);
  TensorFile file{.structure = std::string(structure)};
  for (const nb::handle key : tensors)
    file.tensors.insert(text_in(key), to_tensors(tensors[key]).at(0));
  for (const nb::handle key : metadata) file.metadata[text_in(key)] = text_in(metadata[key]);
  without_gil([&] { save_file(file, name, options); });
}

}  // namespace weft::python
