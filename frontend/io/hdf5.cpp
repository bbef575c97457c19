// HDF5, with h5py's types for bool, float16 and complex numbers.
#include <algorithm>

#include "frontend/io/formats.h"
#include "frontend/io/hdf5_library.h"
#include "frontend/io/limits.h"

namespace weft::io {
namespace {

using hdf5::api;
using hdf5::builtin;
using hdf5::checked;
using hdf5::Id;
using hdf5::kDefault;
using hdf5::Object;

// The library's numbers for these.
enum TypeClass : uint8_t { kInteger = 0, kReal = 1, kCompound = 6, kEnum = 8 };
constexpr int kDataSet = 5;
constexpr int kSoftLink = 1;
constexpr int kVirtualLayout = 3;
constexpr int kUtf8 = 1;
// The format's own limit.
constexpr int kMaxDims = 32;

// Linked groups can multiply a small file's paths without end.
constexpr int64_t kMaxRepeatedPaths = 1'000'000;
// The size of the library's cache of chunks.
constexpr int64_t kChunkBytes = int64_t{1} << 20;
// The default of h5py.
constexpr unsigned kDeflateLevel = 4;
constexpr size_t kHalfBias = 15;
constexpr size_t kFloatBias = 127;

using Members = std::vector<std::string>;

Object type_for(ScalarType dtype, const Members& parts = {"r", "i"}) {
  const size_t width = elementSize(dtype);
  if (isComplexType(dtype)) {
    Object pair(api().create_type(kCompound, width));
    for (const size_t k : {0, 1})
      checked(api().add_member(pair, parts[k].c_str(), k * width / 2, type_for(real_type(dtype))));
    return pair;
  }
  if (dtype == kBool) {
    Object truth(api().create_enum(type_for(kInt8)));
    for (const bool value : {false, true})
      checked(api().add_value(truth, value ? "TRUE" : "FALSE", &value));
    return truth;
  }
  if (isReducedFloatingType(dtype)) {
    Object half = type_for(kFloat32);
    const size_t digits = dtype == kFloat16 ? 10 : 7;
    checked(api().set_fields(half, 15, digits, 15 - digits, 0, digits));
    checked(api().set_width(half, width));
    checked(api().set_bias(half, dtype == kFloat16 ? kHalfBias : kFloatBias));
    return half;
  }
  const char* integer = dtype == kUInt8 || isBarebonesUnsignedType(dtype) ? "STD_U" : "STD_I";
  return Object(api().copy_type(
      builtin(fmt::format("H5T_{}{}LE", isFloatingType(dtype) ? "IEEE_F" : integer, 8 * width))));
}

// Those of a type that has exactly two.
Members pair_of_members(Id type) {
  Members names;
  for (unsigned k = 0; k < 2 && api().member_count(type) == 2; ++k) {
    const std::unique_ptr<char, int (*)(void*)> name(api().member_name(type, k), api().free_text);
    names.emplace_back(name ? name.get() : "");
  }
  return names;
}

ScalarType dtype_of(Id type) {
  const int type_class = api().class_of(type);
  const size_t width = api().width_of(type);
  const Members members =
      type_class == kEnum || type_class == kCompound ? pair_of_members(type) : Members();
  if (type_class == kEnum)
    return members == Members{"FALSE", "TRUE"} ? kBool : dtype_of(Object(api().base_of(type)));
  if (type_class == kCompound &&
      (members == Members{"r", "i"} || members == Members{"real", "imag"})) {
    const Object part(api().member_type(type, 0));
    if (api().class_of(part) == kReal) return complex_type(dtype_of(part));
  }
  const bool is_signed = type_class == kInteger && api().sign_of(type) > 0;
  for (const ScalarType dtype : {kUInt8, kUInt16, kUInt32, kUInt64}) {
    if (type_class == kInteger && !is_signed && elementSize(dtype) == width) return dtype;
  }
  if (type_class == kReal && width == 2)
    return api().bias_of(type) == kFloatBias ? kBFloat16 : kFloat16;
  for (const ScalarType dtype : {kInt8, kInt16, kInt32, kInt64, kFloat32, kFloat64}) {
    if (elementSize(dtype) == width && (isFloatingType(dtype) ? type_class == kReal : is_signed))
      return dtype;
  }
  WEFT_CHECK(type_class > kReal, "weft has no dtype for {} of {} bytes",
             type_class == kReal ? "floats" : "such integers", width);
  WEFT_FAIL("it holds text or records, for which weft has no dtype");
}

Tensor read_array(Id array, InputFile& file) {
  const Object settings(api().settings_of(array));
  WEFT_CHECK(api().layout_of(settings) != kVirtualLayout && api().external_count(settings) == 0,
             "its elements are in other files, which weft does not open");
  const Object type(api().type_of(array));
  const ScalarType dtype = dtype_of(type);
  const Object space(api().space_of(array));
  std::array<hdf5::Count, kMaxDims> extents{};
  Dims sizes(extents.begin(), extents.begin() + checked(api().get_sizes(space, nullptr, nullptr)));
  checked(api().get_sizes(space, extents.data(), nullptr));
  std::copy_n(extents.begin(), sizes.size(), sizes.begin());
  if (sizes.empty() && api().element_count(space) == 0) sizes = {0};
  file.claim(byte_count(dtype, sizes));
  const Object wanted =
      isComplexType(dtype) ? type_for(dtype, pair_of_members(type)) : type_for(dtype);
  return filled_tensor(dtype, sizes, false, [&](void* to, int64_t count) {
    // The library leaves alone what was never written and has no fill value.
    std::memset(to, 0, count);
    if (count > 0) checked(api().read(array, wanted, kDefault, kDefault, kDefault, to));
  });
}

struct Path {
  std::string name;
  int link_type;
};

std::vector<Path> paths_in(Id root) {
  std::vector<Path> paths;
  const int64_t stopped = checked(api().visit_links(
      root, 0, 0,
      [](Id, const char* name, const hdf5::Link* link, void* found) {
        const Path& path =
            static_cast<std::vector<Path>*>(found)->emplace_back(Path{name, link->type});
        return int{link->type > kSoftLink || std::ranges::count(path.name, '/') >= kMaxNesting};
      },
      &paths));
  if (stopped == 0) return paths;
  WEFT_CHECK(paths.back().link_type <= kSoftLink,
             "{} is a link to another file, which weft does not open",
             in_quotes(paths.back().name));
  WEFT_FAIL("its groups are nested more than {} deep", kMaxNesting);
}

uint64_t address_of(Id object) {
  constexpr unsigned kBasicFields = 1;
  hdf5::ObjectInfo info{};
  checked(api().get_info(object, &info, kBasicFields));
  return info.address;
}

// Every array under every path that leads to it. The library visits a group once, however many
// links it has, so that visit only gives the graph, which is then walked here. A link back to a
// group that encloses it is not followed.
class Contents {
 public:
  Contents(Id root, InputFile& file) : file_(file) {
    std::map<std::string, uint64_t> addresses{{"", address_of(root)}};
    for (const Path& path : paths_in(root)) {
      naming(path.name, [&] {
        const Id opened = api().open_object(root, path.name.c_str(), kDefault);
        if (opened < 0 && path.link_type == kSoftLink) return;
        const Object object(opened);
        const uint64_t address = addresses[path.name + "/"] = address_of(object);
        const size_t last = path.name.rfind('/') + 1;
        nodes_[addresses[path.name.substr(0, last)]].links.emplace_back(path.name.substr(last),
                                                                        address);
        if (api().kind_of(object) == kDataSet && !nodes_[address].array.defined())
          nodes_[address].array = read_array(object, file);
      });
    }
    walk(nodes_[addresses[""]], "", 0);
  }

