#include "frontend/python/files.h"

#include <nanobind/stl/string.h>

#include "frontend/python/gil.h"
#include "ir/check.h"
#include "weft/serialize.h"

namespace weft::python {
namespace {

std::string bytes_in(nb::handle object) {
  const auto bytes = nb::borrow<nb::bytes>(object);
  return {bytes.c_str(), bytes.size()};
}

// A name that is not UTF-8 keeps its bytes, as a file's name does in Python.
nb::object text_of(const std::string& text) {
  return nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "surrogateescape");
}

}  // namespace

std::string text_in(nb::handle object) {
  WEFT_CHECK_AS(TypeError, nb::isinstance<nb::str>(object),
                "a name or metadata must be str, not {}", nb::inst_name(object).c_str());
  return bytes_in(object.attr("encode")("utf-8", "surrogateescape"));
}

std::string path_in(nb::handle object) {
  return bytes_in(nb::module_::import_("os").attr("fsencode")(object));
}

nb::object load_parts(nb::handle path) {
  const std::string name = path_in(path);
  TensorFile file;
  without_gil([&] { file = load(name); });
  nb::dict tensors;
  for (const auto& [key, tensor] : file.tensors) tensors[text_of(key)] = to_python(tensor);
  nb::dict metadata;
  for (const auto& [key, value] : file.metadata) metadata[text_of(key)] = text_of(value);
  return nb::make_tuple(tensors, metadata, text_of(file.structure));
}

void save_parts(nb::handle path, nb::handle tensors, nb::handle metadata,
                std::string_view structure, bool compress) {
  const std::string name = path_in(path);
  TensorFile file{.structure = std::string(structure)};
  for (const nb::handle key : tensors)
    file.tensors.insert(text_in(key), to_tensors(tensors[key]).at(0));
  for (const nb::handle key : metadata) file.metadata[text_in(key)] = text_in(metadata[key]);
  without_gil([&] { save_file(file, name, compress); });
}

}  // namespace weft::python
