// A GGUF file is a header, with typed metadata and each tensor's shape, type and offset, and then
// the tensors' bytes.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "frontend/io/formats.h"
#include "frontend/io/gguf/blocks.h"
#include "frontend/io/limits.h"
#include "frontend/ops/arguments.h"

namespace weft::io {
namespace {

constexpr uint32_t kMaxDims = 4;
constexpr int64_t kUsualAlignment = 32;

// NOLINTNEXTLINE(performance-enum-size): as the file has it
enum class ValueType : uint32_t {
  kU8,
  kI8,
  kU16,
  kI16,
  kU32,
  kI32,
  kF32,
  kBoolean,
  kString,
  kArray,
  kU64,
  kI64,
  kF64,
};

using PlainType = std::pair<uint32_t, ScalarType>;
constexpr auto kPlainTypes = std::to_array<PlainType>({{0, kFloat32},
                                                       {1, kFloat16},
                                                       {24, kInt8},
                                                       {25, kInt16},
                                                       {26, kInt32},
                                                       {27, kInt64},
                                                       {28, kFloat64},
                                                       {30, kBFloat16}});

using NamedType = std::pair<uint32_t, std::string_view>;
constexpr auto kOtherTypes = std::to_array<NamedType>({{3, "Q4_1"},
                                                       {7, "Q5_1"},
                                                       {9, "Q8_1"},
                                                       {10, "Q2_K"},
                                                       {11, "Q3_K"},
                                                       {15, "Q8_K"},
                                                       {16, "IQ2_XXS"},
                                                       {17, "IQ2_XS"},
                                                       {18, "IQ3_XXS"},
                                                       {19, "IQ1_S"},
                                                       {20, "IQ4_NL"},
                                                       {21, "IQ3_S"},
                                                       {22, "IQ2_S"},
                                                       {23, "IQ4_XS"},
                                                       {29, "IQ1_M"},
                                                       {34, "TQ1_0"},
                                                       {35, "TQ2_0"},
                                                       {39, "MXFP4"}});

class Header {
 public:
  explicit Header(std::string_view file) : file_(file) {}

  int64_t position() const { return static_cast<int64_t>(position_); }

  template <typename T>
  T number() {
    return number_in<T>(take(sizeof(T)));
  }
  std::string_view text() { return take(number<uint64_t>()); }
  // Of items that take at least a byte each.
  uint64_t count() {
    const auto items = number<uint64_t>();
    check_has(items);
    return items;
  }

  // Text as it is, and anything else as JSON.
  std::string value() {
    const auto type = number<ValueType>();
    if (type == ValueType::kString) return std::string(text());
    std::string json;
    append(type, 0, json);
    return json;
  }

 private:
  void check_has(uint64_t bytes) const {
    WEFT_CHECK(bytes <= kMaxHeaderBytes - position_,
               "its header is damaged, or longer than the limit of {} bytes", kMaxHeaderBytes);
    WEFT_CHECK(bytes <= file_.size() - position_, "it ends within its header");
  }
  std::string_view take(uint64_t bytes) {
    check_has(bytes);
    return file_.substr(std::exchange(position_, position_ + bytes), bytes);
  }

  void append(ValueType type, int depth, std::string& out) {
    using enum ValueType;
    using nlohmann::json;
    const auto whole = [&](auto zero) { out += fmt::format_int(number<decltype(zero)>()).c_str(); };
    switch (type) {
      case kU8: whole(uint8_t{}); return;
      case kI8: whole(int8_t{}); return;
      case kU16: whole(uint16_t{}); return;
      case kI16: whole(int16_t{}); return;
      case kU32: whole(uint32_t{}); return;
      case kI32: whole(int32_t{}); return;
      case kU64: whole(uint64_t{}); return;
      case kI64: whole(int64_t{}); return;
      case kF32: out += json(number<float>()).dump(); return;
      case kF64: out += json(number<double>()).dump(); return;
      case kBoolean: out += number<uint8_t>() != 0 ? "true" : "false"; return;
      case kString:
        out += json(text()).dump(-1, ' ', false, json::error_handler_t::replace);
        return;
      case kArray: append_array(depth, out); return;
    }
    WEFT_FAIL("its header is damaged: there is no type of value {}", static_cast<uint32_t>(type));
  }

  void append_array(int depth, std::string& out) {
    WEFT_CHECK(depth < kMaxNesting, "its arrays are nested deeper than {}", kMaxNesting);
    const auto type = number<ValueType>();
    out += '[';
    for (uint64_t k = 0, items = count(); k < items; ++k) {
      if (k > 0) out += ',';
      append(type, depth + 1, out);
    }
    out += ']';
  }

