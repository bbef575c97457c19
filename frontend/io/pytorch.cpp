// What `torch.save` writes: a pickle of containers and tensors, and beside it the storages that the
// tensors are views of.
#include <algorithm>
#include <cmath>

#include "frontend/io/formats.h"
#include "frontend/io/pickle.h"
#include "frontend/ops/arguments.h"

namespace weft::io {
namespace {

using Kind = Pickled::Kind;
using Items = std::vector<Pickled*>;

using StorageClass = std::pair<std::string_view, ScalarType>;
constexpr auto kStorageClasses =
    std::to_array<StorageClass>({{"torch.BoolStorage", kBool},
                                 {"torch.ByteStorage", kUInt8},
                                 {"torch.CharStorage", kInt8},
                                 {"torch.ShortStorage", kInt16},
                                 {"torch.IntStorage", kInt32},
                                 {"torch.LongStorage", kInt64},
                                 {"torch.HalfStorage", kFloat16},
                                 {"torch.BFloat16Storage", kBFloat16},
                                 {"torch.FloatStorage", kFloat32},
                                 {"torch.DoubleStorage", kFloat64},
                                 {"torch.ComplexFloatStorage", kComplexFloat},
                                 {"torch.ComplexDoubleStorage", kComplexDouble}});

constexpr std::string_view kOrderedDict = "collections.OrderedDict";
constexpr std::string_view kRebuild = "torch._utils._rebuild_";
constexpr auto kOtherNames = std::to_array<std::string_view>(
    {kOrderedDict, "torch.Size", "torch.device", "torch._utils._rebuild_tensor",
     "torch._utils._rebuild_tensor_v2", "torch._utils._rebuild_parameter",
     "torch._utils._rebuild_parameter_with_state"});

const Pickled& item(const Items& items, size_t position, Kind kind) {
  WEFT_CHECK(position < items.size() && items[position]->kind == kind,
             "its pickle is damaged: it describes a tensor wrongly");
  return *items[position];
}

Dims integers(const Items& items, size_t position) {
  const Items& list = item(items, position, Kind::kTuple).items;
  WEFT_CHECK(std::ssize(list) <= kMaxTensorRank, "it has a shape of {} dims", list.size());
  Dims numbers;
  for (size_t k = 0; k < list.size(); ++k) numbers.push_back(item(list, k, Kind::kInteger).integer);
  return numbers;
}

// A view may have been conjugated or negated by a flag.
Tensor rebuild_tensor(const Items& arguments) {
  const Tensor& storage = item(arguments, 0, Kind::kTensor).tensor;
  Layout layout = checked_layout(integers(arguments, 2), integers(arguments, 3),
                                 item(arguments, 1, Kind::kInteger).integer);
  WEFT_CHECK(layout.numel() == 0 || layout.end() <= impl_of(storage).capacity(),
             "a tensor of shape {} reaches past its storage", IntArrayRef(layout.sizes));
  if (layout.numel() == 0) layout.offset = 0;
  Tensor tensor = make_alias(storage, std::move(layout), storage.scalar_type());
  const Items flags =
      arguments.size() > 6 && arguments[6]->items.size() <= 4 ? arguments[6]->items : Items();
  for (size_t k = 0; k + 1 < flags.size(); k += 2) {
    if (flags[k + 1]->integer != 0)
      tensor = flags[k]->text == "conj" ? tensor.conj() : tensor.neg();
  }
  return tensor;
}

class TorchBuilder final : public Unpickler::Builder {
 public:
  using MakeStorage =
      std::function<Tensor(const std::string& key, ScalarType dtype, int64_t count)>;
  explicit TorchBuilder(MakeStorage make) : make_(std::move(make)) {}

