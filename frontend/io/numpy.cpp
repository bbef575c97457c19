// NumPy's .npy, and its archive of those, .npz.
#include <algorithm>
#include <charconv>
#include <set>

#include "frontend/io/structure.h"
#include "frontend/ops/arguments.h"

namespace weft::io {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::string_view kEnding = ".npy";
constexpr int64_t kHeaderAlignment = 64;

using Code = std::pair<ScalarType, std::string_view>;
constexpr auto kCodes = std::to_array<Code>({{kBool, "b1"},
                                             {kUInt8, "u1"},
                                             {kInt8, "i1"},
                                             {kInt16, "i2"},
                                             {kInt32, "i4"},
                                             {kInt64, "i8"},
                                             {kUInt16, "u2"},
                                             {kUInt32, "u4"},
                                             {kUInt64, "u8"},
                                             {kFloat16, "f2"},
                                             {kFloat32, "f4"},
                                             {kFloat64, "f8"},
                                             {kComplexFloat, "c8"},
                                             {kComplexDouble, "c16"}});

// A header is a Python dictionary: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
class Header {
 public:
  explicit Header(std::string_view text) : rest_(text) {
    std::set<std::string_view> keys;
    items("{", "}", [&] {
      const std::string_view key = string();
      expect(":");
      WEFT_CHECK(keys.insert(key).second, "its header has {} twice", in_quotes(key));
      if (key == "descr") {
        read_dtype();
      } else if (key == "shape") {
        items("(", ")", [&] { read_size(); });
      } else {
        WEFT_CHECK(key == "fortran_order", "its header has the unknown key {}", in_quotes(key));
        is_fortran = accept("True");
        if (!is_fortran) expect("False");
      }
    });
    WEFT_CHECK(keys.size() == 3, "its header lacks the dtype, the order or the shape");
  }

  ScalarType dtype = kFloat32;
  bool is_big_endian = false;
  bool is_fortran = false;
  Dims sizes;

 private:
  bool accept(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }
  void expect(std::string_view token) {
    WEFT_CHECK(accept(token), "its header should have {} before {}", token,
               in_quotes(rest_.substr(0, 20)));
  }

  void items(std::string_view open, std::string_view close, absl::FunctionRef<void()> item) {
    expect(open);
    while (!accept(close)) {
      item();
      if (accept(",")) continue;
      expect(close);
      return;
    }
  }

  std::string_view string() {
    const std::string_view quote = accept("\"") ? "\"" : (expect("'"), "'");
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(text.size());
    expect(quote);
    return text;
  }

  void read_dtype() {
    WEFT_CHECK(!accept("["),
               "it holds records, for which weft has no dtype. Save each field by itself.");
    const std::string_view text = string();
    is_big_endian = text.starts_with('>');
    const std::string_view code = text.substr(text.find_first_of("<>|=") == 0 ? 1 : 0);
    const auto* found = std::ranges::find(kCodes, code, &Code::second);
    WEFT_CHECK(found != kCodes.end(),
               "weft has no dtype for NumPy's {}. Convert the array with astype().",
               in_quotes(text));
    dtype = found->first;
  }

  // Python 2 wrote an L after a number.
  void read_size() {
    accept("");
    const auto [end, error] =
        std::from_chars(rest_.data(), rest_.data() + rest_.size(), sizes.emplace_back());
    WEFT_CHECK(error == std::errc() && std::ssize(sizes) <= kMaxTensorRank,
               "its header has a shape that no tensor can have");
    rest_.remove_prefix(end - rest_.data());
    accept("L");
  }

  std::string_view rest_;
};

Tensor read_array(Stream stream) {
  const std::string start = stream.text(std::ssize(kMagic) + 2);
  WEFT_CHECK(start.starts_with(kMagic), "it is not a NumPy array");
  const int version = static_cast<uint8_t>(start[kMagic.size()]);
  WEFT_CHECK(version >= 1 && version <= 3, "it has version {} of NumPy's format; weft knows 1 to 3",
             version);
  Header header(stream.text(number_in<uint32_t>(stream.text(version == 1 ? 2 : 4))));
  const int64_t count = byte_count(header.dtype, header.sizes);
  WEFT_CHECK(
      count <= stream.left,
      "it is truncated, or its header is wrong: shape {} of {} takes {} bytes, but there are {}",
      IntArrayRef(header.sizes), header.dtype, count, stream.left);
  if (header.is_fortran) std::ranges::reverse(header.sizes);
  const Tensor tensor = filled_tensor(header.dtype, header.sizes, header.is_big_endian,
                                      [&](void* to, int64_t bytes) { stream.read(to, bytes); });
  return header.is_fortran ? tensor.numpy_T().detach() : tensor;
}

// No tensor has so many dims that it needs a later version than 1.
std::string header_of(const Tensor& tensor) {
  const auto* code = std::ranges::find(kCodes, tensor.scalar_type(), &Code::first);
  WEFT_CHECK(code != kCodes.end(),
             "NumPy has no {}. Convert the tensor, or save it as .safetensors.",
             tensor.scalar_type());
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 tensor.element_size() == 1 ? '|' : '<', code->second,
                                 fmt::join(tensor.sizes(), ", "), tensor.dim() == 1 ? "," : "");
  const int64_t before = std::ssize(kMagic) + 4;
  text.resize(round_up(before + std::ssize(text) + 1, kHeaderAlignment) - before, ' ');
  text.back() = '\n';
  return std::string(kMagic) + '\1' + '\0' + bytes_of_number(static_cast<uint16_t>(text.size())) +
         text;
}

}  // namespace

Loaded read_npy(const InputFile& file) {
  int64_t offset = 0;
  const Tensor tensor = read_array({file.size(), [&](void* to, int64_t count) {
                                      file.read(offset, to, count);
                                      offset += count;
                                    }});
  return {.contents = {.tensors = {{kLoneName, tensor}}, .structure = kLoneStructure},
          .end = offset};
}

void write_npy(const Tensor& tensor, const OutputFile& file) {
  file.append(header_of(tensor));
  file.append(Bytes(tensor).view());
}

TensorFile read_npz(const ZipReader& archive) {
  TensorFile contents;
  for (const std::string& name : archive.names()) {
    naming(name, [&] {
      contents.tensors.insert(
          name.ends_with(kEnding) ? name.substr(0, name.size() - kEnding.size()) : name,
          read_array(archive.open(name)));
    });
  }
  return contents;
}

void write_npz(const TensorMap& tensors, const OutputFile& file, bool compress) {
  std::deque<Bytes> held;
  std::vector<ZipEntry> entries;
  for (const auto& item : tensors) {
    naming(item.key(), [&] {
      WEFT_CHECK(item.key().find('\0') == std::string::npos &&
                     item.key().size() + kEnding.size() <= UINT16_MAX,
                 "a name in a zip archive has fewer than 65,532 bytes, and no NUL");
      entries.push_back(
          {item.key() + std::string(kEnding), header_of(*item), held.emplace_back(*item).view()});
    });
  }
  write_zip(entries, file, {.compress = compress});
}

}  // namespace weft::io
