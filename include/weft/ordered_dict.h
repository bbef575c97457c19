#pragma once
#include <concepts>
#include <deque>
#include <initializer_list>
#include <map>
#include <string>
#include <vector>

#include "weft/error.h"

#pragma GCC visibility push(default)
namespace weft {

/// A map that keeps its keys in the order of insertion. Inserting moves no value.
template <typename Key, typename Value>
class OrderedDict {
 public:
  /// Also a pair, for `auto& [key, value]`. Do not change its key.
  struct Item : std::pair<Key, Value> {
    using std::pair<Key, Value>::pair;
    const Key& key() const { return this->first; }
    Value& value() { return this->second; }
    const Value& value() const { return this->second; }
    Value& operator*() { return value(); }
    const Value& operator*() const { return value(); }
    Value* operator->() { return &value(); }
    const Value* operator->() const { return &value(); }
  };

  OrderedDict() = default;
  OrderedDict(std::initializer_list<Item> items) {
    for (const Item& item : items) insert(item.key(), item.value());
  }
  /// From a `std::map` or the like.
  template <typename Map>
    requires std::same_as<typename Map::mapped_type, Value>
  OrderedDict(const Map& map) {
    for (const auto& [key, value] : map) insert(key, value);
  }

  /// Throws if the key is there already.
  Value& insert(Key key, Value value) {
    if (!positions_.emplace(key, items_.size()).second)
      throw Error(text_of(key) + " is there already");
    return items_.emplace_back(std::move(key), std::move(value)).second;
  }
  void erase(const Key& key) {
    const size_t erased = position_of(key);
    positions_.erase(key);
    items_.erase(items_.begin() + static_cast<std::ptrdiff_t>(erased));
    for (auto& [other, position] : positions_) position -= position > erased ? 1 : 0;
  }

  bool contains(const Key& key) const { return positions_.contains(key); }
  /// Null if the key is not there.
  Value* find(const Key& key) { return contains(key) ? &(*this)[key] : nullptr; }
  const Value* find(const Key& key) const { return contains(key) ? &(*this)[key] : nullptr; }
  /// Throws if the key is not there.
  Value& operator[](const Key& key) { return items_[position_of(key)].second; }
  const Value& operator[](const Key& key) const { return items_[position_of(key)].second; }
  Item& operator[](size_t position) { return items_.at(position); }
  const Item& operator[](size_t position) const { return items_.at(position); }

  size_t size() const { return items_.size(); }
  bool is_empty() const { return items_.empty(); }
  auto begin() { return items_.begin(); }
  auto end() { return items_.end(); }
  auto begin() const { return items_.begin(); }
  auto end() const { return items_.end(); }
  std::vector<Key> keys() const { return column(&Item::first); }
  std::vector<Value> values() const { return column(&Item::second); }

 private:
  static std::string text_of(const Key& key) {
    if constexpr (std::convertible_to<Key, std::string>) {
      return "the name '" + std::string(key) + "'";
    } else {
      return "the key";
    }
  }
  size_t position_of(const Key& key) const {
    const auto found = positions_.find(key);
    if (found == positions_.end()) throw Error(text_of(key) + " is not there");
    return found->second;
  }
  template <typename T>
  std::vector<T> column(T std::pair<Key, Value>::* part) const {
    std::vector<T> all;
    all.reserve(size());
    for (const Item& item : items_) all.push_back(item.*part);
    return all;
  }

  std::deque<Item> items_;
  std::map<Key, size_t> positions_;
};

class Tensor;
using TensorMap = OrderedDict<std::string, Tensor>;

}  // namespace weft
#pragma GCC visibility pop