  void check_name(const std::string& name) override {
    const bool is_dtype = std::ranges::any_of(
        kDtypes, [&](const DtypeDef& def) { return name == fmt::format("torch.{}", def.name); });
    if (is_dtype || std::ranges::count(kOtherNames, name) != 0 ||
        std::ranges::count(kStorageClasses, name, &StorageClass::first) != 0)
      return;
    WEFT_CHECK(!name.starts_with(kRebuild), "it has a kind or dtype of tensor that weft lacks ({})",
               in_quotes(name));
    WEFT_FAIL(
        "it needs Python's {}, and weft reads only tensors, numbers and containers. Save a "
        "state_dict() instead.",
        in_quotes(name));
  }

  Pickled call(const std::string& name, const Items& arguments) override {
    if (name == kOrderedDict) return ordered_dict(arguments);
    if (name == "torch.Size") {
      integers(arguments, 0);
      return {.kind = Kind::kTuple, .items = arguments[0]->items};
    }
    if (name == "torch.device") {
      std::string text = item(arguments, 0, Kind::kText).text.substr(0, 32);
      if (arguments.size() > 1) text += fmt::format(":{}", arguments[1]->integer);
      return {.kind = Kind::kText, .text = text};
    }
    WEFT_CHECK(name.starts_with(kRebuild), "its pickle is damaged: it calls {}", in_quotes(name));
    const bool is_parameter = name.find("parameter") != std::string::npos;
    return {.kind = Kind::kTensor,
            .tensor = is_parameter ? item(arguments, 0, Kind::kTensor).tensor
                                   : rebuild_tensor(arguments)};
  }

  // ("storage", its class, its key, its device, its count of elements)
  Pickled fetch(const Pickled& key) override {
    WEFT_CHECK(item(key.items, 0, Kind::kText).text == "storage",
               "it holds a whole module. Save its state_dict() instead.");
    const auto* type = std::ranges::find(kStorageClasses, item(key.items, 1, Kind::kName).text,
                                         &StorageClass::first);
    const std::string& name = item(key.items, 2, Kind::kText).text;
    WEFT_CHECK(type != kStorageClasses.end() && name.size() < 256,
               "its pickle is damaged: it describes a storage wrongly");
    WEFT_CHECK(key.items.size() < 6 || key.items[5]->kind == Kind::kNone,
               "it has a view of a storage, from before PyTorch 0.4");
    Tensor& storage = storages[name];
    if (!storage.defined())
      storage = make_(name, type->second, item(key.items, 4, Kind::kInteger).integer);
    WEFT_CHECK(storage.scalar_type() == type->second, "it has one storage as both {} and {}",
               storage.scalar_type(), type->second);
    return {.kind = Kind::kTensor, .tensor = storage};
  }

  std::map<std::string, Tensor> storages;

 private:
  // Python 2 passed a list of pairs.
  Pickled ordered_dict(const Items& arguments) {
    Pickled dict{.kind = Kind::kDict};
    for (const Pickled* pair : arguments.empty() ? Items() : arguments[0]->items) {
      WEFT_CHECK(pair->items.size() == 2 && ++pairs_ < kMaxPickledObjects,
                 "its pickle is damaged: it describes a dictionary wrongly");
      dict.items.insert(dict.items.end(), pair->items.begin(), pair->items.end());
    }
    return dict;
  }

  MakeStorage make_;
  size_t pairs_ = 0;
};

// Names each tensor by its path, and writes the structure that docs/files.md describes.
class Flattener {
 public:
  explicit Flattener(const Pickled& root) {
    text_ = R"({"version":1,"root":)";
    write(root, root.kind == Kind::kTensor ? kLoneName : "", 0);
    contents_.structure = std::move(text_) + "}";
    bool is_flat = root.kind == Kind::kDict;
    for (size_t k = 0; k < root.items.size(); ++k)
      is_flat &= root.items[k]->kind == (k % 2 == 0 ? Kind::kText : Kind::kTensor);
    if (is_flat) contents_.structure.clear();
  }
  TensorFile take() { return std::move(contents_); }

