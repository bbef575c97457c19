// libtorch's header, for the CMake target `weft::torch`. docs/nn.md says which programs port.
#pragma once
#include <algorithm>
#include <cmath>
#include <iostream>
#include <sstream>

#include "weft/weft.h"

namespace torch = weft;
namespace at = weft;
namespace c10 = weft;

#define TORCH_MODULE WEFT_MODULE
#define TORCH_ARG WEFT_OPTION
/// Throws `torch::Error`, with the other arguments as its message, unless the condition holds.
#define TORCH_CHECK(condition, ...) \
  ((condition) ? void() : ::weft::detail::fail_check(#condition __VA_OPT__(, ) __VA_ARGS__))

namespace weft::detail {

template <typename... Parts>
[[noreturn]] void fail_check(const char* condition, const Parts&... parts) {
  std::ostringstream message;
  ((message << parts), ...);
  throw Error(sizeof...(parts) > 0 ? message.str() : std::string("expected ") + condition);
}

}  // namespace weft::detail
