// A safetensors file is the length of a header, that header in JSON, and the tensors' bytes with no
// gap between them: {"name": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}, ...}
#include <algorithm>
#include <nlohmann/json.hpp>

#include "frontend/io/limits.h"
#include "frontend/io/quantized_entries.h"
#include "frontend/io/structure.h"
#include "frontend/io/tensor_notes.h"
#include "frontend/ops/arguments.h"

namespace weft::io {
namespace {

using nlohmann::json;

constexpr const char* kMetadata = "__metadata__";
constexpr const char* kStructure = "weft.structure";
constexpr const char* kNotes = "weft.tensors";
constexpr const char* kQuantized = "weft.quantized";
constexpr int64_t kLengthBytes = sizeof(uint64_t);
constexpr int64_t kDataAlignment = 64;

using Code = std::pair<ScalarType, std::string_view>;
constexpr auto kCodes = std::to_array<Code>({{kBool, "BOOL"},
                                             {kUInt8, "U8"},
                                             {kInt8, "I8"},
                                             {kInt16, "I16"},
                                             {kInt32, "I32"},
                                             {kInt64, "I64"},
                                             {kUInt16, "U16"},
                                             {kUInt32, "U32"},
                                             {kUInt64, "U64"},
                                             {kFloat16, "F16"},
                                             {kBFloat16, "BF16"},
                                             {kFloat32, "F32"},
                                             {kFloat64, "F64"},
                                             {kComplexFloat, "C64"}});

struct Entry {
  std::string name;
  std::optional<ScalarType> dtype;
  std::optional<Dims> sizes, offsets;
};

// Takes the parser's events, so that it keeps the tensors' order and stops at the first surprise.
// Depth 1 has the names, depth 2 an entry's fields, and depth 3 the numbers of a field.
class HeaderReader final : public json::json_sax_t {
 public:
  std::vector<Entry> entries;
  std::map<std::string, std::string> metadata;

  bool start_object(size_t /*elements*/) override {
    if (++depth_ == 2 && name_ != kMetadata) entries.push_back({name_});
    return expect(depth_ <= (is_unknown_ ? kMaxNesting : 2));
  }
  bool key(string_t& text) override {
    if (depth_ > 2) return true;
    (depth_ == 1 ? name_ : field_) = text;
    is_unknown_ = depth_ == 2 && name_ != kMetadata && text != "dtype" && !has_numbers();
    return true;
  }
  bool start_array(size_t /*elements*/) override {
    expect(++depth_ <= kMaxNesting);
    if (is_unknown_) return true;
    expect(depth_ == 3 && name_ != kMetadata && has_numbers());
    numbers_ = &(field_ == "shape" ? entries.back().sizes : entries.back().offsets).emplace();
    return true;
  }
  bool number_unsigned(number_unsigned_t number) override {
    if (is_unknown_) return true;
    expect(depth_ == 3 && number <= INT64_MAX && std::ssize(*numbers_) < kMaxTensorRank);
    numbers_->push_back(static_cast<int64_t>(number));
    return true;
  }
  bool string(string_t& text) override {
    if (is_unknown_) return true;
    expect(depth_ == 2);
    if (name_ == kMetadata) {
      metadata[field_] = text;
    } else if (field_ == "dtype") {
      const auto* found = std::ranges::find(kCodes, text, &Code::second);
      WEFT_CHECK(found != kCodes.end(), "{}: weft has no dtype {}", in_quotes(name_),
                 in_quotes(text));
      entries.back().dtype = found->first;
    }
    return true;
  }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }
  bool null() override { return expect(is_unknown_ || (depth_ == 1 && name_ == kMetadata)); }
  bool boolean(bool /*value*/) override { return expect(is_unknown_); }
  bool number_integer(number_integer_t /*number*/) override { return expect(is_unknown_); }
  bool number_float(number_float_t /*number*/, const string_t& /*text*/) override {
    return expect(is_unknown_);
  }
  bool binary(binary_t& /*bytes*/) override { return expect(false); }
  bool parse_error(size_t position, const std::string& /*token*/,
                   const json::exception& /*error*/) override {
    WEFT_FAIL("its header is not valid JSON, at byte {}", position);
  }

 private:
  bool has_numbers() const { return field_ == "shape" || field_ == "data_offsets"; }
  bool leave() {
    --depth_;
    return true;
  }
  bool expect(bool condition) const {
    WEFT_CHECK(condition, "{}: its header has a value that the format does not allow",
               in_quotes(name_));
    return true;
  }

