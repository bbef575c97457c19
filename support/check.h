// The two kinds of error, and formatting of weft's own types in their messages.
#pragma once
#include <fmt/format.h>

#include <string>
#include <string_view>

#include "weft/array_ref.h"
#include "weft/error.h"

/// Refuses a caller's mistake.
#define WEFT_FAIL(...) throw ::weft::Error(::fmt::format(__VA_ARGS__))
#define WEFT_CHECK(condition, ...) \
  if (condition) [[likely]] {      \
  } else                           \
    WEFT_FAIL(__VA_ARGS__)

/// Likewise, with one of the subclasses of `Error`.
#define WEFT_CHECK_AS(Kind, condition, ...) \
  if (condition) [[likely]] {               \
  } else                                    \
    throw ::weft::Kind(::fmt::format(__VA_ARGS__))

/// Reports a fault in weft itself.
#define WEFT_BUG(...) \
  throw ::weft::InternalError("weft internal error: " + ::fmt::format(__VA_ARGS__))
#define WEFT_ASSERT(condition, ...) \
  if (condition) [[likely]] {       \
  } else                            \
    WEFT_BUG(__VA_ARGS__)

namespace weft {

/// `[2, 3]`
std::string to_string(IntArrayRef list);

/// The items' texts with commas between them.
template <typename Range, typename ToText>
std::string comma_separated(const Range& items, ToText to_text) {
  std::string text;
  std::string_view separator;
  for (const auto& item : items) {
    text.append(separator).append(to_text(item));
    separator = ", ";
  }
  return text;
}

/// Never defined. From outside the namespace, a call finds it only for weft's own types.
void is_declared_in_weft(const auto& value);

}  // namespace weft

/// Any type of weft's that has a `to_string` can be an argument of `fmt::format`.
template <typename T>
  requires requires(const T& value) {
    is_declared_in_weft(value);
    to_string(value);
  }
struct fmt::formatter<T> : fmt::formatter<std::string_view> {
  auto format(const T& value, fmt::format_context& context) const {
    return fmt::formatter<std::string_view>::format(to_string(value), context);
  }
};
