#pragma once
#include <atomic>
#include <cstdint>
#include <utility>

#include "support/block_cache.h"

namespace weft {

/// Base of what a `Ref<T>` points at. Evaluation reads the count to tell who else can see a value.
template <typename T>
class RefCounted {
 public:
  static void* operator new(size_t /*bytes*/) { return BlockCache<T>::take(); }
  static void operator delete(void* block) { BlockCache<T>::give(block); }

  int32_t use_count() const { return references_.load(std::memory_order_acquire); }

 private:
  friend T;
  template <typename Object>
  friend class Ref;

  RefCounted() = default;
  ~RefCounted() = default;

  void retain() { references_.fetch_add(1, std::memory_order_relaxed); }
  void release() {
    if (use_count() == 1 || references_.fetch_sub(1, std::memory_order_acq_rel) == 1) destroy();
  }

  // Objects that die inside a destructor wait in a list until the outermost call gets to them.
  [[gnu::noinline, gnu::flatten]] void destroy() {
    auto& [waiting, busy] = looked_up(dying);
    next_to_destroy_ = std::exchange(waiting, static_cast<T*>(this));
    if (std::exchange(busy, true)) return;
    while (waiting != nullptr) delete std::exchange(waiting, waiting->next_to_destroy_);
    busy = false;
  }

  struct Dying {
    T* waiting;
    bool busy;
  };
  [[gnu::visibility("hidden")]] static constinit inline thread_local Dying dying{};

  T* next_to_destroy_ = nullptr;
  std::atomic<int32_t> references_{1};
};

/// A counted pointer. Dropping the head of a chain of any length uses constant stack.
template <typename T>
class Ref {
 public:
  Ref() = default;
  template <typename... Arguments>
  static Ref make(Arguments&&... arguments) {
    Ref ref;
    ref.object_ = new T(std::forward<Arguments>(arguments)...);
    return ref;
  }
  /// Shares an object that some other `Ref` keeps alive.
  explicit Ref(T* object) : object_(object) {
    if (object_ != nullptr) object_->retain();
  }
  Ref(const Ref& other) : Ref(other.object_) {}
  Ref(Ref&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_ != nullptr) object_->release();
  }

  T* get() const { return object_; }
  T* operator->() const { return object_; }
  T& operator*() const { return *object_; }
  explicit operator bool() const { return object_ != nullptr; }
  bool operator==(const Ref&) const = default;

 private:
  T* object_ = nullptr;
};

}  // namespace weft
