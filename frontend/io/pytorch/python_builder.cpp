#include "frontend/io/pytorch/python_builder.h"

#include <algorithm>

#include "frontend/io/pytorch/pickled_classes.h"
#include "support/check.h"
#include "support/os/file.h"

namespace weft::io {
namespace {

using Kind = Pickled::Kind;
using Form = PlainClass::Form;

constexpr std::string_view kBytesClass = "builtins.bytes";
constexpr std::string_view kArrayOverBytes = "numpy._core.numeric._frombuffer";
constexpr auto kOtherNames = std::to_array<std::string_view>(
    {kEncode, kBytesClass, kEmptyArray, kArrayOverBytes, "numpy.ndarray"});

// Modules as other releases of Python or NumPy call them, and as the tables do.
constexpr auto kOtherSpellings =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"__builtin__.", "builtins."},
                                                                  {"numpy.core.", "numpy._core."},
                                                                  {"pathlib._local.", "pathlib."}});

[[noreturn]] void refuse(const std::string& name) {
  WEFT_FAIL(
      "it needs Python's {}, and weft reads only tensors, numbers and containers. Save a "
      "state_dict() instead.",
      in_quotes(name));
}

bool is_sequence(const Pickled& object) {
  return object.kind == Kind::kList || object.kind == Kind::kTuple;
}

// Python 2 passed an `OrderedDict` a list of pairs.
Items pairs_in(const Pickled& source) {
  if (source.kind == Kind::kDict) return source.items;
  Items items;
  for (const Pickled* pair : source.items) {
    WEFT_CHECK(pair->items.size() == 2, "its pickle is damaged: it describes a dictionary wrongly");
    items.insert(items.end(), pair->items.begin(), pair->items.end());
  }
  return items;
}

// From UTF-8, in which a letter from 0x80 to 0xff is 110000xx 10xxxxxx.
std::string latin1(std::string_view text) {
  std::string bytes;
  for (size_t k = 0; k < text.size(); ++k) {
    const auto first = static_cast<uint8_t>(text[k]);
    WEFT_CHECK(first < 0x80 || (first >> 2 == 0b110000 && k + 1 < text.size()),
               "its pickle is damaged: it has bytes that are not Latin-1");
    bytes += static_cast<char>(first < 0x80 ? first : first << 6 | (text[++k] & 0x3f));
  }
  return bytes;
}

}  // namespace

std::string PythonBuilder::known_name(std::string name) {
  for (const auto& [other, usual] : kOtherSpellings) {
    if (name.starts_with(other)) name.replace(0, other.size(), usual);
  }
  if (std::ranges::count(kPlainClasses, name, &PlainClass::name) == 0 &&
      std::ranges::count(kOtherNames, name) == 0)
    refuse(name);
  return name;
}

Pickled PythonBuilder::call(const std::string& name, const Items& arguments) {
  if (name == kEncode || name == kBytesClass) return bytes_in(arguments);
  if (name == kEmptyArray) return {.kind = Kind::kArray};
  if (name == kArrayOverBytes) {  // (elements, dtype, shape, order)
    const std::string& order = item(arguments, 3, Kind::kText).text;
    WEFT_CHECK(order == "C" || order == "F",
               "it has a NumPy array with permuted axes. Save a contiguous copy.");
    Pickled array{.kind = Kind::kArray, .integer = order == "F" ? 1 : 0};
    set_array(array, arguments, 2, 1, 0);
    return array;
  }
  const auto* plain = std::ranges::find(kPlainClasses, name, &PlainClass::name);
  if (plain == kPlainClasses.end()) refuse(name);
  Pickled object{.kind = plain->form == Form::kPairs ? Kind::kDict : Kind::kTuple,
                 .tag = plain->tag};
  if (arguments.empty()) return object;
  if (plain->form == Form::kPairs) {
    object.items = pairs_in(*arguments[0]);
  } else if (plain->tag == "bytearray") {
    object.items = {&made_.emplace_back(bytes_in(arguments))};
  } else if (plain->tag == "numpy_dtype") {
    object.items = {arguments[0]};
  } else {
    WEFT_CHECK(plain->form == Form::kArguments || is_sequence(*arguments[0]),
               "its pickle is damaged: it makes a {} of what is no list", plain->tag);
    object.items = plain->form == Form::kArguments ? arguments : arguments[0]->items;
  }
  count_copy(object.items.size() * sizeof(Pickled*));
  return object;
}

