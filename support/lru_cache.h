#pragma once
#include <cstddef>
#include <list>
#include <unordered_map>

namespace weft {

/// A map that forgets its least recently used entry when full. The caller does any locking.
template <typename Key, typename Value>
class LruCache {
 public:
  explicit LruCache(size_t capacity) : capacity_(capacity) {}

  /// Null if it has none. Valid until the next call.
  Value* find(const Key& key) {
    const auto found = entries_.find(key);
    if (found == entries_.end()) return nullptr;
    order_.splice(order_.begin(), order_, found->second.place);
    return &found->second.value;
  }

  /// The key's value, made by default if it is new. Valid until the next call.
  Value& operator[](const Key& key) {
    if (Value* known = find(key)) return *known;
    if (entries_.size() == capacity_) {
      entries_.erase(entries_.find(*order_.back()));
      order_.pop_back();
    }
    Order place(1);  // Made first, so that running out of memory leaves no entry without one.
    auto& [stored_key, entry] = *entries_.try_emplace(key).first;
    place.front() = &stored_key;
    order_.splice(order_.begin(), place);
    entry.place = order_.begin();
    return entry.value;
  }

  void clear() {
    order_.clear();
    entries_.clear();
  }

 private:
  using Order = std::list<const Key*>;
  struct Entry {
    Value value;
    typename Order::iterator place;
  };

  size_t capacity_;
  Order order_;
  std::unordered_map<Key, Entry> entries_;
};

}  // namespace weft
