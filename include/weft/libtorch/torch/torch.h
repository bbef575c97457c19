// libtorch's header, for the CMake target `weft::torch`. docs/nn.md says which programs port.
#pragma once
#include <algorithm>
#include <cmath>
#include <iostream>
#include <ranges>
#include <sstream>

#include "weft/weft.h"

namespace torch = weft;
namespace c10 = weft;

/// All of `torch` but for `tensor`, which here keeps the C++ type of a list's elements, and takes a
/// number as a list of one. Options that name no dtype ask for the default one.
namespace at {

using namespace weft;
using weft::tensor;

template <typename T>
concept TensorElement =
    weft::detail::OneOf<T, bool, uint8_t, int8_t, int16_t, int32_t, int64_t, Half, BFloat16, float,
                        double, std::complex<float>, std::complex<double>>;

template <std::ranges::contiguous_range List, TensorElement T = std::ranges::range_value_t<List>>
Tensor tensor(const List& values, const TensorOptions& options = scalar_type_of<T>()) {
  return weft::tensor(ArrayRef<T>(std::data(values), std::size(values)),
                      options.dtype(options.dtype()));
}
template <TensorElement T>
Tensor tensor(std::initializer_list<T> values, const TensorOptions& options = scalar_type_of<T>()) {
  return at::tensor(ArrayRef<T>(values), options);
}
template <TensorElement T>
Tensor tensor(T value, const TensorOptions& options = scalar_type_of<T>()) {
  return at::tensor(ArrayRef<T>(value), options);
}

}  // namespace at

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
