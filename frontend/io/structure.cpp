#include "frontend/io/structure.h"
#include "frontend/io/limits.h"

#include <nlohmann/json.hpp>

namespace weft::io {
namespace {

using Kind = Pickled::Kind;
using nlohmann::json;

std::optional<std::string> quoted_if_utf8(std::string_view text) {
  try {
    return json(text).dump();
  } catch (const json::exception&) {
    return std::nullopt;
  }
}

std::string quoted_hex(std::string_view bytes) {
  const std::span numbers(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  return fmt::format(R"("{:02x}")", fmt::join(numbers, ""));
}

class Flattener {
 public:
  explicit Flattener(const Pickled& root) {
    write(root, "", 0);
    loaded_.contents.structure = fmt::format(R"({{"version":{},"root":{}}})", version_, text_);
  }
  Loaded take() { return std::move(loaded_); }

 private:
  void write(const Pickled& object, const std::string& path, int depth) {
    WEFT_CHECK(depth <= kMaxNesting,
               "its containers are nested more than {} deep, or hold themselves", kMaxNesting);
    path_bytes_ += path.size();
    WEFT_CHECK(++visits_ <= kMaxPickledObjects && text_.size() + path_bytes_ <= kMaxHeaderBytes &&
                   array_bytes_ <= kMaxUnpickledBytes,
               "its containers hold too much besides tensors");
    if (object.attributes == nullptr) {
      write_value(object, path, depth);
      return;
    }
    open("attributes");
    text_ += '[';
    write_value(object, path, depth);
    text_ += ',';
    write_container(*object.attributes, path, depth);
    text_ += "]}";
  }

  void write_value(const Pickled& object, const std::string& path, int depth) {
    const std::string name = depth == 0 ? kLoneName : path;
    switch (object.kind) {
      case Kind::kNone: text_ += "null"; break;
      case Kind::kBool: text_ += object.integer != 0 ? "true" : "false"; break;
      case Kind::kInteger: text_ += std::to_string(object.integer); break;
      case Kind::kWideInteger: write_node("int", quoted_hex(object.text)); break;
      case Kind::kReal: write_node("float", fmt::format(R"("{}")", object.real)); break;
      case Kind::kBytes: write_node("bytes", quoted_hex(object.text)); break;
      case Kind::kName: write_node("name", json_string(object.text)); break;
      case Kind::kText: write_text(object.text); break;
      case Kind::kArray: write_array(object, name); break;
      case Kind::kTensor: {
        const std::string unique = add(object.tensor, name);
        loaded_.locations[unique] = object.text;
        write_node(object.tag.empty() ? "tensor" : object.tag, json_string(unique));
        break;
      }
      default: write_container(object, path, depth);
    }
  }

  // Python's text may hold surrogates, as the name of a file does that is not UTF-8.
  void write_text(const std::string& text) {
    if (const std::optional<std::string> quoted = quoted_if_utf8(text)) {
      text_ += *quoted;
    } else {
      write_node("text", quoted_hex(text));
    }
  }

  void write_array(const Pickled& array, const std::string& name) {
    const std::string& elements = item(array.items, 2, Kind::kBytes).text;
    array_bytes_ += elements.size();
    const Tensor bytes = filled_tensor(
        kUInt8, std::ssize(elements), false,
        [&](void* to, int64_t count) { elements.copy(static_cast<char*>(to), count); });
    write_node("ndarray",
               fmt::format(R"({{"dtype":{},"shape":[{}],"fortran_order":{},"bytes":{}}})",
                           json_string(item(array.items[1]->items, 0, Kind::kText).text),
                           fmt::join(integers(array.items, 0), ","), array.integer != 0,
                           json_string(add(bytes, name))));
  }

  void write_container(const Pickled& object, const std::string& path, int depth) {
    const bool is_dict = object.kind == Kind::kDict;
    const char* sequence = object.kind == Kind::kList ? "list" : "tuple";
    const std::string_view plain = is_dict ? "dict" : sequence;
    const std::string prefix = depth == 0 ? "" : path + ".";
    open(object.tag.empty() ? plain : object.tag);
    text_ += '[';
    for (size_t k = 0; k < object.items.size(); ++k) {
      std::string step = std::to_string(is_dict ? k / 2 : k);
      if (const Pickled* key = is_dict && k % 2 == 1 ? object.items[k - 1] : nullptr) {
        if (key->kind == Kind::kText && quoted_if_utf8(key->text)) step = key->text;
        if (key->kind == Kind::kInteger) step = std::to_string(key->integer);
      }
      if (k > 0) text_ += ',';
      write(*object.items[k], prefix + step, depth + 1);
    }
    text_ += "]}";
  }

  void open(std::string_view tag) {
    if (tag != "tensor" && tag != "float" && tag != "dict" && tag != "list" && tag != "tuple")
      version_ = 2;
    text_ += fmt::format(R"({{"{}":)", tag);
  }
  void write_node(std::string_view tag, const std::string& content) {
    open(tag);
    text_.append(content).append("}");
  }

  std::string add(const Tensor& tensor, std::string name) {
    TensorMap& tensors = loaded_.contents.tensors;
    while (tensors.contains(name)) name += fmt::format("#{}", tensors.size());
    tensors.insert(name, tensor);
    return name;
  }

  Loaded loaded_;
  std::string text_;
  int version_ = 1;
  size_t visits_ = 0;
  size_t path_bytes_ = 0;
  size_t array_bytes_ = 0;
};

// The content of a node that has one of these tags, and perhaps attributes. Otherwise null.
const json* content_of(const json& node, std::initializer_list<const char*> tags) {
  const auto outer = node.find("attributes");
  const bool has_attributes = outer != node.end() && outer->is_array() && !outer->empty();
  const json& inner = has_attributes ? outer->front() : node;
  for (const char* tag : tags) {
    if (inner.contains(tag)) return &inner[tag];
  }
  return nullptr;
}

// Nothing unless the node is one of the tensors.
const Tensor* tensor_of(const json& node, const TensorMap& tensors) {
  const json* name = content_of(node, {"tensor", "parameter"});
  return name != nullptr && name->is_string() ? tensors.find(name->get<std::string>()) : nullptr;
}

}  // namespace

Loaded flatten(const Pickled& root) { return Flattener(root).take(); }

TensorFile simplified(TensorFile contents) {
  if (contents.structure.empty() || contents.structure == kLoneStructure) return contents;
  const json document = json::parse(contents.structure, nullptr, false);
  if (!document.contains("root")) return contents;
  if (const Tensor* lone = tensor_of(document["root"], contents.tensors))
    return {{{kLoneName, *lone}}, std::move(contents.metadata), kLoneStructure};
  const json* items = content_of(document["root"], {"dict", "ordered_dict"});
  if (items == nullptr || !items->is_array() || items->size() % 2 != 0) return contents;
  TensorMap flat;
  for (size_t k = 0; k < items->size(); k += 2) {
    const auto* key = (*items)[k].get_ptr<const std::string*>();
    const Tensor* tensor = tensor_of((*items)[k + 1], contents.tensors);
    if (key == nullptr || tensor == nullptr || flat.contains(*key)) return contents;
    flat.insert(*key, *tensor);
  }
  return {std::move(flat), std::move(contents.metadata)};
}

std::string json_string(std::string_view text) {
  std::optional<std::string> quoted = quoted_if_utf8(text);
  WEFT_CHECK(quoted, "the text {} is not UTF-8", in_quotes(text));
  return std::move(*quoted);
}

}  // namespace weft::io
