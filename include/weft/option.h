// The parts of an options struct, in libtorch's style: `Conv2dOptions(1, 8, 3).stride(2)`.
#pragma once
#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "weft/array_ref.h"
#include "weft/error.h"

/// Declares an option with its getter and its chaining setter. `= value` may follow.
#define WEFT_OPTION(Type, name)                \
 public:                                       \
  auto& name(Type value) {                     \
    name##_ = std::move(value);                \
    return *this;                              \
  }                                            \
  const Type& name() const { return name##_; } \
  Type& name() { return name##_; }             \
                                               \
 private:                                      \
  Type name##_

#pragma GCC visibility push(default)
namespace weft {

/// A number for each of `kCount` dims, or one for all.
template <size_t kCount>
class ExpandingArray {
 public:
  ExpandingArray(int64_t each) { values_.fill(each); }
  ExpandingArray(std::initializer_list<int64_t> values) : ExpandingArray(IntArrayRef(values)) {}
  ExpandingArray(const std::vector<int64_t>& values) : ExpandingArray(IntArrayRef(values)) {}
  ExpandingArray(IntArrayRef values) {
    if (values.size() != kCount)
      throw Error("an option needs one number or " + std::to_string(kCount) + ", but has " +
                  std::to_string(values.size()));
    std::copy(values.begin(), values.end(), values_.begin());
  }

  const std::array<int64_t, kCount>& operator*() const { return values_; }
  const std::array<int64_t, kCount>* operator->() const { return &values_; }
  const int64_t* data() const { return values_.data(); }
  size_t size() const { return kCount; }

 private:
  std::array<int64_t, kCount> values_{};
};

}  // namespace weft
#pragma GCC visibility pop