  std::string_view file_;
  uint64_t position_ = 0;
};

struct Entry {
  std::string name;
  Dims sizes;
  uint32_t type = 0;
  int64_t offset = 0;
};

// The file lists sizes from the innermost.
Entry next_entry(Header& header) {
  Entry entry{std::string(header.text())};
  const auto rank = header.number<uint32_t>();
  WEFT_CHECK(rank <= kMaxDims, "{}: it has {} dims; the limit is {}", in_quotes(entry.name), rank,
             kMaxDims);
  for (uint32_t k = 0; k < rank; ++k)
    entry.sizes.insert(entry.sizes.begin(), header.number<int64_t>());
  entry.type = header.number<uint32_t>();
  entry.offset = header.number<int64_t>();
  return entry;
}

int64_t alignment_of(const std::map<std::string, std::string>& metadata) {
  const auto found = metadata.find("general.alignment");
  if (found == metadata.end()) return kUsualAlignment;
  const auto value = nlohmann::json::parse(found->second, nullptr, false);
  WEFT_CHECK(value.is_number_unsigned() && value <= UINT32_MAX &&
                 std::has_single_bit(value.get<uint64_t>()),
             "its alignment, {}, is not a power of two", in_quotes(found->second));
  return value;
}

Tensor tensor_of(const Entry& entry, InputFile& file, const std::shared_ptr<char>& mapping,
                 int64_t start) {
  const int64_t elements = byte_count(kUInt8, entry.sizes);
  WEFT_CHECK(entry.offset >= 0 && entry.offset <= file.size(), "its offset is past the file's end");
  const int64_t offset = start + entry.offset;
  if (const auto* plain = std::ranges::find(kPlainTypes, entry.type, &PlainType::first);
      plain != kPlainTypes.end()) {
    const int64_t bytes = byte_count(plain->second, entry.sizes);
    file.check_has(offset, bytes);
    file.claim(bytes);
    return tensor_at(file, mapping, offset, plain->second, entry.sizes);
  }
  const gguf::BlockType* type = gguf::find_block_type(entry.type);
  const auto* other = std::ranges::find(kOtherTypes, entry.type, &NamedType::first);
  WEFT_CHECK(type != nullptr,
             "its type is {}. weft reads F32, F16, BF16, Q8_0, Q4_0, Q5_0, Q4_K, Q5_K and Q6_K.",
             other != kOtherTypes.end() ? std::string(other->second)
                                        : fmt::format("number {}", entry.type));
  WEFT_CHECK(elements > 0 && !entry.sizes.empty() && entry.sizes.back() % type->length == 0,
             "shape {} is not rows of whole blocks of {}", IntArrayRef(entry.sizes), type->length);
  file.check_has(offset, elements / type->length * type->bytes);
  const int64_t columns = entry.sizes.back();
  return gguf::read_blocks(file, offset, *type, elements / columns, columns)
      .view(entry.sizes)
      .detach();
}

}  // namespace

Loaded read_gguf(InputFile& file, const ReadRequest& request) {
  const std::shared_ptr<char> mapping = file.map();
  Header header({mapping.get(), static_cast<size_t>(file.size())});
  header.number<uint32_t>();
  const auto version = header.number<uint32_t>();
  WEFT_CHECK(version % (1 << 16) != 0 || version == 0,
             "it is big-endian GGUF, which weft does not read");
  WEFT_CHECK(version == 2 || version == 3, "it is GGUF of version {}, and weft reads 2 and 3",
             version);
  const uint64_t tensors = header.count();
  TensorFile contents;
  for (uint64_t left = header.count(); left > 0; --left) {
    const std::string key(header.text());
    WEFT_CHECK(contents.metadata.emplace(key, header.value()).second, "its metadata has {} twice",
               in_quotes(key));
  }
  std::vector<Entry> entries;
  while (entries.size() < tensors) entries.push_back(next_entry(header));
  const int64_t start = round_up(header.position(), alignment_of(contents.metadata));
  for (const Entry& entry : entries) {
    if (!request.wanted(entry.name)) continue;
    naming(entry.name, [&] {
      contents.tensors.insert(entry.name,
                              tensor_of(entry, file, request.mmap ? mapping : nullptr, start));
    });
  }
  return {.contents = std::move(contents)};
}

}  // namespace weft::io
