// Tensors within containers: tuples, pairs, vectors, arrays, maps and optionals, to any depth.
#pragma once
#include <array>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "weft/ordered_dict.h"
#include "weft/tensor.h"

namespace weft::detail {

template <typename T, template <typename...> typename Template>
inline constexpr bool kIsA = false;
template <template <typename...> typename Template, typename... Parts>
inline constexpr bool kIsA<Template<Parts...>, Template> = true;
template <typename T>
inline constexpr bool kIsArray = false;
template <typename T, size_t kSize>
inline constexpr bool kIsArray<std::array<T, kSize>> = true;

/// The same containers, with what `change` makes of each tensor, in order. Anything else is copied.
template <typename T, typename Change>
auto map_tensors(const T& nest, Change&& change) {
  const auto map = [&](const auto& part) { return map_tensors(part, change); };
  if constexpr (std::is_same_v<T, Tensor>) {
    return change(nest);
  } else if constexpr (kIsA<T, std::pair>) {
    return std::pair<decltype(map(nest.first)), decltype(map(nest.second))>{map(nest.first),
                                                                            map(nest.second)};
  } else if constexpr (kIsA<T, std::tuple>) {
    return std::apply(
        [&](const auto&... parts) { return std::tuple<decltype(map(parts))...>{map(parts)...}; },
        nest);
  } else if constexpr (kIsArray<T>) {
    std::array<decltype(map(nest[0])), std::tuple_size_v<T>> mapped;
    for (size_t k = 0; k < nest.size(); ++k) mapped[k] = map(nest[k]);
    return mapped;
  } else if constexpr (kIsA<T, std::optional>) {
    return nest ? std::optional<decltype(map(*nest))>(map(*nest)) : std::nullopt;
  } else if constexpr (kIsA<T, std::vector>) {
    std::vector<decltype(map(nest[0]))> mapped;
    mapped.reserve(nest.size());
    for (const auto& part : nest) mapped.push_back(map(part));
    return mapped;
  } else if constexpr (kIsA<T, std::map>) {
    std::map<typename T::key_type, decltype(map(nest.begin()->second))> mapped;
    for (const auto& [key, part] : nest) mapped.emplace(key, map(part));
    return mapped;
  } else if constexpr (kIsA<T, OrderedDict>) {
    OrderedDict<decltype(nest.begin()->first), decltype(map(nest.begin()->second))> mapped;
    for (const auto& item : nest) mapped.insert(item.key(), map(item.value()));
    return mapped;
  } else {
    return nest;
  }
}

template <typename T>
std::vector<Tensor> tensors_in(const T& nest) {
  std::vector<Tensor> found;
  map_tensors(nest, [&](const Tensor& x) { return found.emplace_back(x); });
  return found;
}

/// `nest` with the next of some tensors in the place of each of its own.
template <typename T>
T refilled(const T& nest, std::vector<Tensor>::const_iterator& next) {
  return map_tensors(nest, [&](const Tensor& /*old*/) { return *next++; });
}
template <typename T>
T refilled(const T& nest, const std::vector<Tensor>& tensors) {
  auto next = tensors.begin();
  return refilled(nest, next);
}

}  // namespace weft::detail
