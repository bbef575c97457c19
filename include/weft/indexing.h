// Python's subscripts in C++: `x[None, ..., 1::2]` is `x.index({None, Ellipsis, Slice(1, None,
// 2)})`.
#pragma once
#include <optional>
#include <variant>

#include "weft/tensor.h"

#pragma GCC visibility push(default)
namespace weft::indexing {

struct EllipsisIndexType {};
inline constexpr EllipsisIndexType Ellipsis;
inline constexpr std::nullopt_t None = std::nullopt;

class Slice {
 public:
  Slice(std::optional<int64_t> start = {}, std::optional<int64_t> stop = {},
        std::optional<int64_t> step = {})
      : start_(start.value_or(0)), stop_(stop.value_or(INT64_MAX)), step_(step.value_or(1)) {}

  int64_t start() const { return start_; }
  int64_t stop() const { return stop_; }
  int64_t step() const { return step_; }

 private:
  int64_t start_, stop_, step_;
};

class TensorIndex {
 public:
  TensorIndex(std::nullopt_t none) : value_(none) {}
  TensorIndex(EllipsisIndexType ellipsis) : value_(ellipsis) {}
  /// The text must be "...".
  TensorIndex(const char* ellipsis);
  TensorIndex(std::integral auto position) : value_(static_cast<int64_t>(position)) {}
  TensorIndex(bool keep) : value_(keep) {}
  TensorIndex(Slice slice) : value_(slice) {}
  /// Positions, or a mask.
  TensorIndex(Tensor tensor) : value_(std::move(tensor)) {}

  /// Null unless the index is a `T`.
  template <typename T>
  const T* get_if() const {
    return std::get_if<T>(&value_);
  }

 private:
  std::variant<std::nullopt_t, EllipsisIndexType, int64_t, bool, Slice, Tensor> value_;
};

}  // namespace weft::indexing
#pragma GCC visibility pop
