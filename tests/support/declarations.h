// weft declares the functions and constants of the libraries that it opens at run time. These hold
// a row of such a list to the library's own header.
#pragma once
#include <gtest/gtest.h>

#include <vector>

namespace weft {

// What the calling convention sees of a type.
template <typename T>
constexpr size_t passed_as() {
  return std::is_floating_point_v<T>
             ? 0
             : sizeof(std::conditional_t<std::is_pointer_v<T>, uintptr_t, T>);
}

template <>
constexpr size_t passed_as<void>() {
  return 0;
}

template <typename Result, typename... Parameters>
std::vector<size_t> convention(Result (* /*function*/)(Parameters...)) {
  return {passed_as<Result>(), passed_as<Parameters>()...};
}

#define TEXT_OF(name) #name
#define EXPANDED_TEXT_OF(name) TEXT_OF(name)

// A header renames a function that has a newer version.
#define EXPECT_FUNCTION(member, symbol, result, ...)                   \
  EXPECT_STREQ(#symbol, EXPANDED_TEXT_OF(symbol));                     \
  EXPECT_EQ(convention(static_cast<result (*)(__VA_ARGS__)>(nullptr)), \
            convention(static_cast<decltype(&::symbol)>(nullptr)))     \
      << #symbol;
#define EXPECT_CONSTANT(name, original, value) EXPECT_EQ(name, static_cast<int>(original));

}  // namespace weft