  // A second name gets a copy, as it does in h5py.
  TensorMap take() {
    TensorMap tensors;
    for (const auto& [name, node] : arrays_) {
      const bool is_taken = std::exchange(node->is_taken, true);
      if (is_taken) file_.claim(node->array.numel() * node->array.element_size());
      tensors.insert(name, is_taken ? node->array.clone() : node->array);
    }
    return tensors;
  }

 private:
  struct Node {
    std::vector<std::pair<std::string, uint64_t>> links;
    Tensor array;
    bool is_on_path = false, was_walked = false, is_taken = false;
  };

  void walk(Node& group, const std::string& prefix, int depth) {
    WEFT_CHECK(depth <= kMaxNesting, "its groups are nested more than {} deep", kMaxNesting);
    const bool is_repeat = std::exchange(group.was_walked, true);
    group.is_on_path = true;
    for (const auto& [name, address] : group.links) {
      if (is_repeat) {
        repeated_bytes_ += std::ssize(prefix) + std::ssize(name);
        WEFT_CHECK(++repeats_ <= kMaxRepeatedPaths && repeated_bytes_ <= kMaxHeaderBytes,
                   "links to its groups add more than {} paths, or {} bytes of them",
                   kMaxRepeatedPaths, kMaxHeaderBytes);
      }
      Node& node = nodes_[address];
      if (node.array.defined()) {
        arrays_.emplace_back(prefix + name, &node);
      } else if (!node.is_on_path) {
        walk(node, prefix + name + "/", depth + 1);
      }
    }
    group.is_on_path = false;
  }