 private:
  void write(const Pickled& object, std::string path, int depth) {
    WEFT_CHECK(depth <= kMaxNesting,
               "its containers are nested more than {} deep, or hold themselves", kMaxNesting);
    path_bytes_ += path.size();
    WEFT_CHECK(++visits_ <= kMaxPickledObjects && text_.size() + path_bytes_ <= kMaxHeaderBytes,
               "its containers hold too much besides tensors");
    switch (object.kind) {
      case Kind::kNone: text_ += "null"; break;
      case Kind::kBool: text_ += object.integer != 0 ? "true" : "false"; break;
      case Kind::kInteger: text_ += std::to_string(object.integer); break;
      case Kind::kReal: text_ += fmt::format(R"({{"float":"{}"}})", object.real); break;
      case Kind::kText:
      case Kind::kName: text_ += json_string(object.text); break;
      case Kind::kTensor:
        if (contents_.tensors.contains(path)) path += fmt::format("#{}", contents_.tensors.size());
        text_ += fmt::format(R"({{"tensor":{}}})", json_string(path));
        contents_.tensors.insert(path, object.tensor);
        break;
      default: write_container(object, depth == 0 ? path : path + ".", depth);
    }
  }

  void write_container(const Pickled& object, const std::string& prefix, int depth) {
    const bool is_dict = object.kind == Kind::kDict;
    const char* sequence = object.kind == Kind::kList ? "list" : "tuple";
    text_ += fmt::format(R"({{"{}":[)", is_dict ? "dict" : sequence);
    for (size_t k = 0; k < object.items.size(); ++k) {
      std::string step = std::to_string(is_dict ? k / 2 : k);
      if (const Pickled* key = is_dict && k % 2 == 1 ? object.items[k - 1] : nullptr) {
        if (key->kind == Kind::kText) step = key->text;
        if (key->kind == Kind::kInteger) step = std::to_string(key->integer);
      }
      if (k > 0) text_ += ',';
      write(*object.items[k], prefix + step, depth + 1);
    }
    text_ += "]}";
  }

  TensorFile contents_;
  std::string text_;
  size_t visits_ = 0;
  size_t path_bytes_ = 0;
};

}  // namespace

std::optional<TensorFile> read_pytorch(const ZipReader& archive) {
  const std::vector<std::string> names = archive.names();
  const auto pickle = std::ranges::find_if(
      names, [](const std::string& name) { return name.substr(name.find('/') + 1) == "data.pkl"; });
  if (pickle == names.end()) return std::nullopt;
  const std::string folder = pickle->substr(0, pickle->find('/') + 1);
  WEFT_CHECK(!archive.contains(folder + "constants.pkl"),
             "it is a TorchScript program. Save its state_dict() instead.");
  const auto text_of = [&](const std::string& name) {
    Stream stream = archive.open(folder + name);
    return stream.text(stream.left);
  };
  const bool is_big_endian =
      archive.contains(folder + "byteorder") && text_of("byteorder") == "big";
  TorchBuilder builder([&](const std::string& key, ScalarType dtype, int64_t count) {
    Stream stream = archive.open(folder + "data/" + key);
    WEFT_CHECK(byte_count(dtype, count) == stream.left,
               "the storage {} should have {} elements of {}, but has {} bytes", in_quotes(key),
               count, dtype, stream.left);
    return filled_tensor(dtype, count, is_big_endian,
                         [&](void* to, int64_t bytes) { stream.read(to, bytes); });
  });
  const std::string bytes = text_of("data.pkl");
  return Flattener(Unpickler(bytes, builder).next()).take();
}

// There are five pickles: a magic number, a version, the writer's machine, the data, and the keys
// of the storages. Then comes each storage, after its count of elements. Only the last pickle says
// where those lie, so all are read twice.
TensorFile read_old_pytorch(const InputFile& file) {
  const std::shared_ptr<char> mapping = file.map();
  const std::string_view start(mapping.get(), std::min(file.size(), kMaxHeaderBytes));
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
    WEFT_CHECK(outline.storages.contains(key->text), "it lists a storage that no tensor uses");
    const Tensor& storage = outline.storages[key->text];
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
  return Flattener(data_of(second)).take();
}

}  // namespace weft::io
