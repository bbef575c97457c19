#pragma once
#include <atomic>
#include <cstdint>
#include <utility>

namespace weft {

/// Base of what `Ref` points at. Evaluation reads the count to tell who else can see a value.
class RefCounted {
 public:
  RefCounted() = default;
  RefCounted(const RefCounted&) = delete;
  RefCounted& operator=(const RefCounted&) = delete;
  virtual ~RefCounted() = default;

  int32_t use_count() const { return references_.load(std::memory_order_acquire); }

 private:
  template <typename T>
  friend class Ref;

  void retain() { references_.fetch_add(1, std::memory_order_relaxed); }
  void release() {
    if (use_count() == 1 || references_.fetch_sub(1, std::memory_order_acq_rel) == 1) destroy();
  }
  void destroy();

  std::atomic<int32_t> references_{1};
  RefCounted* next_to_destroy_ = nullptr;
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
