// Reading environment variables. A bad value is an `Error` at every use, until it is put right.
#pragma once
#include <algorithm>
#include <cstdlib>
#include <span>
#include <string_view>

#include "support/check.h"

namespace weft {

/// A variable, or a name that stands for a setting, has a bad value.
class BadSetting : public Error {
 public:
  using Error::Error;
};

/// Empty if it is not set.
inline std::string_view environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

/// The position of `value` among `names`. `asker` goes in front of the error if it is not there.
template <typename Enum>
Enum choice(const char* asker, std::string_view value, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, value);
  WEFT_CHECK_AS(BadSetting, found != names.end(), "{}: '{}' is not one of {}", asker, value,
                fmt::join(names, ", "));
  return static_cast<Enum>(found - names.begin());
}

}  // namespace weft