  int depth_ = 0;
  std::string name_, field_;
  bool is_unknown_ = false;  // Within a field that the format does not define, which is skipped.
  Dims* numbers_ = nullptr;
};

// Where the last tensor's bytes end. Throws unless the entries follow one another.
int64_t end_of(const std::vector<Entry>& entries, const InputFile& file, int64_t start) {
  std::vector<const Entry*> by_place;
  for (const Entry& entry : entries) {
    naming(entry.name, [&] {
      WEFT_CHECK(entry.dtype && entry.sizes && entry.offsets && entry.offsets->size() == 2,
                 "it lacks a dtype, a shape or its two offsets");
      const int64_t count = byte_count(*entry.dtype, *entry.sizes);
      WEFT_CHECK(entry.offsets->back() - entry.offsets->front() == count,
                 "shape {} of {} takes {} bytes, but its offsets are {}", IntArrayRef(*entry.sizes),
                 *entry.dtype, count, IntArrayRef(*entry.offsets));
      file.check_has(start, entry.offsets->back());
    });
    by_place.push_back(&entry);
  }
  std::ranges::sort(by_place,
                    [](const Entry* a, const Entry* b) { return *a->offsets < *b->offsets; });
  int64_t end = 0;
  for (const Entry* entry : by_place) {
    WEFT_CHECK(entry->offsets->front() == end, "{}: its bytes do not start where those before end",
               in_quotes(entry->name));
    end = entry->offsets->back();
  }
  return start + end;
}

Tensor tensor_of(const Entry& entry, const InputFile& file, const std::shared_ptr<char>& mapping,
                 int64_t start) {
  return tensor_at(file, mapping, start + entry.offsets->front(), *entry.dtype, *entry.sizes);
}

std::string metadata_text(const TensorFile& contents, const std::string& quantized) {
  std::map<std::string, std::string> metadata = contents.metadata;
  for (const char* key : {kStructure, kNotes, kQuantized})
    WEFT_CHECK(!metadata.contains(key), "the metadata cannot have the key {}", key);
  if (std::string notes = notes_on(contents.tensors); !notes.empty())
    metadata[kNotes] = std::move(notes);
  if (!quantized.empty()) metadata[kQuantized] = quantized;
  if (!contents.structure.empty()) metadata[kStructure] = contents.structure;
  return comma_separated(metadata, [](const auto& item) {
    return json_string(item.first) + ":" + json_string(item.second);
  });
}

}  // namespace

Loaded read_safetensors(InputFile& file, const ReadRequest& request) {
  const auto length = number_in<uint64_t>(file.text(0, kLengthBytes));
  WEFT_CHECK(length <= kMaxHeaderBytes, "its header has {} bytes; the limit is {}", length,
             kMaxHeaderBytes);
  const int64_t start = kLengthBytes + static_cast<int64_t>(length);
  file.check_has(0, start);
  HeaderReader header;
  json::sax_parse(file.text(kLengthBytes, start - kLengthBytes), &header);
  const int64_t end = end_of(header.entries, file, start);
  WEFT_CHECK(end == file.size() || request.may_continue, "it has {} bytes after its last tensor",
             file.size() - end);
  TensorFile contents{.metadata = std::move(header.metadata)};
  if (auto structure = contents.metadata.extract(kStructure))
    contents.structure = std::move(structure.mapped());
  const std::shared_ptr<char> mapping = request.mmap ? file.map() : nullptr;
  for (const Entry& entry : header.entries) {
    if (!request.wanted(entry.name)) continue;
    naming(entry.name,
           [&] { contents.tensors.insert(entry.name, tensor_of(entry, file, mapping, start)); });
  }
  if (const auto notes = contents.metadata.extract(kNotes))
    apply_notes(notes.mapped(), contents.tensors, file);
  if (const auto notes = contents.metadata.extract(kQuantized)) {
    put_quantized_together(notes.mapped(), contents.tensors, [&](const std::string& name) {
      const auto entry = std::ranges::find(header.entries, name, &Entry::name);
      WEFT_CHECK(entry != header.entries.end(), "its part {} is missing", in_quotes(name));
      return tensor_of(*entry, file, mapping, start);
    });
  }
  return {.contents = std::move(contents), .end = end};
}

// With the widest elements first, each tensor is aligned.
void write_safetensors(TensorFile contents, const OutputFile& file) {
  const std::string quantized = take_quantized_apart(contents.tensors);
  TensorMap entries;
  for (const auto& [name, tensor] : contents.tensors) entries.insert(name, as_entry(tensor));
  std::vector<const TensorMap::Item*> by_place;
  for (const auto& item : entries) by_place.push_back(&item);
  std::ranges::stable_sort(by_place, std::greater(),
                           [](const auto* item) { return item->value().element_size(); });
  std::map<const TensorMap::Item*, std::array<int64_t, 2>> offsets;
  int64_t end = 0;
  for (const auto* item : by_place) {
    const int64_t first =
        std::exchange(end, end + item->value().numel() * item->value().element_size());
    offsets[item] = {first, end};
  }
  std::vector<std::string> fields;
  for (const auto& item : entries) {
    WEFT_CHECK(item.key() != kMetadata, "the format reserves the name {}", kMetadata);
    const auto* code = std::ranges::find(kCodes, item->scalar_type(), &Code::first);
    fields.push_back(fmt::format(R"({}:{{"dtype":"{}","shape":[{}],"data_offsets":[{}]}})",
                                 json_string(item.key()), code->second,
                                 fmt::join(item->sizes(), ","), fmt::join(offsets[&item], ",")));
  }
  if (const std::string metadata = metadata_text(contents, quantized); !metadata.empty())
    fields.insert(fields.begin(), fmt::format(R"("{}":{{{}}})", kMetadata, metadata));
  std::string header = fmt::format("{{{}}}", fmt::join(fields, ","));
  header.resize(round_up(kLengthBytes + std::ssize(header), kDataAlignment) - kLengthBytes, ' ');
  WEFT_CHECK(header.size() <= kMaxHeaderBytes, "its header would have {} bytes; the limit is {}",
             header.size(), kMaxHeaderBytes);
  file.append(bytes_of_number<uint64_t>(header.size()) + header);
  for (const auto* item : by_place) file.append(Bytes(item->value()).view());
}

}  // namespace weft::io
