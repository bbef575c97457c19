// libtorch's header, for the CMake target `weft::torch`. docs/nn.md says which programs port.
#pragma once
#include <algorithm>
#include <cmath>
#include <iostream>
#include <ranges>
#include <sstream>

#include "weft/data.h"
#include "weft/nn.h"
#include "weft/spellings.h"
#include "weft/weft.h"

// A program may reopen `torch::nn`, which an alias would forbid. A second namespace that used
// weft's would make `nn` ambiguous after `using namespace torch`.
#define torch weft
#define c10 weft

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
#define TORCH_INTERNAL_ASSERT TORCH_CHECK
#define AT_ASSERT TORCH_CHECK
#define AT_ASSERTM TORCH_CHECK
#define AT_ERROR(...) ::weft::detail::fail_check("no error", __VA_ARGS__)
#define TORCH_WARN(...) (std::cerr << "Warning: " << ::weft::str(__VA_ARGS__) << '\n')
#define TORCH_API

/// Each calls its last argument, a lambda, with `scalar_t` as the C++ type of the dtype.
#define AT_DISPATCH_FLOATING_TYPES(type, name, ...) \
  WEFT_DETAIL_DISPATCH(type, name, (float, double), __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND_HALF(type, name, ...) \
  WEFT_DETAIL_DISPATCH(type, name, (float, double, ::weft::Half), __VA_ARGS__)
#define AT_DISPATCH_INTEGRAL_TYPES(type, name, ...) \
  WEFT_DETAIL_DISPATCH(type, name, (uint8_t, int8_t, int16_t, int32_t, int64_t), __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES(type, name, ...)                                                  \
  WEFT_DETAIL_DISPATCH(type, name, (uint8_t, int8_t, int16_t, int32_t, int64_t, float, double), \
                       __VA_ARGS__)
#define WEFT_DETAIL_LIST(...) __VA_ARGS__
#define WEFT_DETAIL_DISPATCH(type, name, types, ...) \
  ::weft::detail::dispatch<WEFT_DETAIL_LIST types>(  \
      type, name, [&]<typename scalar_t>() { return __VA_ARGS__(); })
