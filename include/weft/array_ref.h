#pragma once
#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <optional>
#include <vector>

#pragma GCC visibility push(default)
namespace weft {

/// A borrowed list, so that one parameter takes `3`, `{2, 3}` or a container. Like
/// `std::string_view`, it must not outlive what it was made from.
template <typename T>
class ArrayRef {
 public:
  using value_type = T;
  using iterator = const T*;
  using const_iterator = const T*;

  constexpr ArrayRef() = default;
  constexpr ArrayRef(const T& only) : data_(&only), size_(1) {}
  constexpr ArrayRef(const T* data, size_t size) : data_(data), size_(size) {}
  constexpr ArrayRef(const std::initializer_list<T>& list) : ArrayRef(list.begin(), list.size()) {}

  template <typename Container>
    requires requires(const Container& c) {
      { c.data() } -> std::convertible_to<const T*>;
      c.size();
    }
  constexpr ArrayRef(const Container& items) : ArrayRef(items.data(), items.size()) {}

  constexpr const T* data() const { return data_; }
  constexpr size_t size() const { return size_; }
  constexpr bool empty() const { return size_ == 0; }
  constexpr const T* begin() const { return data_; }
  constexpr const T* end() const { return data_ + size_; }
  constexpr const T& operator[](size_t i) const { return data_[i]; }
  constexpr const T& front() const { return data_[0]; }
  constexpr const T& back() const { return data_[size_ - 1]; }
  constexpr ArrayRef slice(size_t first, size_t count) const { return {data_ + first, count}; }
  constexpr ArrayRef slice(size_t first) const { return slice(first, size_ - first); }
  std::vector<T> vec() const { return {begin(), end()}; }

  friend constexpr bool operator==(ArrayRef a, ArrayRef b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  const T* data_ = nullptr;
  size_t size_ = 0;
};

using IntArrayRef = ArrayRef<int64_t>;

/// An `IntArrayRef` or nothing. `{}` is nothing; `IntArrayRef()` is an empty list.
class OptionalIntArrayRef : public std::optional<IntArrayRef> {
 public:
  constexpr OptionalIntArrayRef() = default;
  constexpr OptionalIntArrayRef(std::nullopt_t) {}
  constexpr OptionalIntArrayRef(const int64_t& only) : optional(only) {}
  constexpr OptionalIntArrayRef(const std::initializer_list<int64_t>& list) : optional(list) {}
  template <std::convertible_to<IntArrayRef> List>
    requires std::is_class_v<List>
  constexpr OptionalIntArrayRef(const List& list) : optional(IntArrayRef(list)) {}
};

/// Prints `[2, 3]`.
std::ostream& operator<<(std::ostream& out, IntArrayRef list);

}  // namespace weft
#pragma GCC visibility pop
