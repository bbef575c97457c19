// Writes what `torch.load` reads: the structure as a pickle of protocol 2, and each storage once.
#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "frontend/io/limits.h"
#include "frontend/io/pytorch/pickle_codes.h"
#include "frontend/io/pytorch/pickled_classes.h"
#include "frontend/io/structure.h"
#include "frontend/ops/sparse/forms.h"

namespace weft::io {
namespace {

using nlohmann::json;
using Form = PlainClass::Form;
using Write = absl::FunctionRef<void()>;

// As in PyTorch's own files, so that it can map them.
constexpr int kStorageAlignment = 64;

std::string from_hex(const json& node) {
  const auto& digits = node.get_ref<const std::string&>();
  std::string bytes;
  for (size_t k = 0; k < digits.size(); k += 2) {
    uint8_t byte = 0;
    const char* first = &digits[k];
    WEFT_CHECK(
        k + 1 < digits.size() && std::from_chars(first, first + 2, byte, 16).ptr == first + 2,
        "its structure has bytes that are not hexadecimal");
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

class Pickler {
 public:
  explicit Pickler(const TensorFile& contents) : tensors_(contents.tensors) {
    put(pickle::kProtocol, "\2");
    if (contents.structure.empty()) {
      put(pickle::kEmptyDict);
      for (const auto& [name, tensor] : tensors_) {
        write_text(name);
        write_tensor(tensor, false, nullptr, 0);
        put(pickle::kSetItem);
      }
    } else {
      const json document = json::parse(contents.structure);
      WEFT_CHECK(document.at("version").get<int>() <= kNewestStructure,
                 "its structure needs a newer weft");
      write(document.at("root"), 0);
    }
    put(pickle::kStop);
  }

  std::string bytes;
  /// Each one's key is its position.
  std::vector<Tensor> storages;

 private:
  // What weft could not read back is refused now, while the user still has it.
  void put(pickle::Code code, std::string_view argument = "") {
    WEFT_CHECK(++instructions_ <= kMaxPickledObjects &&
                   bytes.size() + 1 + argument.size() <= kMaxHeaderBytes,
               "its pickle would have more than {} objects or {} bytes. Keep long lists and large "
               "arrays in tensors.",
               kMaxPickledObjects, kMaxHeaderBytes);
    bytes.append(1, static_cast<char>(code)).append(argument);
  }
  template <typename Length>
  void put_counted(pickle::Code code, std::string_view content) {
    put(code, bytes_of_number(static_cast<Length>(content.size())).append(content));
  }

  void write_bool(bool value) { put(value ? pickle::kTrue : pickle::kFalse); }
  void write_text(std::string_view text) { put_counted<uint32_t>(pickle::kText, text); }
  void write_real(double value) {
    put(pickle::kReal, bytes_of_number(__builtin_bswap64(std::bit_cast<uint64_t>(value))));
  }
  void write_integer(int64_t value) {
    if (std::in_range<int32_t>(value)) {
      put(pickle::kInteger4, bytes_of_number(static_cast<int32_t>(value)));
    } else {
      write_wide_integer(bytes_of_number(value));
    }
  }
  void write_wide_integer(std::string_view twos_complement) {
    if (twos_complement.size() <= UINT8_MAX) {
      put_counted<uint8_t>(pickle::kLongInteger, twos_complement);
    } else {
      put_counted<uint32_t>(pickle::kHugeInteger, twos_complement);
    }
  }
  void write_integers(IntArrayRef numbers) {
    write_tuple([&] {
      for (const int64_t number : numbers) write_integer(number);
    });
  }
  void write_name(std::string_view name) {
    const size_t dot = name.rfind('.');
    put(pickle::kName, fmt::format("{}\n{}\n", name.substr(0, dot), name.substr(dot + 1)));
  }
  void write_tuple(Write items) {
    put(pickle::kMark);
    items();
    put(pickle::kTuple);
  }
  void write_call(std::string_view name, Write arguments) {
    write_name(name);
    write_tuple(arguments);
    put(pickle::kCall);
  }
  void write_no_hooks() {
    write_call("collections.OrderedDict", [] {});
  }

  void write_bytes(std::string_view content) {
    std::string text;
    for (const uint8_t byte : content) {
      if (byte >= 0x80) text += static_cast<char>(0xc0 | byte >> 6);
      text += static_cast<char>(byte >= 0x80 ? byte & 0xbf : byte);
    }
    write_call(kEncode, [&] {
      write_text(text);
      write_text("latin1");
    });
  }

  // Only PyTorch's constants, so that a structure cannot make the file import anything.
  void write_constant(const std::string& name) {
    WEFT_CHECK(name.rfind('.') == std::strlen("torch") && name.starts_with("torch") &&
                   name.find('\n') == std::string::npos,
               "its structure has the name {}, which is no constant of PyTorch's", in_quotes(name));
    if (name == "torch.strided") {
      write_call(kGetLayout, [&] { write_text(name); });
    } else {
      write_name(name);
    }
  }

  void write(const json& node, int depth, const json* attributes = nullptr) {
    WEFT_CHECK(depth <= kMaxNesting, "containers may be nested at most {} deep", kMaxNesting);
    if (!node.is_object()) {
      write_literal(node);
      return;
    }
    WEFT_CHECK(node.size() == 1, "its structure has a node with {} tags", node.size());
    const std::string& tag = node.begin().key();
    const json& content = node.front();
    if (tag == "attributes" && attributes == nullptr) {
      write(content.at(0), depth, &content.at(1));
    } else if (tag == "tensor" || tag == "parameter") {
      write_tensor(tensors_[content.get<std::string>()], tag == "parameter", attributes, depth);
    } else {
      if (!write_value(tag, content)) write_container(tag, content, depth);
      if (attributes == nullptr) return;
      write_attributes(*attributes, depth);
      put(pickle::kSetState);
    }
  }

  void write_attributes(const json& attributes, int depth) {
    write_container("dict", attributes.at("dict"), depth);
  }

  void write_literal(const json& node) {
    if (node.is_null()) {
      put(pickle::kNone);
    } else if (node.is_boolean()) {
      write_bool(node.get<bool>());
    } else if (node.is_string()) {
      write_text(node.get_ref<const std::string&>());
    } else if (node.is_number_unsigned() && node.get<uint64_t>() > INT64_MAX) {
      write_wide_integer(bytes_of_number(node.get<uint64_t>()) + '\0');
    } else {
      WEFT_CHECK(node.is_number_integer(),
                 "version 1 of its structure has a value that only Python reads exactly, such as "
                 "an integer of over 64 bits. Load and save it there.");
      write_integer(node.get<int64_t>());
    }
  }

  bool write_value(const std::string& tag, const json& content) {
    if (tag == "float") {
      const auto& text = content.get_ref<const std::string&>();
      const char* end = text.data() + text.size();
      double value = 0;
      WEFT_CHECK(std::from_chars(text.data(), end, value).ptr == end,
                 "its structure has the float {}", in_quotes(text));
      write_real(value);
    } else if (tag == "int") {
      write_wide_integer(from_hex(content));
    } else if (tag == "text") {
      write_text(from_hex(content));
    } else if (tag == "bytes") {
      write_bytes(from_hex(content));
    } else if (tag == "name") {
      write_constant(content.get<std::string>());
    } else if (tag == "ndarray") {
      write_array(content);
    } else {
      return false;
    }
    return true;
  }

  void write_container(const std::string& tag, const json& items, int depth) {
    const auto write_items = [&] {
      for (const json& item : items) write(item, depth + 1);
    };
    const auto fill = [&](pickle::Code code) {
      put(pickle::kMark);
      write_items();
      put(code);
    };
    const auto* plain = std::ranges::find(kPlainClasses, tag, &PlainClass::tag);
    if (tag == "tuple") {
      write_tuple(write_items);
    } else if (tag == "list" || tag == "dict") {
      put(tag == "list" ? pickle::kEmptyList : pickle::kEmptyDict);
      fill(tag == "list" ? pickle::kAppendAll : pickle::kSetAll);
    } else if (plain == kPlainClasses.end()) {
      WEFT_FAIL("its structure has the unknown tag {}", in_quotes(tag));
    } else if (plain->form == Form::kArguments) {
      write_call(plain->name, write_items);
    } else if (plain->form == Form::kSequence) {
      write_call(plain->name, [&] { write_tuple(write_items); });
    } else {
      write_call(plain->name, [] {});
      fill(pickle::kSetAll);
    }
  }

  // An empty array, and then its state.
  void write_array(const json& array) {
    write_call(kEmptyArray, [&] {
      write_name("numpy.ndarray");
      write_integers(0);
      write_bytes("b");
    });
    write_tuple([&] {
      write_integer(1);
      write_integers(array.at("shape").get<std::vector<int64_t>>());
      write_call("numpy.dtype", [&] { write_text(array.at("dtype").get<std::string>()); });
      write_bool(array.at("fortran_order").get<bool>());
      write_bytes(Bytes(tensors_[array.at("bytes").get<std::string>()]).view());
    });
    put(pickle::kSetState);
  }

  // A tensor that occurs twice comes back as one object.
  void write_tensor(const Tensor& tensor, bool is_parameter, const json* attributes, int depth) {
    if (const auto found = memo_.find(&any_impl_of(tensor)); found != memo_.end()) {
      put(pickle::kLongRecall, bytes_of_number(found->second));
      return;
    }
    const std::string_view rebuild = rebuilder_of(tensor);
    if (is_parameter) {
      write_call(attributes != nullptr ? kRebuildParameterWithState : kRebuildParameter, [&] {
        write_call(rebuild, [&] { write_view(tensor, false); });
        write_bool(tensor.requires_grad());
        write_no_hooks();
        if (attributes != nullptr) write_attributes(*attributes, depth);
      });
    } else if (attributes != nullptr) {
      write_call(kRebuildWithState, [&] {
        write_name(rebuild);
        write_name("torch.Tensor");
        write_tuple([&] { write_view(tensor, tensor.requires_grad()); });
        write_attributes(*attributes, depth);
      });
    } else {
      write_call(rebuild, [&] { write_view(tensor, tensor.requires_grad()); });
    }
    const auto key = static_cast<uint32_t>(memo_.size());
    put(pickle::kLongRemember,
        bytes_of_number(memo_.emplace(&any_impl_of(tensor), key).first->second));
  }

  static const TorchType* storage_class(ScalarType dtype) {
    const auto* type = std::ranges::find(kTorchTypes, dtype, &TorchType::second);
    return type == kTorchTypes.end() ? nullptr : type;
  }

  static std::string_view rebuilder_of(const Tensor& tensor) {
    if (is_sparse(tensor)) return kRebuildSparse;
    if (tensor.is_quantized()) return kRebuildQuantized;
    return storage_class(tensor.scalar_type()) != nullptr ? kRebuildTensor : kRebuildWithDtype;
  }

  void write_sparse(const Tensor& tensor) {
    const SparsePattern& pattern = pattern_of(tensor);
    write_call(kGetLayout, [&] { write_text(fmt::format("torch.{}", layout_name(pattern.kind))); });
    auto parts = tensor.is_sparse() ? std::vector{pattern.coordinates}
                                    : std::vector{pattern.starts, pattern.others};
    parts.push_back(tensor._values());
    write_tuple([&] {
      for (const Tensor& part : parts)
        write_call(rebuilder_of(part), [&] { write_view(part, false); });
      write_call("torch.Size", [&] { write_integers(tensor.sizes()); });
      if (tensor.is_sparse()) write_bool(pattern.is_coalesced);
    });
  }

  void write_view(const Tensor& tensor, bool requires_grad) {
    if (is_sparse(tensor)) {
      write_sparse(tensor);
      return;
    }
    write_storage(tensor);
    write_integer(tensor.storage_offset());
    write_integers(tensor.sizes());
    write_integers(tensor.strides());
    if (const Channels* channels = impl_of(tensor).quantizer.channels.get()) {
      write_tuple([&] {
        write_name(kPerChannelAffine);
        for (const Tensor& part : {channels->scales, channels->zero_points})
          write_call(rebuilder_of(part), [&] { write_view(part, false); });
        write_integer(channels->axis);
      });
    } else if (tensor.is_quantized()) {
      write_tuple([&] {
        write_name(kPerTensorAffine);
        write_real(tensor.q_scale());
        write_integer(tensor.q_zero_point());
      });
    }
    write_bool(requires_grad);
    write_no_hooks();
    if (storage_class(tensor.scalar_type()) == nullptr)
      write_name(fmt::format("torch.{}", tensor.scalar_type()));
  }

  // In this format a storage has one dtype, so a complex tensor and its real view get one each.
  void write_storage(const Tensor& tensor) {
    const TensorImpl& impl = impl_of(tensor);
    const auto [place, is_new] = keys_.emplace(std::pair(&*impl.storage, impl.dtype), keys_.size());
    if (is_new) {
      storages.push_back(make_alias(tensor, Layout::contiguous(impl.capacity()),
                                    tensor.is_quantized() ? impl.storage->dtype() : impl.dtype));
    }
    write_tuple([&] {
      write_text("storage");
      const TorchType* type = storage_class(impl.dtype);
      write_name(type != nullptr ? fmt::format("torch.{}Storage", type->first)
                                 : "torch.storage.UntypedStorage");
      write_text(std::to_string(place->second));
      write_text("cpu");
      write_integer(impl.capacity() * (type != nullptr ? 1 : tensor.element_size()));
    });
    put(pickle::kFetch);
  }

  const TensorMap& tensors_;
  std::map<const TensorImpl*, uint32_t> memo_;
  std::map<std::pair<const StorageImpl*, ScalarType>, size_t> keys_;
  size_t instructions_ = 0;
};

Pickler pickled(const TensorFile& contents) {
  try {
    return Pickler(contents);
  } catch (const json::exception& error) {
    WEFT_FAIL("its structure is damaged: {}", error.what());
  }
}

}  // namespace

void write_pytorch(const TensorFile& contents, const OutputFile& file) {
  Pickler pickler = pickled(contents);
  std::vector<ZipEntry> entries{{"archive/data.pkl", "", pickler.bytes},
                                {"archive/byteorder", "little"},
                                {"archive/version", "3\n"}};
  std::deque<Bytes> held;
  for (const Tensor& storage : pickler.storages) {
    const std::string name = fmt::format("archive/data/{}", held.size());
    entries.push_back({name, "", held.emplace_back(storage).view()});
  }
  write_zip(entries, file, {.alignment = kStorageAlignment});
}

}  // namespace weft::io
