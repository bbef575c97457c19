// libtorch's small helpers, and its other spellings of ops.
#pragma once
#include <sstream>

#include "weft/functions.h"

#pragma GCC visibility push(default)
namespace weft {

/// The parts as a stream would print them.
template <typename... Parts>
std::string str(const Parts&... parts) {
  std::ostringstream text;
  ((text << parts), ...);
  return text.str();
}

/// Calls `work` on ranges of at least `grain_size`, on weft's threads.
void parallel_for(int64_t begin, int64_t end, int64_t grain_size,
                  const std::function<void(int64_t, int64_t)>& work);

namespace detail {

template <typename... Parts>
[[noreturn]] void fail_check(const char* condition, const Parts&... parts) {
  throw Error(sizeof...(parts) > 0 ? str(parts...) : str("expected ", condition));
}

template <typename First, typename... Rest>
decltype(auto) dispatch(ScalarType type, const char* name, const auto& work) {
  if (type == scalar_type_of<First>()) return work.template operator()<First>();
  if constexpr (sizeof...(Rest) > 0) {
    return dispatch<Rest...>(type, name, work);
  } else {
    throw Error(str(name, ": not defined for ", type));
  }
}

/// Gives `out` the shape and the values of the result of `op`. Fusion makes the copy free.
Tensor& write_out(const char* op, const Tensor& out, const Tensor& result);

}  // namespace detail

#include "weft/generated/out_forms.inc"

}  // namespace weft
#pragma GCC visibility pop