void PythonBuilder::set_state(Pickled& object, const Pickled& state) {
  if (object.kind == Kind::kArray) {  // (version, shape, dtype, is in Fortran's order, elements)
    object.integer = item(state.items, 3, Kind::kBool).integer;
    set_array(object, state.items, 1, 2, 4);
  } else if (object.tag == "numpy_dtype") {
    set_numpy_dtype(object, state.items);
  } else {
    // A class with slots gives its attributes and its slots as a pair.
    const bool is_pair = state.kind == Kind::kTuple && state.items.size() == 2;
    const Pickled& attributes = is_pair ? *state.items[0] : state;
    if (attributes.kind == Kind::kNone) return;
    WEFT_CHECK(
        attributes.kind == Kind::kDict && (object.kind == Kind::kTensor || !object.tag.empty()),
        "its pickle is damaged: it sets attributes wrongly");
    if (!attributes.items.empty()) object.attributes = &attributes;
  }
}

void PythonBuilder::count_copy(size_t bytes) {
  copied_bytes_ += bytes;
  WEFT_CHECK(copied_bytes_ <= kMaxUnpickledBytes, "its containers hold too much besides tensors");
}

// Nothing, bytes, or text and the name of its encoding.
Pickled PythonBuilder::bytes_in(const Items& arguments) {
  if (arguments.empty()) return {.kind = Kind::kBytes};
  count_copy(arguments[0]->text.size());
  if (arguments.size() == 1)
    return {.kind = Kind::kBytes, .text = item(arguments, 0, Kind::kBytes).text};
  const std::string& encoding = item(arguments, 1, Kind::kText).text;
  WEFT_CHECK(encoding == "latin1" || encoding == "latin-1",
             "it has bytes in the encoding {}, which no pickler uses", in_quotes(encoding));
  return {.kind = Kind::kBytes, .text = latin1(item(arguments, 0, Kind::kText).text)};
}

// The numbers are positions among `parts`.
void PythonBuilder::set_array(Pickled& array, const Items& parts, size_t shape, size_t dtype,
                              size_t elements) {
  WEFT_CHECK(item(parts, dtype, Kind::kTuple).tag == "numpy_dtype" && elements < parts.size(),
             "its pickle is damaged: it describes an array wrongly");
  Pickled* bytes = parts[elements];
  if (bytes->tag == "bytearray" && !bytes->items.empty()) bytes = bytes->items[0];
  if (bytes->kind == Kind::kText) {  // Python 2's bytes
    count_copy(bytes->text.size());
    bytes = &made_.emplace_back(Pickled{.kind = Kind::kBytes, .text = bytes->text});
  }
  array.items = {parts[shape], parts[dtype], bytes};
}

// Makes NumPy's name for the dtype, such as `<f4` or `<M8[1ns]`, from the `f4` of the call and
// (version, byte order, subarray, names, fields, size, alignment, flags, a time's unit).
void PythonBuilder::set_numpy_dtype(Pickled& dtype, const Items& state) {
  const std::string& code = item(dtype.items, 0, Kind::kText).text;
  WEFT_CHECK(!code.starts_with('O') && !code.starts_with('V'),
             "it has a NumPy array of objects or records, which weft does not read");
  std::string text = item(state, 1, Kind::kText).text + code;
  if (state.size() > 8 && (code == "M8" || code == "m8")) {
    const Items& unit = item(state[8]->items, 1, Kind::kTuple).items;
    const int64_t count = item(unit, 1, Kind::kInteger).integer;
    if (unit[0]->text != "generic") text += fmt::format("[{}{}]", count, unit[0]->text);
  }
  count_copy(text.size() + sizeof(Pickled));
  dtype.items = {&made_.emplace_back(Pickled{.kind = Kind::kText, .text = text})};
}

}  // namespace weft::io