  InputFile& file_;
  std::map<uint64_t, Node> nodes_;
  std::vector<std::pair<std::string, Node*>> arrays_;
  int64_t repeats_ = 0, repeated_bytes_ = 0;
};

void check_name(const std::string& name) {
  const std::string path = "/" + name + "/";
  WEFT_CHECK(path.find("//") == std::string::npos && path.find("/./") == std::string::npos &&
                 path.find('\0') == std::string::npos,
             "in HDF5, a name is a path, whose parts cannot be empty or a dot, or hold a NUL");
  WEFT_CHECK(std::ranges::count(name, '/') < kMaxNesting, "groups may be nested at most {} deep",
             kMaxNesting);
}

void write_array(Id root, const std::string& name, const Tensor& tensor, bool compress) {
  check_name(name);
  WEFT_CHECK(tensor.dim() <= kMaxDims, "HDF5 allows at most {} dims", kMaxDims);
  const int rank = static_cast<int>(tensor.dim());
  std::vector<hdf5::Count> sizes(tensor.sizes().begin(), tensor.sizes().end());
  const Object space(api().create_space(rank, sizes.data(), nullptr));
  const Object link(api().create_settings(builtin("H5P_CLS_LINK_CREATE_ID")));
  checked(api().set_makes_groups(link, 1));
  checked(api().set_encoding(link, kUtf8));
  const Object settings(api().create_settings(builtin("H5P_CLS_DATASET_CREATE_ID")));
  if (compress && rank > 0 && tensor.numel() > 0) {
    hdf5::Count room = kChunkBytes / tensor.element_size();
    for (size_t dim = rank; dim-- > 0; room /= sizes[dim]) sizes[dim] = std::min(sizes[dim], room);
    checked(api().set_chunk(settings, rank, sizes.data()));
    checked(api().set_deflate(settings, kDeflateLevel));
  }
  const Object type = type_for(tensor.scalar_type());
  const Object array(api().create_array(root, name.c_str(), type, space, link, settings, kDefault));
  if (tensor.numel() > 0)
    checked(api().write(array, type, kDefault, kDefault, kDefault, Bytes(tensor).view().data()));
}

}  // namespace

// Copying a tensor may evaluate, which must not happen while the library is locked.
TensorFile read_hdf5(InputFile& file) {
  Contents contents = [&] {
    const hdf5::Access access;
    return Contents(Object(api().open_file(file.path().c_str(), 0, kDefault)), file);
  }();
  return {contents.take()};
}

// The library cannot close a file after a write to it has failed, and then crashes the process at
// exit. So it builds the file in memory.
void write_hdf5(const TensorMap& tensors, const OutputFile& file, bool compress) {
  // Evaluating may let other threads run, which must not happen while the library is locked.
  TensorMap dense;
  for (const auto& [name, tensor] : tensors)
    dense.insert(name, tensor.detach().cpu().contiguous()).const_data_ptr();
  const hdf5::Access access;
  const Object in_memory(api().create_settings(builtin("H5P_CLS_FILE_ACCESS_ID")));
  checked(api().set_in_memory(in_memory, kChunkBytes, false));
  constexpr unsigned kTruncate = 2;
  const Object root(api().create_file(file.draft().c_str(), kTruncate, kDefault, in_memory));
  for (const auto& item : dense)
    naming(item.key(), [&] { write_array(root, item.key(), *item, compress); });
  checked(api().flush(root, 0));
  std::string image(checked(api().get_image(root, nullptr, 0)), '\0');
  checked(api().get_image(root, image.data(), image.size()));
  file.append(image);
}

}  // namespace weft::io
