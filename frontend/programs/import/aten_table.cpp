#include "frontend/programs/import/aten_table.h"

#include <algorithm>
#include <ranges>

namespace weft::aten {
namespace {

constexpr std::string_view kPrefix = "aten.";

std::vector<std::string> words_of(std::string_view text) {
  std::vector<std::string> words;
  for (const auto word : std::views::split(text, ' ')) words.emplace_back(word.begin(), word.end());
  return words;
}

const Row* find_row(std::string_view name) {
  static const auto rows = [] {
    std::map<std::string, Row, std::less<>> all;
    for (const auto family : {tensor_rows, layer_rows, gradient_rows, number_rows}) {
      for (const Row& row : family()) {
        for (const std::string& each : words_of(row.names)) all.emplace(each, row);
      }
    }
    return all;
  }();
  const auto found = rows.find(name);
  return found == rows.end() ? nullptr : &found->second;
}

BoundOp bind_row(const Row& row, const Values& positional, const OpKeywords& keywords) {
  Values defaults;
  std::map<std::string, size_t> places;
  for (const std::string& word : words_of(row.parameters)) {
    const size_t mark = word.find('=');
    places[word.substr(0, mark)] = defaults.size();
    defaults.push_back(mark == std::string::npos ? OpValue()
                                                 : Scalar(std::stoll(word.substr(mark + 1))));
  }
  if (positional.size() > defaults.size() ||
      !std::ranges::all_of(keywords, [&](const auto& item) { return places.contains(item.first); }))
    return nullptr;
  return [&row, defaults, places](Values given, const OpKeywords& named) {
    given.insert(given.end(), defaults.begin() + std::ssize(given), defaults.end());
    for (const auto& [name, value] : named) given[places.at(name)] = value;
    return row.call(given);
  };
}

// ATen spells out a factory's options one by one.
void gather_options(OpKeywords& keywords) {
  const auto remove = [&](const char* name) {
    const auto item = keywords.extract(name);
    return item ? item.mapped() : OpValue();
  };
  TensorOptions options =
      TensorOptions()
          .dtype(take<Maybe<ScalarType>>(remove("dtype")))
          .layout(take<Maybe<LayoutKind>>(remove("layout")).value_or(kStrided))
          .pinned_memory(take<Maybe<bool>>(remove("pin_memory")).value_or(false));
  if (const auto device = take<Maybe<Device>>(remove("device"))) options = options.device(*device);
  keywords["options"] = options;
}

BoundOp bind_own(const std::string& name, const Values& positional, OpKeywords keywords) {
  const bool is_factory = !fits_op(name, positional, keywords);
  if (is_factory) gather_options(keywords);
  if (!fits_op(name, positional, keywords)) return nullptr;
  return [name, is_factory](const Values& given, OpKeywords named) {
    if (is_factory) gather_options(named);
    return call_op(name, given, named);
  };
}

// `name_` writes the result of `name` in place, and `name_copy` copies that of a view.
BoundOp bind_name(const std::string& name, std::string_view overload, const Values& positional,
                  const OpKeywords& keywords) {
  const Row* row = find_row(fmt::format("{}.{}", name, overload));
  if (row == nullptr) row = find_row(name);
  if (row != nullptr) return bind_row(*row, positional, keywords);
  if (BoundOp own = bind_own(name, positional, keywords)) return own;
  const bool is_in_place = name.ends_with('_') && !name.ends_with("__") && !positional.empty();
  if (!is_in_place && !name.ends_with("_copy")) return nullptr;
  BoundOp plain = bind_name(name.substr(0, name.rfind('_')), overload, positional, keywords);
  if (!plain) return nullptr;
  return [plain, is_in_place](const Values& given, OpKeywords named) {
    Values results = plain(given, std::move(named));
    for (OpValue& result : results) {
      const auto x = take<Tensor>(result);
      result = is_in_place ? take<Tensor>(given[0]).copy_(x) : x.clone(MemoryFormat::Contiguous);
    }
    return results;
  };
}

}  // namespace

BoundOp bind(std::string_view target, const Values& positional, const OpKeywords& keywords) {
  if (!target.starts_with(kPrefix)) {
    const Row* row = find_row(target);
    return row != nullptr ? bind_row(*row, positional, keywords) : nullptr;
  }
  target.remove_prefix(kPrefix.size());
  const size_t dot = std::min(target.find('.'), target.size());
  return bind_name(std::string(target.substr(0, dot)),
                   target.substr(std::min(dot + 1, target.size())), positional, keywords);
}

bool has_target(std::string_view target) {
  if (!target.starts_with(kPrefix)) return find_row(target) != nullptr;
  target.remove_prefix(kPrefix.size());
  const std::string_view name = target.substr(0, target.find('.'));
  return find_row(target) != nullptr || find_row(name) != nullptr || has_op(name);
}

}  // namespace weft::aten
