#include "ir/program/manifest.h"

#include <nlohmann/json.hpp>

namespace weft {

using nlohmann::json;

// NOLINTBEGIN(misc-use-internal-linkage): the library finds these by their arguments
void to_json(json& text, const Polynomial& value) {
  text = std::vector(value.terms().begin(), value.terms().end());
}
void from_json(const json& text, Polynomial& value) {
  for (const json& term : text) {
    Polynomial product(term.at(1).get<int64_t>());
    for (const int symbol : term.at(0)) product = product * Polynomial::symbol(symbol);
    value = value + product;
  }
}
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Interface::Symbol, name, least, most, example)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Interface::Extent, symbol, scale, shift)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Interface::Input, name, dtype, sizes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Interface, symbols, inputs)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest::Output, dtype, sizes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest::State, name, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest, interface, outputs, state, written, structure, name,
                                   processor)
// NOLINTEND(misc-use-internal-linkage)

namespace {

void check_references(const Manifest& manifest) {
  const auto check = [](bool holds) {
    WEFT_CHECK(holds, "its manifest is damaged: it refers to what it lacks");
  };
  const auto count = static_cast<int>(manifest.interface.symbols.size());
  for (const Interface::Input& input : manifest.interface.inputs) {
    for (const Interface::Extent& size : input.sizes) check(size.symbol < count && size.scale != 0);
  }
  for (const Manifest::Output& output : manifest.outputs) {
    for (const Polynomial& size : output.sizes) {
      for (const auto& [symbols, coefficient] : size.terms())
        check(symbols.empty() || (symbols.front() >= 0 && symbols.back() < count));
    }
  }
  for (const size_t place : manifest.written) check(place < manifest.state.size());
}

}  // namespace

std::vector<int64_t> Interface::Input::sizes_at(std::span<const int64_t> values) const {
  std::vector<int64_t> all;
  all.reserve(sizes.size());
  for (const auto& [symbol, scale, shift] : sizes)
    all.push_back(symbol < 0 ? shift : exact_sum(exact_product(scale, values[symbol]), shift));
  return all;
}

void Interface::check_count(size_t given) const {
  WEFT_CHECK(given == inputs.size(), "the program takes {} inputs ({}), but was given {}",
             inputs.size(), comma_separated(inputs, std::mem_fn(&Input::name)), given);
}

void Interface::bind(size_t input, ScalarType dtype, std::span<const int64_t> sizes,
                     std::span<int64_t> values) const {
  const Input& wanted = inputs[input];
  const auto refuse = [&](const std::string& why) {
    WEFT_FAIL("the input {} must be {}{}, but is {} [{}]", wanted.name, type_text(wanted), why,
              dtype, fmt::join(sizes, ", "));
  };
  if (dtype != wanted.dtype || sizes.size() != wanted.sizes.size()) refuse("");
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    const auto& [number, scale, shift] = wanted.sizes[dim];
    const int64_t rest = exact_sum(sizes[dim], exact_product(shift, -1));
    if (number < 0 ? rest != 0 : rest % scale != 0) refuse("");
    if (number < 0) continue;
    const Symbol& symbol = symbols[number];
    const int64_t value = rest / scale;
    if (value < symbol.least)
      refuse(fmt::format(" with {} at least {}", symbol.name, symbol.least));
    if (value > symbol.most) refuse(fmt::format(" with {} at most {}", symbol.name, symbol.most));
    if (values[number] != kUnbound && values[number] != value)
      refuse(fmt::format(" with {} = {} as before", symbol.name, values[number]));
    values[number] = value;
  }
}

std::string Interface::type_text(const Input& input) const {
  return fmt::format("{} [{}]", input.dtype, comma_separated(input.sizes, [&](const Extent& size) {
                       if (size.symbol < 0) return std::to_string(size.shift);
                       return (size.scale == 1 ? "" : fmt::format("{}*", size.scale)) +
                              symbols[size.symbol].name +
                              (size.shift == 0 ? "" : fmt::format("{:+}", size.shift));
                     }));
}

std::string to_json_text(const Manifest& manifest) {
  json text = manifest;
  text["version"] = kExportVersion;
  return text.dump(1);
}

Manifest manifest_from(std::string_view text) try {
  const json parsed = json::parse(text);
  WEFT_CHECK(parsed.at("version") == kExportVersion,
             "it was exported in version {} of the format, and this weft reads {}",
             parsed["version"].get<int>(), kExportVersion);
  auto manifest = parsed.get<Manifest>();
  check_references(manifest);
  return manifest;
} catch (const json::exception& error) {
  WEFT_FAIL("its manifest is damaged: {}", error.what());
}

}  // namespace weft
